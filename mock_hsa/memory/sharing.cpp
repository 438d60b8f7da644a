// Sharing memory: IPC handles work within this process, and there is no graphics driver.
#include <unistd.h>

#include <algorithm>

#include "mock_hsa/memory/memory.h"
#include "mock_hsa/runtime/simulated.h"

namespace hsarr::mock {
namespace {

// The contents of an IPC handle.
struct Ticket {
  uint64_t process;
  uint64_t generation;
  uint64_t pages;  // a key of Exports::pages
  uint64_t size;
};
static_assert(sizeof(Ticket) == sizeof(hsa_amd_ipc_memory_t));

struct Exports : Part {
  std::map<uint64_t, std::weak_ptr<SharedPages>> pages;
};

// Moves an allocation's contents to pages that can be shared, at the same address.
bool make_shareable(Runtime& runtime, Allocation& allocation) {
  auto pages = SharedPages::make(runtime.address_space, allocation.charge);
  if (!pages) return false;
  static constexpr std::byte kZeros[kPageSize] = {};
  for (size_t at = 0; at < allocation.extent; at += kPageSize) {
    const std::byte* page = pointer_to(allocation.base() + at);
    if (std::memcmp(page, kZeros, kPageSize) != 0) std::memcpy(pages->data() + at, page, kPageSize);
  }
  if (!pages->show_at(allocation.base(), allocation.extent)) return false;
  allocation.shared = std::move(pages);
  return true;
}

}  // namespace

hsa_status_t simulated::hsa_amd_ipc_memory_create(void* pointer, size_t size,
                                                  hsa_amd_ipc_memory_t* handle) {
  const Locked runtime;
  require(handle, "the pointer for the handle is null");
  auto* allocation = runtime->objects.find<Allocation>(pointer);
  require(allocation && allocation->origin != Allocation::Origin::mapping &&
              (size == allocation->size || size == allocation->extent),
          "the address and size are not those of one whole allocation");
  if (!allocation->shared && !make_shareable(*runtime, *allocation)) {
    return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  }
  const Ticket ticket{static_cast<uint64_t>(getpid()), runtime->generation(),
                      address_of(allocation->shared->data()), allocation->extent};
  runtime->part<Exports>().pages[ticket.pages] = allocation->shared;
  std::memcpy(handle, &ticket, sizeof ticket);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_ipc_memory_attach(const hsa_amd_ipc_memory_t* handle, size_t size,
                                                  uint32_t count, const hsa_agent_t* handles,
                                                  void** result) {
  const Locked runtime;
  require(handle && result && (count == 0 || handles), "a pointer is null");
  const auto agents = count > 0 ? get_agents(*runtime, handles, count) : all_gpus(*runtime);
  const auto ticket = api::load<Ticket>(api::bytes_of(*handle));
  require(ticket.process == static_cast<uint64_t>(getpid()) &&
              ticket.generation == runtime->generation(),
          "the handle is not this runtime's, and the simulator shares nothing between processes");
  const auto& exported = runtime->part<Exports>().pages;
  const auto found = exported.find(ticket.pages);
  std::shared_ptr<SharedPages> pages = found == exported.end() ? nullptr : found->second.lock();
  require(pages != nullptr, "the handle's memory has been freed");

  const size_t extent = pages->charge()->size();
  void* base = runtime->address_space.reserve(extent);
  if (!base || !pages->show_at(address_of(base), extent)) {
    runtime->address_space.release(base);
    return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  }
  Allocation& attached = runtime->part<Memory>().adopt(address_of(base), extent, pages->charge(),
                                                       Allocation::Origin::attachment);
  if (kRocm6 && size != 0) attached.size = std::min(size, extent);
  attached.shared = std::move(pages);
  for (const Agent* agent : agents) attached.open(*agent);
  *result = base;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_ipc_memory_detach(void* pointer) {
  const Locked runtime;
  auto* allocation = runtime->objects.find<Allocation>(pointer);
  require(allocation && allocation->origin == Allocation::Origin::attachment,
          "nothing is attached at the address");
  runtime->objects.destroy(*allocation);
  return HSA_STATUS_SUCCESS;
}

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

#if HSA_API_TABLE_MAJOR_VERSION >= 2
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
#endif

#if HSA_AMD_EXT_API_TABLE_STEP_VERSION >= 7
hsa_status_t simulated::hsa_amd_portable_export_dmabuf_v2(const void* pointer, size_t size,
                                                          int* file, uint64_t* offset, uint64_t) {
  return simulated::hsa_amd_portable_export_dmabuf(pointer, size, file, offset);
}
#endif

}  // namespace hsarr::mock
