#include "core/inspect/spin_probe.h"

#include <dlfcn.h>
#include <hsarr/api/process.h>
#include <link.h>

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "core/base/libraries.h"
#include "core/inspect/stack.h"

namespace hsarr::inspect {
namespace {

constexpr size_t kFewestSamples = 6;
constexpr int kRepeatsOfASpin = 4;

struct CodeRange {
  uintptr_t start;
  uintptr_t end;
  bool is_allocator;
  bool is_sanitizer;
};
constinit std::span<const CodeRange> unstoppable_code;

int add_unstoppable_code(dl_phdr_info* library, size_t /*size*/, void* allocator) {
  const std::string_view path = library->dlpi_name;
  const std::string_view name = path.substr(path.rfind('/') + 1);
  const bool is_c_library = name.starts_with("libc.so") || name.starts_with("ld-");
  const bool allocates = !path.empty() && path == *static_cast<std::string*>(allocator);
  const bool sanitizes = is_sanitizer(name);
  if (!is_c_library && !allocates && !sanitizes && !is_hsarrs_library(name)) return 0;
  for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    const uintptr_t start = library->dlpi_addr + segment.p_vaddr;
    immortal<std::vector<CodeRange>>().push_back(
        {start, start + segment.p_memsz, allocates && !is_c_library && !sanitizes, sanitizes});
  }
  return 0;
}

const CodeRange* range_of(uintptr_t code) {
  for (const CodeRange& range : unstoppable_code) {
    if (code >= range.start && code < range.end) return &range;
  }
  return nullptr;
}

// The registers, and the stack from the red zone to a few small frames up.
__attribute__((no_sanitize("address", "thread"))) uint64_t state_of(const mcontext_t& context) {
  uint64_t state = 0;
  const auto mix = [&](uint64_t word) { state = (state ^ word ^ state >> 32) * 0x100000001b3; };
  for (int i = 0; i <= REG_RSP; ++i) mix(context.gregs[i]);
  for (const auto& vector : context.fpregs->_xmm) {
    for (const uint32_t element : vector.element) mix(element);
  }
  const auto* stack = reinterpret_cast<const uint64_t*>(context.gregs[REG_RSP] & ~7);
  for (int i = -16; i < 32; ++i) mix(stack[i]);
  return state;
}

}  // namespace

void find_unstoppable_code() {
  if (!unstoppable_code.empty()) return;
  std::string allocator = library_holding(dlsym(RTLD_DEFAULT, "malloc"));
  dl_iterate_phdr(add_unstoppable_code, &allocator);
  unstoppable_code = immortal<std::vector<CodeRange>>();
}

bool can_stop_at(uintptr_t code) { return range_of(code) == nullptr; }

bool is_in_allocator(uintptr_t code) {
  const CodeRange* const range = range_of(code);
  return range && range->is_allocator;
}

bool is_in_sanitizer(uintptr_t code) {
  const CodeRange* const range = range_of(code);
  return range && range->is_sanitizer;
}

bool SpinProbe::is_spinning(const mcontext_t& context, int64_t locks_held) {
  if (samples_ == 0 || locks_held < fewest_locks_) fewest_locks_ = locks_held;
  const uint64_t state = state_of(context);
  states_[samples_++ % states_.size()] = state;
  const std::span seen(states_.data(), std::min(samples_, states_.size()));
  return samples_ >= kFewestSamples && locks_held == fewest_locks_ &&
         std::count(seen.begin(), seen.end(), state) >= kRepeatsOfASpin;
}

}  // namespace hsarr::inspect
