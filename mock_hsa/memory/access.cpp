// Who may use what: access rights, locking and pointer info.
#include <algorithm>

#include "mock_hsa/memory/memory.h"
#include "mock_hsa/runtime/simulated.h"

namespace hsarr::mock {
namespace {

// ROCr carves smaller GPU allocations out of blocks of this size, and only ever adds to the agents
// of a block.
constexpr size_t kBlockSize = size_t{2} << 20;

bool can_never_reach(const Agent& agent, const Pool& pool) {
  const auto access = pool.description->access.at(agent.index)
                          .get<hsa_amd_memory_pool_access_t>(HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS);
  // ROCr says "never" of a peer's fine-grained memory too, and maps it all the same.
  return agent.is_gpu() && access == HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED &&
         global_flags_of(pool) == HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED;
}

void check_lock(void* host, size_t size, const hsa_agent_t* agents, int count, void** result) {
  require(host && size != 0 && result, "a pointer is null, or the size is 0");
  *result = nullptr;
  require(count >= 0 && (count == 0) == (agents == nullptr), "the agents and their count disagree");
}

hsa_status_t lock(Runtime& runtime, void* host, size_t size, const hsa_agent_t* handles, int count,
                  uint32_t global_flags, void** result) {
  std::vector<Agent*> gpus = count > 0 ? get_agents(runtime, handles, count) : all_gpus(runtime);
  std::erase_if(gpus, [](const Agent* agent) { return !agent->is_gpu(); });
  uint64_t device_address = address_of(host);
  if (!gpus.empty()) {
    auto& memory = runtime.part<Memory>();
    Range* range = memory.allocation_at(address_of(host));
    require(!range || !has(Quirk::locks_in_place), "the memory is the runtime's own",
            HSA_STATUS_ERROR);
    if (!range) {
      Lock* locked = memory.lock(address_of(host), size);
      if (!locked) return HSA_STATUS_ERROR;
      locked->global_flags = has(Quirk::locks_as_fine_grained)
                                 ? uint32_t{HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED}
                                 : global_flags;
      device_address = locked->device_address;
      range = locked;
    }
    // The driver maps locked memory to every GPU, whichever were named.
    for (const Agent* gpu : all_gpus(runtime)) range->open(*gpu);
  }
  *result = pointer_to(device_address);
  return HSA_STATUS_SUCCESS;
}

// Of hsa_amd_pointer_type_t.
constexpr uint32_t kReservedAddress = 5;
constexpr uint32_t kVirtualMemory = 6;

struct PointerFacts {
  api::newer::PointerInfo info{};
  std::vector<hsa_agent_t> agents;  // that may use it
};

PointerFacts facts_of_reserved(Runtime& runtime, const Reservation& reservation,
                               const void* pointer) {
  // ROCm 6.4 reports the reservation, whether or not memory is mapped there.
  if (!has(Quirk::describes_mappings)) {
    return {{.type = kReservedAddress,
             .agent_base = reservation.as<void*>(),
             .bytes = reservation.size,
             .owner = first_cpu(runtime).as<hsa_agent_t>(),
             .global_flags = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED}};
  }
  PointerFacts facts;
  api::newer::PointerInfo& info = facts.info;
  info.registered = !reservation.is_ordinary;
  const Allocation* mapping = runtime.part<Memory>().allocation_at(address_of(pointer));
  if (!mapping) {
    info.type = kReservedAddress;
    info.host_base = reservation.as<void*>();
    info.bytes = reservation.size;
    return facts;
  }
  info.type = kVirtualMemory;
  info.agent_base = info.host_base = const_cast<void*>(pointer);
  info.bytes = mapping->size;
  info.owner = mapping->pool().owner->as<hsa_agent_t>();
  for (const Agent* agent : runtime.part<Topology>().agents()) {
    if (mapping->open_to(*agent)) facts.agents.push_back(agent->as<hsa_agent_t>());
  }
  return facts;
}

// The program can ask for the older way of sharing.
hsa_amd_pointer_type_t type_of_attachments() {
  const bool is_dma_buf =
      has(Quirk::shares_by_dma_buf) && variable("HSA_ENABLE_IPC_MODE_LEGACY") != "1";
  return is_dma_buf ? HSA_EXT_POINTER_TYPE_GRAPHICS : HSA_EXT_POINTER_TYPE_IPC;
}

PointerFacts facts_of(Runtime& runtime, const void* pointer) {
  auto& memory = runtime.part<Memory>();
  const Reservation* reservation = memory.reservation_at(address_of(pointer));
  if (reservation && has(Quirk::describes_reservations))
    return facts_of_reserved(runtime, *reservation, pointer);
  const Range* range = memory.range_at(address_of(pointer));
  const Allocation* allocation = memory.allocation_at(address_of(pointer));
  PointerFacts facts;
  api::newer::PointerInfo& info = facts.info;
  if (!range || (allocation && allocation->origin == Allocation::Origin::mapping)) {
    if (!has(Quirk::leaves_unknown_pointers_blank)) {
      info.owner = first_cpu(runtime).as<hsa_agent_t>();
      info.global_flags = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED;
    }
    return facts;
  }
  info.agent_base = info.host_base = range->as<void*>();
  if (allocation) {
    const bool attached = allocation->origin == Allocation::Origin::attachment;
    info.type = attached ? type_of_attachments() : HSA_EXT_POINTER_TYPE_HSA;
  } else {
    info.type = HSA_EXT_POINTER_TYPE_LOCKED;
    info.agent_base = pointer_to(static_cast<const Lock*>(range)->device_address);
  }
  info.bytes = range->size;
  info.user_data = range->user_data;
  info.owner = (allocation ? *allocation->pool().owner : first_cpu(runtime)).as<hsa_agent_t>();
  info.global_flags = range->global_flags;
  info.registered = has(Quirk::describes_mappings);
  for (const Agent* gpu : all_gpus(runtime)) {
    if (range->open_to(*gpu)) facts.agents.push_back(gpu->as<hsa_agent_t>());
  }
  return facts;
}

}  // namespace

hsa_status_t simulated::hsa_amd_agents_allow_access(uint32_t count, const hsa_agent_t* handles,
                                                    const uint32_t* flags, const void* pointer) {
  const Locked runtime;
  require(count != 0 && handles && pointer, "there are no agents, or the address is null");
  require(!flags, "the flags are not null");
  auto& memory = runtime->part<Memory>();
  Allocation* allocation = memory.allocation_at(address_of(pointer));
  const auto is_mapping = [&] {
    return allocation && allocation->origin == Allocation::Origin::mapping;
  };
  if (!is_mapping() && (!allocation || allocation->base() != address_of(pointer))) {
    refuse(has(Quirk::names_invalid_allocations) ? HSA_STATUS_ERROR_INVALID_ALLOCATION
                                                 : HSA_STATUS_ERROR,
           "no allocation starts at " +
               runtime->objects.describe(api::Type::address, address_of(pointer)));
  }
  const std::vector<Agent*> agents = get_agents(*runtime, handles, count);
  const Pool& pool = allocation->pool();
  if (std::any_of(agents.begin(), agents.end(),
                  [&](const Agent* agent) { return can_never_reach(*agent, pool); })) {
    return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  }
  if (!is_mapping() && (!pool.owner->is_gpu() || allocation->extent % kBlockSize == 0)) {
    allocation->rights.clear();
    allocation->open(*pool.owner);
  }
  // Mappings that follow without a gap count as one.
  const bool onwards = is_mapping();
  do {
    for (const Agent* agent : agents) allocation->open(*agent);
    allocation = memory.allocation_at(allocation->base() + allocation->extent);
  } while (onwards && is_mapping());
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_memory_lock(void* host, size_t size, hsa_agent_t* agents, int count,
                                            void** result) {
  const Locked runtime;
  check_lock(host, size, agents, count, result);
  return lock(*runtime, host, size, agents, count, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED,
              result);
}

hsa_status_t simulated::hsa_amd_memory_lock_to_pool(void* host, size_t size, hsa_agent_t* agents,
                                                    int count, hsa_amd_memory_pool_t handle,
                                                    uint32_t flags, void** result) {
  const Locked runtime;
  require(flags == 0 || has(Quirk::takes_lock_flags), "the flags are not 0");
  check_lock(host, size, agents, count, result);
  const auto& pool = runtime->objects.get<Pool>(handle);
  require(pool.owner->device == HSA_DEVICE_TYPE_CPU, "the pool is not a CPU's",
          Pool::kKind.if_invalid);
  return lock(*runtime, host, size, agents, count, global_flags_of(pool), result);
}

// ROCr succeeds whether or not the address is locked.
hsa_status_t simulated::hsa_amd_memory_unlock(void* host) {
  const Locked runtime;
  auto& memory = runtime->part<Memory>();
  if (Lock* locked = memory.lock_at(memory.host_address(address_of(host)))) memory.unlock(*locked);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_pointer_info(const void* pointer, hsa_amd_pointer_info_t* info,
                                             void* (*allocate)(size_t), uint32_t* count,
                                             hsa_agent_t** agents) {
  Locked runtime;
  require(pointer && info, "the address or the pointer for the result is null");
  require(info->size != 0, "the result's size field is 0");
  PointerFacts facts = facts_of(*runtime, pointer);
  runtime.unlock();

  facts.info.size = std::min<size_t>(info->size, sizeof facts.info);
  std::memcpy(info, &facts.info, facts.info.size);
  if (!allocate || !count || !agents) return HSA_STATUS_SUCCESS;
  if (has(Quirk::leaves_unknown_pointers_blank) && facts.info.type == HSA_EXT_POINTER_TYPE_UNKNOWN)
    return HSA_STATUS_SUCCESS;
  *agents = static_cast<hsa_agent_t*>(allocate(facts.agents.size() * sizeof(hsa_agent_t)));
  if (!*agents) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  *count = facts.agents.size();
  std::copy(facts.agents.begin(), facts.agents.end(), *agents);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_pointer_info_set_userdata(const void* pointer, void* data) {
  const Locked runtime;
  Range* range = runtime->part<Memory>().range_at(address_of(pointer));
  require(range && range->base() == address_of(pointer),
          "no allocated or locked memory starts at the address");
  range->user_data = data;
  return HSA_STATUS_SUCCESS;
}

}  // namespace hsarr::mock
