// Transfers between a file and a GPU's memory, which a real driver makes without the host.
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "mock_hsa/memory/transfer.h"
#include "mock_hsa/runtime/simulated.h"

namespace hsarr::mock {
namespace {

template <class Move>
hsa_status_t exchange_with_file(Move move, int file, void* pointer, uint64_t size, int64_t offset,
                                uint64_t* moved, int32_t* error) {
  const Locked runtime;
  require(pointer && size != 0, "the address is null, or the size is 0");
  const Allocation* allocation = runtime->part<Memory>().allocation_at(address_of(pointer));
  require(allocation && size <= allocation->base() + allocation->extent - address_of(pointer),
          "the bytes are not within one allocation", HSA_STATUS_ERROR);
  const ssize_t count = move(file, pointer, size, offset);
  if (moved) *moved = std::max<ssize_t>(count, 0);
  if (error) *error = count < 0 ? -errno : 0;
  return count < 0 ? HSA_STATUS_ERROR : HSA_STATUS_SUCCESS;
}

}  // namespace

hsa_status_t simulated::hsa_amd_ais_file_read(api::newer::FileHandle file, void* to, uint64_t size,
                                              int64_t offset, uint64_t* moved, int32_t* error) {
  return exchange_with_file(pread, file.descriptor, to, size, offset, moved, error);
}

hsa_status_t simulated::hsa_amd_ais_file_write(api::newer::FileHandle file, void* from,
                                               uint64_t size, int64_t offset, uint64_t* moved,
                                               int32_t* error) {
  return exchange_with_file(pwrite, file.descriptor, from, size, offset, moved, error);
}

}  // namespace hsarr::mock
