// The virtual memory API of ROCm 6: addresses and memory are made apart, and joined by mapping.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/machine/numbers.h"
#include "mock_hsa/memory/memory.h"
#include "mock_hsa/runtime/simulated.h"

namespace hsarr::mock {
using api::newer::MemoryHandle;

namespace {

constexpr uint32_t kPinned = 1;  // the last of the types of memory

// It lives until it has been released as often as retained, and is mapped nowhere.
struct Physical : Object {
  static constexpr ObjectKind kKind{api::Type::vmem, "vmem", HSA_STATUS_ERROR_INVALID_ALLOCATION,
                                    true};
  std::shared_ptr<SharedPages> pages;
  uint32_t type = 0;
  unsigned references = 1;
  unsigned mappings = 0;
};

struct VirtualMemory : Part {
  std::map<uint64_t, Physical*> mappings;
  std::map<std::pair<dev_t, ino_t>, MemoryHandle> exported;
};

void require_supported(Runtime& runtime) {
  const machine::Attributes& system = runtime.part<Topology>().machine().system;
  require(system.get<bool>(HSA_AMD_SYSTEM_INFO_VIRTUAL_MEM_API_SUPPORTED),
          "this machine has no virtual memory API");
}

void require_reserved(Runtime& runtime, uint64_t address, size_t size) {
  const Reservation* holder = runtime.part<Memory>().reservation_at(address);
  require(holder && size <= holder->handle() + holder->size - address,
          "the addresses are not within one reservation");
}

Allocation& get_mapping(Runtime& runtime, uint64_t address) {
  auto* mapping = runtime.objects.find<Allocation>(address);
  require(mapping && mapping->origin == Allocation::Origin::mapping,
          "no mapping starts at the address", HSA_STATUS_ERROR_INVALID_ALLOCATION);
  return *mapping;
}

// Refuses a range that has a gap.
std::vector<Allocation*> mappings_in(Runtime& runtime, uint64_t address, size_t size) {
  std::vector<Allocation*> mappings;
  for (size_t done = 0; done < size; done += mappings.back()->size) {
    mappings.push_back(&get_mapping(runtime, address + done));
  }
  return mappings;
}

void destroy_if_unused(Runtime& runtime, Physical& physical) {
  if (physical.references == 0 && physical.mappings == 0) runtime.objects.destroy(physical);
}

// The address that the caller would like is only a hint, and is not taken.
hsa_status_t reserve(void** result, size_t size, uint64_t alignment, uint64_t flags) {
  constexpr uint64_t kNoRegister = 1;  // HSA_AMD_VMEM_ADDRESS_NO_REGISTER
  const bool is_ordinary = has(Quirk::reserves_ordinary_memory) && (flags & kNoRegister) != 0;
  const Locked runtime;
  require(result && size != 0, "the pointer for the result is null, or the size is 0");
  if (!is_ordinary) require_supported(*runtime);
  if ((!is_ordinary && size % kPageSize != 0) || (alignment & (alignment - 1)) != 0) {
    return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  }
  const Reservation* made = runtime->part<Memory>().reserve(size, alignment, is_ordinary);
  if (!made) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  *result = made->as<void*>();
  return HSA_STATUS_SUCCESS;
}

}  // namespace

hsa_status_t simulated::hsa_amd_vmem_address_reserve(void** result, size_t size, uint64_t,
                                                     uint64_t flags) {
  return reserve(result, size, kPageSize, flags);
}

hsa_status_t simulated::hsa_amd_vmem_address_reserve_align(void** result, size_t size, uint64_t,
                                                           uint64_t alignment, uint64_t flags) {
  return reserve(result, size, alignment, flags);
}

hsa_status_t simulated::hsa_amd_vmem_address_free(void* base, size_t size) {
  const Locked runtime;
  require(base && size != 0, "the address is null, or the size is 0");
  auto& reservation = runtime->objects.get<Reservation>(base);
  require(size == reservation.size, "the size is not the reservation's");
  require(!runtime->part<Memory>().any_allocation_in(address_of(base), size),
          "memory is still mapped there", HSA_STATUS_ERROR_RESOURCE_FREE);

  runtime->objects.destroy(reservation);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_vmem_handle_create(hsa_amd_memory_pool_t pool_handle, size_t size,
                                                   uint32_t type, uint64_t, MemoryHandle* handle) {
  const Locked runtime;
  require(handle, "the pointer for the handle is null");
  require(size != 0 && size % kPageSize == 0, "the size is not a whole number of pages");
  require_supported(*runtime);
  require(type <= kPinned, "there is no such type of memory");
  auto* pool = runtime->objects.find<Pool>(pool_handle);
  require(pool && pool->owner->is_gpu(), "the pool is not a GPU's");
  if (!Charge::affordable(*pool, size)) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  auto physical = std::make_unique<Physical>();
  physical->pages =
      SharedPages::make(runtime->address_space, std::make_shared<Charge>(*pool, size));
  if (!physical->pages) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  physical->type = type;
  *handle = runtime->objects.add(std::move(physical)).as<MemoryHandle>();
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_vmem_handle_release(MemoryHandle handle) {
  const Locked runtime;
  auto& physical = runtime->objects.get<Physical>(handle);
  require(physical.references > 0, "the handle has been released", Physical::kKind.if_invalid);
  --physical.references;
  destroy_if_unused(*runtime, physical);
  return HSA_STATUS_SUCCESS;
}

// Like ROCr, this ignores the offset.
hsa_status_t simulated::hsa_amd_vmem_map(void* base, size_t size, size_t, MemoryHandle handle,
                                         uint64_t) {
  const Locked runtime;
  const uint64_t address = address_of(base);
  require(size != 0 && address % kPageSize == 0, "the size is 0, or the address is within a page");
  require_reserved(*runtime, address, size);
  auto& memory = runtime->part<Memory>();
  require(!memory.any_allocation_in(address, size), "memory is already mapped there");
  auto* physical = runtime->objects.find<Physical>(handle);
  require(physical, "there is no such memory handle");
  if (size > physical->pages->charge()->size() || !physical->pages->show_at(address, size)) {
    return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  }
  memory.adopt(address, size, physical->pages->charge(), Allocation::Origin::mapping);
  runtime->part<VirtualMemory>().mappings[address] = physical;
  ++physical->mappings;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_vmem_unmap(void* base, size_t size) {
  const Locked runtime;
  require(base && size != 0, "the address is null, or the size is 0");
  require(has(Quirk::unmaps_neighbours) || size == get_mapping(*runtime, address_of(base)).size,
          "the size is not the mapping's");
  const std::vector<Allocation*> mappings = mappings_in(*runtime, address_of(base), size);
  require(mappings.back()->base() + mappings.back()->size == address_of(base) + size,
          "the range ends within a mapping", HSA_STATUS_ERROR_INVALID_ALLOCATION);
  for (Allocation* mapping : mappings) {
    Physical& physical = *runtime->part<VirtualMemory>().mappings.extract(mapping->base()).mapped();
    runtime->objects.destroy(*mapping);
    --physical.mappings;
    destroy_if_unused(*runtime, physical);
  }
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_vmem_set_access(void* base, size_t size,
                                                const api::newer::AccessDescription* list,
                                                size_t count) {
  const Locked runtime;
  require(base && size != 0 && list && count != 0, "a pointer is null, or a size is 0");
  const std::span wishes(list, count);
  for (const auto& wish : wishes) runtime->objects.get<Agent>(wish.agent_handle);
  require_reserved(*runtime, address_of(base), size);
  for (Allocation* mapping : mappings_in(*runtime, address_of(base), size)) {
    for (const auto& wish : wishes) {
      const size_t agent = runtime->objects.get<Agent>(wish.agent_handle).index;
      mapping->rights.erase(agent);
      if (is_permission(wish.permissions)) mapping->rights[agent] = wish.permissions;
    }
  }
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_vmem_get_access(void* pointer, hsa_access_permission_t* permission,
                                                hsa_agent_t agent) {
  const Locked runtime;
  require(pointer && permission, "a pointer is null");
  *permission = {};
  const Allocation* holder = runtime->part<Memory>().allocation_at(address_of(pointer));
  const auto& rights = get_mapping(*runtime, holder ? holder->base() : 0).rights;
  const auto found = rights.find(get_gpu(*runtime, agent).index);
  if (found != rights.end()) *permission = found->second;
  return HSA_STATUS_SUCCESS;
}

// The descriptor is an empty file, which this process knows again.
hsa_status_t simulated::hsa_amd_vmem_export_shareable_handle(int* file, MemoryHandle handle,
                                                             uint64_t) {
  const Locked runtime;
  require(file, "the pointer for the descriptor is null");
  *file = -1;
  runtime->objects.get<Physical>(handle);
  *file = memfd_create("hsarr-vmem", MFD_CLOEXEC);
  struct stat status {};
  if (fstat(*file, &status) != 0) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  runtime->part<VirtualMemory>().exported[{status.st_dev, status.st_ino}] = handle;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_vmem_import_shareable_handle(int file, MemoryHandle* handle) {
  const Locked runtime;
  require(handle && file >= 0, "the pointer for the handle is null, or the descriptor negative");
  const auto& exported = runtime->part<VirtualMemory>().exported;
  struct stat status {};
  const auto found =
      fstat(file, &status) == 0 ? exported.find({status.st_dev, status.st_ino}) : exported.end();
  auto* physical =
      found == exported.end() ? nullptr : runtime->objects.find<Physical>(found->second);
  require(physical, "the descriptor stands for no living memory of this process",
          HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS);
  ++physical->references;
  runtime->objects.renumber(*physical);
  *handle = found->second;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_vmem_retain_alloc_handle(MemoryHandle* handle, void* base) {
  const Locked runtime;
  require(handle && base, "a pointer is null");
  const uint64_t address = get_mapping(*runtime, address_of(base)).base();
  Physical& physical = *runtime->part<VirtualMemory>().mappings.at(address);
  ++physical.references;
  runtime->objects.renumber(physical);
  *handle = physical.as<MemoryHandle>();
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_vmem_get_alloc_properties_from_handle(MemoryHandle handle,
                                                                      hsa_amd_memory_pool_t* pool,
                                                                      uint32_t* type) {
  const Locked runtime;
  require(pool && type, "a pointer is null");
  const auto& physical = runtime->objects.get<Physical>(handle);
  *pool = physical.pages->charge()->pool().as<hsa_amd_memory_pool_t>();
  *type = physical.type;
  return HSA_STATUS_SUCCESS;
}

// As with a driver that has no fabric between machines.
hsa_status_t simulated::hsa_amd_vmem_export_fabric_handle(api::newer::FabricHandle* exported,
                                                          MemoryHandle handle, uint64_t) {
  Locked()->objects.get<Physical>(handle);
  require(exported, "the pointer for the handle is null");
  return HSA_STATUS_ERROR;
}

hsa_status_t simulated::hsa_amd_vmem_import_fabric_handle(api::newer::FabricHandle,
                                                          MemoryHandle* handle) {
  require_open();
  require(handle, "the pointer for the handle is null");
  return HSA_STATUS_ERROR;
}

}  // namespace hsarr::mock
