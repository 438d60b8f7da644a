// The links between agents, and who may therefore reach which pool.
#include <algorithm>
#include <optional>

#include "core/machine/complete.h"
#include "core/machine/models.h"

namespace hsarr::machine {
namespace {

using Link = hsa_amd_memory_pool_link_info_t;

// An agent's place among the others.
struct Place {
  hsa_device_type_t device;
  uint64_t cpu;            // the agent itself, or the CPU that a GPU hangs on
  uint64_t hive = 0;       // shared by what xGMI joins; 0 for none
  uint32_t bandwidth = 0;  // of its xGMI links
  bool intel = false;
};

bool is_fine_grained(const Pool& pool) {
  return (pool.attributes.get<uint32_t>(HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS) & kFineGrained) != 0;
}

std::vector<Place> places_of(const Machine& machine) {
  std::vector<Place> places;
  uint64_t hive_of_cpus = 0;
  for (const Agent& agent : machine.agents) {
    const Attributes& known = agent.attributes;
    Place place{agent.device(), places.size()};
    place.intel = known.text(HSA_AGENT_INFO_NAME).find("Intel") != std::string_view::npos;
    if (place.device == HSA_DEVICE_TYPE_GPU) {
      place.cpu = known.get<uint64_t>(HSA_AMD_AGENT_INFO_NEAREST_CPU);
      place.bandwidth = nearest_model(known).xgmi_mb_per_s;
      if (place.bandwidth != 0) {
        place.hive = UINT64_MAX - known.get<uint32_t>(HSA_AMD_AGENT_INFO_CHIP_ID);
        if (known.get<bool>(HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS)) hive_of_cpus = place.hive;
      } else if (std::any_of(agent.pools.begin(), agent.pools.end(), is_fine_grained)) {
        place.hive = places.size() + 1;  // only a GPU in a hive, if alone in it, shows such a pool
      }
    }
    places.push_back(place);
  }
  for (Place& place : places) {
    if (place.device == HSA_DEVICE_TYPE_CPU) place.hive = hive_of_cpus;
  }
  return places;
}

// Distances are the driver's weights, added along the path.
std::optional<Link> link_between(const Place& from, const Place& to, bool intel) {
  if (&from == &to || std::max(from.device, to.device) > HSA_DEVICE_TYPE_GPU) return std::nullopt;
  const uint32_t gpus = (from.device == HSA_DEVICE_TYPE_GPU) + (to.device == HSA_DEVICE_TYPE_GPU);
  const uint32_t between_cpus = from.cpu == to.cpu ? 0 : intel ? 21 : 32;
  std::optional<Link> link(std::in_place);
  std::memset(&*link, 0, sizeof(Link));  // its padding is compared too
  link->atomic_support_32bit = link->atomic_support_64bit = link->coherent_support = true;
  if (gpus == 0) {
    link->link_type = intel ? HSA_AMD_LINK_INFO_TYPE_QPI : HSA_AMD_LINK_INFO_TYPE_HYPERTRANSPORT;
    link->numa_distance = between_cpus;
  } else if (from.hive != 0 && from.hive == to.hive) {
    link->link_type = HSA_AMD_LINK_INFO_TYPE_XGMI;
    link->numa_distance = gpus == 2 ? 15 : 13 + between_cpus;
    link->min_bandwidth = link->max_bandwidth = std::max(from.bandwidth, to.bandwidth);
  } else {
    link->link_type = HSA_AMD_LINK_INFO_TYPE_PCIE;
    link->numa_distance = 20 * gpus + between_cpus;
    link->coherent_support = to.device == HSA_DEVICE_TYPE_CPU;
    if (link->numa_distance == 20) {
      link->min_bandwidth = 312;
      link->max_bandwidth = 64000;
    }
  }
  return link;
}

hsa_amd_memory_pool_access_t access_over_link(const Place& user, const Place& owner,
                                              const Pool& pool) {
  if (pool.attributes.get<uint32_t>(HSA_AMD_MEMORY_POOL_INFO_SEGMENT) != HSA_AMD_SEGMENT_GLOBAL) {
    return HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED;
  }
  if (owner.device == HSA_DEVICE_TYPE_CPU) {
    return user.device == HSA_DEVICE_TYPE_CPU ? HSA_AMD_MEMORY_POOL_ACCESS_ALLOWED_BY_DEFAULT
                                              : HSA_AMD_MEMORY_POOL_ACCESS_DISALLOWED_BY_DEFAULT;
  }
  return is_fine_grained(pool) && user.hive != owner.hive
             ? HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED
             : HSA_AMD_MEMORY_POOL_ACCESS_DISALLOWED_BY_DEFAULT;
}

}  // namespace

void complete_access(Machine& machine) {
  const std::vector<Place> places = places_of(machine);
  for (size_t owner = 0; owner < places.size(); ++owner) {
    for (Pool& pool : machine.agents[owner].pools) {
      pool.access.resize(places.size());
      for (size_t user = 0; user < places.size(); ++user) {
        const std::optional<Link> link = link_between(places[user], places[owner], places[0].intel);
        const Filler fill(pool.access[user], api::Domain::agent_pool);
        if (user == owner) {
          fill.number(HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS,
                      HSA_AMD_MEMORY_POOL_ACCESS_ALLOWED_BY_DEFAULT);
        } else if (link) {
          fill.number(HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS,
                      access_over_link(places[user], places[owner], pool));
        }
        if (link && pool.access[user].get<uint32_t>(HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS) !=
                        HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED) {
          fill.number(HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS, 1);
          fill.bytes(HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO, api::bytes_of(*link));
        }
        fill.zeros({HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS,
                    HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS,
                    HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO});
      }
    }
  }
}

}  // namespace hsarr::machine
