// Sharing memory with graphics and other devices, whose drivers are not simulated.
#include <unistd.h>

#include "mock_hsa/memory/memory.h"
#include "mock_hsa/runtime/simulated.h"

namespace hsarr::mock {

hsa_status_t simulated::hsa_amd_interop_map_buffer(uint32_t count, hsa_agent_t* agents, int,
                                                   uint32_t flags, size_t* size, void** pointer,
                                                   size_t*, const void**) {
  const Locked runtime;
  require(agents && size && pointer, "a pointer is null");
  require(count != 0 && flags == 0, "there are no agents, or the flags are not 0");
  get_agents(*runtime, agents, count);
  return HSA_STATUS_ERROR;
}

// ROCr succeeds whether or not anything is mapped there.
hsa_status_t simulated::hsa_amd_interop_unmap_buffer(void*) {
  require_open();
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_interop_map_buffer_with_size(uint32_t count, hsa_agent_t* agents,
                                                             int file, uint32_t flags, size_t,
                                                             size_t* size, void** pointer,
                                                             size_t* metadata_size,
                                                             const void** metadata) {
  return simulated::hsa_amd_interop_map_buffer(count, agents, file, flags, size, pointer,
                                               metadata_size, metadata);
}

// As with a driver that cannot export.
hsa_status_t simulated::hsa_amd_portable_export_dmabuf(const void* pointer, size_t size, int* file,
                                                       uint64_t* offset) {
  const Locked runtime;
  require(pointer && file && offset && size != 0, "a pointer is null, or the size is 0");
  const Allocation* allocation = runtime->part<Memory>().allocation_at(address_of(pointer));
  require(allocation && size <= allocation->base() + allocation->extent - address_of(pointer),
          "the bytes are not within one allocation", HSA_STATUS_ERROR_INVALID_ALLOCATION);
  require(allocation->pool().owner->is_gpu(), "the memory is not a GPU's",
          HSA_STATUS_ERROR_INVALID_AGENT);
  return HSA_STATUS_ERROR;
}

hsa_status_t simulated::hsa_amd_portable_close_dmabuf(int file) {
  return close(file) == 0 ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR_RESOURCE_FREE;
}

hsa_status_t simulated::hsa_amd_portable_export_dmabuf_v2(const void* pointer, size_t size,
                                                          int* file, uint64_t* offset, uint64_t) {
  return simulated::hsa_amd_portable_export_dmabuf(pointer, size, file, offset);
}

}  // namespace hsarr::mock
