// A piece of device work, in the form in which runs are compared: a dispatch of one of the
// program's kernels, or a transfer. HIP's own copy and fill kernels count as the transfers that
// they perform, since their grids and staging buffers differ from run to run.
#pragma once

#include <functional>

#include "core/api/code_object/transfer.h"
#include "core/capture/device_map.h"
#include "core/log/record.h"

namespace hsarr::capture {

struct Work {
  hsa_kernel_dispatch_packet_t packet{};       // zeros unless it was dispatched
  std::shared_ptr<const LoadedKernel> kernel;  // null if it is not known
  // A kernel's visible arguments, with zeros between them; or a fill's pattern.
  std::string arguments;
  std::optional<code::Transfer> transfer;
  std::string transfer_arguments;  // of HIP's kernel, so that the log can be played
  Word completion_signal = 0;
  std::string gap;  // why the work cannot be followed in full, if it cannot
};

Work describe_dispatch(const log::RungPacket& packet, const DeviceMap& map);

// Loads and waits, through which a program learns that work is over.
bool reads_signals(Function function);

bool transfers(Function function);
// Such a transfer is described after its call has succeeded, and any other before its call.
inline bool is_synchronous_transfer(Function function) {
  return function == Function::hsa_memory_copy || function == Function::hsa_amd_memory_fill;
}
// Nothing if the call can move no bytes.
std::optional<Work> describe_transfer(Function function, const Word* args);

// Calls `visit(offset, size)` for each stretch, of at most a mebibyte, of some rows.
template <class Visit>
void for_each_stretch(const code::Rows& rows, const code::Extent& extent, const Visit& visit) {
  for (uint64_t z = 0; z < extent.depth; ++z) {
    for (uint64_t y = 0; y < extent.height; ++y) {
      for (uint64_t x = 0; x < extent.width; x += log::kBlobBytes) {
        visit(rows.offset(y, z) + x, std::min<uint64_t>(extent.width - x, log::kBlobBytes));
      }
    }
  }
}

// A hash of what some rows hold, or nothing if they cannot be read. `visit` sees each stretch.
std::optional<uint64_t> digest_of(const code::Rows& rows, const code::Extent& extent,
                                  const DeviceMap& map,
                                  const std::function<void(std::string_view)>& visit = {});

// What the program had put in host memory when it handed that to a device.
struct InputDigest {
  uint64_t region;  // its base; 0 for the source of a copy
  uint64_t digest;
};
// In place of a region: the source of the copy held nothing that looks like an address.
constexpr uint64_t kSourceHasNoAddresses = 1;

// Whether a word lies where Linux puts a position-independent program's heap, libraries and stacks.
inline bool looks_like_a_pointer(Word word) {
  return word >= 0x5500'0000'0000 && word < 0x8000'0000'0000;
}

}  // namespace hsarr::capture
