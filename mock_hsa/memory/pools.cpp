// Regions and pools: what they say of themselves, and allocating from them.
#include <link.h>

#include <algorithm>

#include "mock_hsa/memory/memory.h"
#include "mock_hsa/runtime/simulated.h"

namespace hsarr::mock {
namespace {

// By number, since older headers lack them.
constexpr uint32_t kPcieFlag = 1;
constexpr uint32_t kExtendedFineGrained = 8;

bool is_hip_5_loaded() {
  const auto is_hip_5 = [](dl_phdr_info* library, size_t /*size*/, void* /*data*/) -> int {
    return std::strstr(library->dlpi_name, "libamdhip64.so.5") != nullptr;
  };
  return dl_iterate_phdr(is_hip_5, nullptr) != 0;
}

// HIP 5 aborts at a pool that is neither fine nor coarse, so in its processes an extended
// fine-grained pool counts as fine-grained too. Regions number the attribute and flags alike.
hsa_status_t answer_for_pool(Runtime& runtime, api::Domain domain,
                             const machine::Attributes& attributes, uint32_t attribute,
                             void* value) {
  const hsa_status_t status = answer(runtime, domain, attributes, attribute, value);
  if (attribute == HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS &&
      (attributes.get<uint32_t>(attribute) & kExtendedFineGrained) && is_hip_5_loaded()) {
    *static_cast<uint32_t*>(value) |= HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED;
  }
  return status;
}

template <class Handle>
hsa_status_t iterate_pools(hsa_agent_t agent, std::vector<Pool*> Agent::*list,
                           hsa_status_t (*callback)(Handle, void*), void* data) {
  Locked runtime;
  require(callback, "the callback is null");
  const auto handles = handles_of<Handle>(runtime->objects.get<Agent>(agent).*list);
  return iterate(runtime, handles, [&](Handle handle) { return callback(handle, data); });
}

hsa_status_t hand_over(const Allocation* allocation, void** pointer) {
  *pointer = allocation ? allocation->as<void*>() : nullptr;
  return allocation ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR_OUT_OF_RESOURCES;
}

Allocation& get_freeable(Runtime& runtime, void* pointer) {
  auto* allocation = runtime.objects.find<Allocation>(pointer);
  if (allocation && allocation->origin == Allocation::Origin::program) return *allocation;
  if (!runtime.part<Memory>().allocation_at(address_of(pointer))) {
    runtime.objects.refuse_handle(Allocation::kKind, address_of(pointer));
  }
  const bool attached = allocation && allocation->origin == Allocation::Origin::attachment;
  refuse(attached ? HSA_STATUS_ERROR_INVALID_ARGUMENT : HSA_STATUS_ERROR_INVALID_ALLOCATION,
         runtime.objects.describe(api::Type::address, address_of(pointer)) +
             " is not what an allocation from a pool returned");
}

}  // namespace

hsa_status_t simulated::hsa_agent_iterate_regions(hsa_agent_t agent,
                                                  hsa_status_t (*callback)(hsa_region_t, void*),
                                                  void* data) {
  return iterate_pools(agent, &Agent::regions, callback, data);
}

hsa_status_t simulated::hsa_amd_agent_iterate_memory_pools(
    hsa_agent_t agent, hsa_status_t (*callback)(hsa_amd_memory_pool_t, void*), void* data) {
  return iterate_pools(agent, &Agent::pools, callback, data);
}

hsa_status_t simulated::hsa_region_get_info(hsa_region_t region, hsa_region_info_t attribute,
                                            void* value) {
  const Locked runtime;
  require(value, "the buffer for the value is null");
  return answer_for_pool(*runtime, api::Domain::region,
                         get_region(*runtime, region).description->as_region, attribute, value);
}

hsa_status_t simulated::hsa_amd_memory_pool_get_info(hsa_amd_memory_pool_t pool,
                                                     hsa_amd_memory_pool_info_t attribute,
                                                     void* value) {
  const Locked runtime;
  require(value, "the buffer for the value is null");
  return answer_for_pool(*runtime, api::Domain::pool,
                         runtime->objects.get<Pool>(pool).description->attributes, attribute,
                         value);
}

hsa_status_t simulated::hsa_amd_agent_memory_pool_get_info(
    hsa_agent_t agent, hsa_amd_memory_pool_t pool, hsa_amd_agent_memory_pool_info_t attribute,
    void* value) {
  const Locked runtime;
  require(value, "the buffer for the value is null");
  const size_t index = runtime->objects.get<Agent>(agent).index;
  return answer(*runtime, api::Domain::agent_pool,
                runtime->objects.get<Pool>(pool).description->access.at(index), attribute, value);
}

hsa_status_t simulated::hsa_memory_allocate(hsa_region_t region, size_t size, void** pointer) {
  const Locked runtime;
  require(size != 0 && pointer, "the size is 0, or the pointer for the result is null");
  Pool& pool = get_region(*runtime, region);
  Allocation* made = runtime->part<Memory>().allocate(pool, size, Allocation::Origin::program);
  if (made && !pool.owner->is_gpu()) {
    for (const Agent* gpu : all_gpus(*runtime)) made->open(*gpu);
  }
  return hand_over(made, pointer);
}

hsa_status_t simulated::hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t pool, size_t size,
                                                     uint32_t flags, void** pointer) {
  const Locked runtime;
  require(size != 0 && pointer, "the size is 0, or the pointer for the result is null");
  require(has(Quirk::takes_allocation_flags) || flags == 0, "the flags are not 0");
  Allocation* made = runtime->part<Memory>().allocate(runtime->objects.get<Pool>(pool), size,
                                                      Allocation::Origin::program);
  if (made && (flags & kPcieFlag)) {
    made->global_flags = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED;
  }
  return hand_over(made, pointer);
}

