#include <cstdlib>
#include <optional>
#include <utility>

#include "core/base/text.h"
#include "core/machine/load.h"
#include "core/machine/numbers.h"

namespace hsarr::machine {
namespace {

constexpr uint32_t kHidden = UINT32_MAX;

// A token is a GPU's number, in any of C's bases, or the start of exactly one GPU's UUID.
std::optional<uint32_t> select(const Machine& machine, const std::vector<uint32_t>& gpus,
                               const std::string& token) {
  if (token.empty()) return std::nullopt;
  if (token[0] != 'g') {
    char* end = nullptr;
    const long number = std::strtol(token.c_str(), &end, 0);
    if (*end != '\0' || number < 0 || number >= std::ssize(gpus)) return std::nullopt;
    return gpus[number];
  }
  if (token.size() <= std::string_view("gpu-").size()) return std::nullopt;
  std::optional<uint32_t> found;
  for (const uint32_t gpu : gpus) {
    const std::string uuid =
        lower_case(machine.agents[gpu].attributes.text(HSA_AMD_AGENT_INFO_UUID));
    if (uuid == "gpu-xx" || !uuid.starts_with(token)) continue;
    if (found) return std::nullopt;
    found = gpu;
  }
  return found;
}

// The visible agents' old indices, in their new order.
std::vector<uint32_t> visible_agents(const Machine& machine, std::string_view list) {
  std::vector<uint32_t> gpus;
  std::vector<uint32_t> order;
  for (uint32_t i = 0; i < machine.agents.size(); ++i) {
    (machine.agents[i].device() == HSA_DEVICE_TYPE_GPU ? gpus : order).push_back(i);
  }
  std::vector<uint32_t> chosen;
  while (!list.empty()) {
    const auto gpu = select(machine, gpus, lower_case(trimmed(take_until(list, ','))));
    if (!gpu || std::find(chosen.begin(), chosen.end(), *gpu) != chosen.end()) break;
    chosen.push_back(*gpu);
  }
  if (!chosen.empty()) order.insert(order.begin() + gpus[0], chosen.begin(), chosen.end());
  return order;
}

}  // namespace

Machine visible_part(const Machine& machine, std::string_view rocr_visible_devices) {
  const std::vector<uint32_t> order = visible_agents(machine, rocr_visible_devices);
  std::vector<uint32_t> new_index(machine.agents.size(), kHidden);
  for (uint32_t i = 0; i < order.size(); ++i) new_index[order[i]] = i;

  Machine part{machine.name, machine.driver_version, machine.system, {}, machine.isas};
  bool first_gpu = true;
  for (const uint32_t old : order) {
    const Agent& whole = machine.agents[old];
    Agent& agent = part.agents.emplace_back(whole);

    const auto cpu = whole.attributes.get<uint64_t>(HSA_AMD_AGENT_INFO_NEAREST_CPU);
    if (!whole.attributes.text(HSA_AMD_AGENT_INFO_NEAREST_CPU).empty() && cpu < new_index.size()) {
      agent.attributes.answers[HSA_AMD_AGENT_INFO_NEAREST_CPU].value =
          api::bytes_of<uint64_t>(new_index[cpu] == kHidden ? kNoObject : new_index[cpu]);
    }

    for (Pool& pool : agent.pools) {
      std::vector<Attributes> access = std::move(pool.access);
      access.resize(machine.agents.size());
      pool.access.clear();
      for (const uint32_t user : order) pool.access.push_back(std::move(access[user]));
    }

    // Only the first visible GPU has its own pools among its regions.
    agent.regions.clear();
    if (whole.device() == HSA_DEVICE_TYPE_GPU && std::exchange(first_gpu, false)) {
      for (uint32_t pool = 0; pool < whole.pools.size(); ++pool) {
        agent.regions.push_back({new_index[old], pool});
      }
    }
    for (const PoolIndex& region : whole.regions) {
      if (machine.agents[region.agent].device() == HSA_DEVICE_TYPE_GPU) continue;
      agent.regions.push_back({new_index[region.agent], region.pool});
    }
  }
  return part;
}

}  // namespace hsarr::machine
