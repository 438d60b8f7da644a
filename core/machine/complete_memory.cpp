// Pools, and the regions that are another view of them.
#include "core/machine/complete.h"
#include "core/machine/models.h"

namespace hsarr::machine {
namespace {

constexpr uint64_t kPage = 4096;

uint32_t flags_of(const Pool& pool) {
  return pool.attributes.get<uint32_t>(HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS);
}
uint64_t size_of(const Pool& pool) {
  return pool.attributes.get<uint64_t>(HSA_AMD_MEMORY_POOL_INFO_SIZE);
}
bool is_global(const Pool& pool) {
  return pool.attributes.get<uint32_t>(HSA_AMD_MEMORY_POOL_INFO_SEGMENT) == HSA_AMD_SEGMENT_GLOBAL;
}

uint64_t usual_memory(const Agent& agent) {
  const auto available = agent.attributes.get<uint64_t>(HSA_AMD_AGENT_INFO_MEMORY_AVAIL);
  if (available != 0) return available;
  const bool gpu = agent.device() == HSA_DEVICE_TYPE_GPU;
  return (gpu ? nearest_model(agent.attributes).memory_kib : kEpyc7713.memory_kib) * kKiB;
}

// An agent's global pools are views of one memory, so one that gives no size takes another's.
void complete_kinds_and_sizes(Agent& agent) {
  const bool gpu = agent.device() == HSA_DEVICE_TYPE_GPU;
  uint64_t memory = usual_memory(agent);
  for (auto pool = agent.pools.rbegin(); pool != agent.pools.rend(); ++pool) {
    Filler(pool->attributes, api::Domain::pool)
        .number(HSA_AMD_MEMORY_POOL_INFO_SEGMENT, HSA_AMD_SEGMENT_GLOBAL);
    if (is_global(*pool) && size_of(*pool) != 0) memory = size_of(*pool);
  }
  for (Pool& pool : agent.pools) {
    const Filler fill(pool.attributes, api::Domain::pool);
    const uint32_t usual_flags = gpu ? kCoarseGrained : kKernarg | kFineGrained;
    fill.number(HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, is_global(pool) ? usual_flags : 0);
    fill.number(HSA_AMD_MEMORY_POOL_INFO_SIZE, is_global(pool) ? memory : kGroupMemory);
  }
  if (gpu)
    Filler(agent.attributes, api::Domain::agent).number(HSA_AMD_AGENT_INFO_MEMORY_AVAIL, memory);
}

void complete_pool(const Agent& owner, Pool& pool, uint64_t largest_system_allocation) {
  const bool global = is_global(pool);
  const bool local = global && owner.device() == HSA_DEVICE_TYPE_GPU;
  const bool system = global && !local;
  const Filler fill(pool.attributes, api::Domain::pool);
  fill.number(HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED, global);
  fill.number(HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_GRANULE, global ? kPage : 0);
  fill.number(HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALIGNMENT, global ? kPage : 0);
  fill.number(HSA_AMD_MEMORY_POOL_INFO_ACCESSIBLE_BY_ALL, system);
  if (global) {
    fill.number(HSA_AMD_MEMORY_POOL_INFO_LOCATION, local);
    fill.number(HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_REC_GRANULE, local ? 512 * kPage : kPage);
    fill.number(HSA_AMD_MEMORY_POOL_INFO_ALLOC_MAX_SIZE,
                local ? size_of(pool) / kPage * kPage : largest_system_allocation);
  }
  fill.zeros({HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_REC_GRANULE,
              HSA_AMD_MEMORY_POOL_INFO_ALLOC_MAX_SIZE});

  const Filler region(pool.as_region, api::Domain::region);
  const auto share = [&](uint32_t attribute, uint32_t of_pool) {
    region.number(attribute, pool.attributes.get<uint64_t>(of_pool));
  };
  share(HSA_REGION_INFO_SEGMENT, HSA_AMD_MEMORY_POOL_INFO_SEGMENT);
  share(HSA_REGION_INFO_GLOBAL_FLAGS, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS);
  share(HSA_REGION_INFO_SIZE, HSA_AMD_MEMORY_POOL_INFO_SIZE);
  share(HSA_REGION_INFO_ALLOC_MAX_SIZE, HSA_AMD_MEMORY_POOL_INFO_ALLOC_MAX_SIZE);
  share(HSA_REGION_INFO_RUNTIME_ALLOC_ALLOWED, HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED);
  share(HSA_REGION_INFO_RUNTIME_ALLOC_GRANULE, HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_GRANULE);
  share(HSA_REGION_INFO_RUNTIME_ALLOC_ALIGNMENT, HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALIGNMENT);
  region.number(HSA_AMD_REGION_INFO_HOST_ACCESSIBLE, system);
  constexpr uint64_t kGroupAperture = uint64_t{1} << 48;
  region.number(HSA_AMD_REGION_INFO_BASE, global ? 0 : kGroupAperture);
  if (local) {
    region.number(HSA_AMD_REGION_INFO_BUS_WIDTH,
                  owner.attributes.get<uint32_t>(HSA_AMD_AGENT_INFO_MEMORY_WIDTH));
    region.number(HSA_AMD_REGION_INFO_MAX_CLOCK_FREQUENCY,
                  owner.attributes.get<uint32_t>(HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY));
  }
  region.number(HSA_AMD_REGION_INFO_BUS_WIDTH, system ? 64 : 0);
  region.number(HSA_AMD_REGION_INFO_MAX_CLOCK_FREQUENCY, system ? 3200 : 0);
}

std::vector<PoolIndex> system_pools(const Machine& machine, bool fine_grained) {
  std::vector<PoolIndex> found;
  for (uint32_t agent = 0; agent < machine.agents.size(); ++agent) {
    if (machine.agents[agent].device() != HSA_DEVICE_TYPE_CPU) continue;
    const std::vector<Pool>& pools = machine.agents[agent].pools;
    for (uint32_t pool = 0; pool < pools.size(); ++pool) {
      if (((flags_of(pools[pool]) & kFineGrained) != 0) == fine_grained) {
        found.push_back({agent, pool});
      }
    }
  }
  return found;
}

}  // namespace

void add_usual_pools(const Machine& machine, Agent& agent) {
  if (agent.device() > HSA_DEVICE_TYPE_GPU) return;
  if (agent.device() == HSA_DEVICE_TYPE_GPU) identify_gpu(machine, agent);
  add_pools(agent, usual_memory(agent), Origin::defaulted);
}

void complete_memory(Machine& machine) {
  for (Agent& agent : machine.agents) complete_kinds_and_sizes(agent);

  // ROCr adds up the fine-grained pools, and so counts a node's memory once for each of them.
  std::vector<PoolIndex> shared = system_pools(machine, true);
  uint64_t largest_system_allocation = 0;
  for (const PoolIndex& index : shared) {
    largest_system_allocation +=
        size_of(machine.agents[index.agent].pools[index.pool]) / kPage * kPage;
  }
  for (const PoolIndex& index : system_pools(machine, false)) shared.push_back(index);

  bool first_gpu = true;
  for (uint32_t i = 0; i < machine.agents.size(); ++i) {
    Agent& agent = machine.agents[i];
    for (Pool& pool : agent.pools) complete_pool(agent, pool, largest_system_allocation);

    // Until ROCm 7, whose interface is past version 1.7, only the first GPU shows its own
    // memory.
    const bool all_show = machine.system.get<uint16_t>(HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR) > 7;
    const bool gpu = agent.device() == HSA_DEVICE_TYPE_GPU;
    const bool other_device = agent.device() > HSA_DEVICE_TYPE_GPU;
    const bool shows_its_own = other_device || (gpu && (first_gpu || all_show));
    first_gpu = first_gpu && !gpu;
    if (!agent.regions.empty()) continue;
    for (uint32_t pool = 0; shows_its_own && pool < agent.pools.size(); ++pool) {
      agent.regions.push_back({i, pool});
    }
    if (!other_device) agent.regions.insert(agent.regions.end(), shared.begin(), shared.end());
  }
}

}  // namespace hsarr::machine