// The callbacks may still read the memory.
hsa_status_t simulated::hsa_memory_free(void* pointer) {
  Locked runtime;
  if (!pointer) return HSA_STATUS_SUCCESS;
  Allocation& allocation = get_freeable(*runtime, pointer);
  allocation.origin = Allocation::Origin::runtime;  // so that it cannot be freed again meanwhile
  const std::vector<Allocation::Callback> callbacks = std::move(allocation.callbacks);
  const uint64_t generation = runtime->generation();
  if (!callbacks.empty()) {
    runtime.unlock();
    for (const auto& callback : callbacks) callback.function(callback.pointer, callback.data);
    runtime.lock();
  }
  if (runtime->generation() == generation) runtime->objects.destroy(allocation);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_memory_pool_free(void* pointer) {
  return simulated::hsa_memory_free(pointer);
}

hsa_status_t simulated::hsa_amd_register_deallocation_callback(
    void* pointer, hsa_amd_deallocation_callback_t callback, void* data) {
  const Locked runtime;
  require(pointer && callback, "the address or the callback is null");
  Allocation* allocation = runtime->part<Memory>().allocation_at(address_of(pointer));
  require(allocation && allocation->origin == Allocation::Origin::program,
          "the address is in no allocation", HSA_STATUS_ERROR_INVALID_ALLOCATION);
  allocation->callbacks.push_back({pointer, callback, data});
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_deregister_deallocation_callback(
    void* pointer, hsa_amd_deallocation_callback_t callback) {
  const Locked runtime;
  require(pointer && callback, "the address or the callback is null");
  Allocation* allocation = runtime->part<Memory>().allocation_at(address_of(pointer));
  const auto matches = [&](const auto& one) {
    return one.pointer == pointer && one.function == callback;
  };
  require(allocation && std::erase_if(allocation->callbacks, matches) > 0,
          "that callback is not registered for that address");
  return HSA_STATUS_SUCCESS;
}

// ROCr checks the arguments of the next three, and does nothing.

hsa_status_t simulated::hsa_memory_register(void* pointer, size_t size) {
  require_open();
  require(size != 0 || !pointer, "the size is 0");
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_memory_deregister(void*, size_t) {
  require_open();
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_memory_assign_agent(void* pointer, hsa_agent_t agent,
                                                hsa_access_permission_t access) {
  const Locked runtime;
  require(pointer, "the address is null");
  require(is_permission(access), "there is no such permission");
  runtime->objects.get<Agent>(agent);
  return HSA_STATUS_SUCCESS;
}

// ROCr has never implemented migration.

hsa_status_t simulated::hsa_amd_memory_pool_can_migrate(hsa_amd_memory_pool_t from,
                                                        hsa_amd_memory_pool_t to, bool* result) {
  const Locked runtime;
  require(result, "the pointer for the result is null");
  runtime->objects.get<Pool>(from);
  runtime->objects.get<Pool>(to);
  *result = false;
  return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
}

hsa_status_t simulated::hsa_amd_memory_migrate(const void* pointer, hsa_amd_memory_pool_t pool,
                                               uint32_t flags) {
  const Locked runtime;
  require(pointer && flags == 0, "the address is null, or the flags are not 0");
  runtime->objects.get<Pool>(pool);
  return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
}

}  // namespace hsarr::mock
