// A piece of device work, in the form in which runs are compared: a dispatch of one of the
// program's kernels, or a transfer. HIP's own copy and fill kernels count as the transfers that
// they perform, since their grids and staging buffers differ from run to run.
#pragma once

#include <hsarr/api/hsa.h>

#include <optional>

#include "core/base/byte_ranges.h"
#include "core/code/transfer.h"
#include "core/model/region.h"
#include "core/model/resources.h"

namespace hsarr::model {

struct Work {
  hsa_kernel_dispatch_packet_t packet{};       // zeros unless it was dispatched
  std::shared_ptr<const LoadedKernel> kernel;  // null if it is not known
  // A kernel's visible arguments, with zeros between them; or a fill's pattern; or for a copy,
  // which part of which image.
  std::string arguments;
  std::optional<code::Transfer> transfer;
  std::map<uint32_t, Resource> resources;  // by offset in the arguments
  std::string transfer_arguments;          // of HIP's kernel, so that the log can be played
  Word completion_signal = 0;
  bool reads_image = false;
  std::string gap;            // why the work cannot be followed in full, if it cannot
  std::string all_arguments;  // of a kernel, with the runtime's
};

constexpr uint64_t kStretchBytes = 1 << 20;

// Calls `visit(offset, size)` for each stretch, of at most a mebibyte, of some rows.
template <class Visit>
void for_each_stretch(const code::Rows& rows, const code::Box& extent, const Visit& visit) {
  for (uint64_t z = 0; z < extent.depth; ++z) {
    for (uint64_t y = 0; y < extent.height; ++y) {
      for (uint64_t x = 0; x < extent.width; x += kStretchBytes) {
        visit(rows.offset(y, z) + x, std::min<uint64_t>(extent.width - x, kStretchBytes));
      }
    }
  }
}

// The rows that a transfer writes, from the base of a region. None unless it holds them all.
inline ByteSet destination_in(const Region& region, const code::Transfer& transfer) {
  ByteSet rows;
  const uint64_t span = transfer.to.span(transfer.extent);
  if (span == 0 || !region.holds(transfer.to.address, span)) return rows;
  const uint64_t first = transfer.to.address - region.base;
  // A damaged log may have any number of rows in one place.
  if (__uint128_t{transfer.extent.height} * transfer.extent.depth > span / transfer.extent.width) {
    rows.add({first, first + span});
    return rows;
  }
  for_each_stretch(transfer.to, transfer.extent, [&](uint64_t offset, uint64_t size) {
    rows.add({first + offset, first + offset + size});
  });
  return rows;
}

// What some memory held when the program handed it to a device. For the kernel's own code, that is
// the variables that the kernel uses.
struct InputDigest {
  uint64_t region;  // its base; 0 for the source of a copy
  uint64_t digest;
};
// In place of a region: the source of the copy held nothing that looks like an address.
constexpr uint64_t kSourceHasNoAddresses = 1;

}  // namespace hsarr::model
