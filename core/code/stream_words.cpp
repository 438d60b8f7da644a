#include "core/code/stream_words.h"

namespace hsarr::code {
namespace {

struct Signature {
  std::string_view name;
  std::string_view argument_sizes;
  StreamKernel kind;
};

constexpr Signature kSignatures[] = {
    {"streamOpsWrite", "8 8 8 8", StreamKernel::write},
    {"streamOpsWrite", "8 8 8", StreamKernel::write},
    {"streamOpsWait", "8 8 8 8 8", StreamKernel::wait},
    {"batchMemOp", "8 4", StreamKernel::batch},
};

}  // namespace

StreamKernel stream_kernel_of(const Kernel& kernel) {
  if (!is_hip_builtin(kernel.name())) return StreamKernel::none;
  const std::string_view name = kernel.name().substr(kHipBuiltinPrefix.size());
  for (const Signature& known : kSignatures) {
    if (known.name == name && known.argument_sizes == argument_sizes(kernel)) return known.kind;
  }
  return StreamKernel::none;
}

StreamOperation StreamOperation::of(const KernelCall& call, StreamKernel kernel) {
  const auto [address, size] = call.target(2, 4);
  const bool waits = kernel == StreamKernel::wait;
  const Kind wide = waits ? kWait64 : kWrite64;
  const Kind narrow = waits ? kWait32 : kWrite32;
  return {size == 8 ? wide : narrow, address, call[2]};
}

}  // namespace hsarr::code
