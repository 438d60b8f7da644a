#include "core/machine/check.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/machine/numbers.h"

namespace hsarr::machine {
namespace {

bool has_kernarg_pool(const Agent& agent) {
  return agent.device() == HSA_DEVICE_TYPE_CPU &&
         std::any_of(agent.pools.begin(), agent.pools.end(), [](const Pool& pool) {
           return pool.attributes.get<uint32_t>(HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS) & kKernarg;
         });
}

std::optional<Flaw> find_flaw(const Machine& machine, size_t index) {
  const Agent& agent = machine.agents[index];
  const auto number = [&](uint32_t attribute) { return agent.attributes.get<uint32_t>(attribute); };
  const auto flaw = [&](uint32_t attribute, const std::string& what) {
    return Flaw{index, attribute, agent_name(machine, index) + what};
  };

  const uint32_t node = number(HSA_AGENT_INFO_NODE);
  if (node >= kMaxNodes) {
    return flaw(HSA_AGENT_INFO_NODE,
                fmt::format(" is node {}, and the highest allowed is {}", node, kMaxNodes - 1));
  }
  // A CPU and a GPU can share a node: older APUs do.
  for (size_t other = 0; other < index && agent.device() <= HSA_DEVICE_TYPE_GPU; ++other) {
    if (machine.agents[other].device() == agent.device() &&
        machine.agents[other].attributes.get<uint32_t>(HSA_AGENT_INFO_NODE) == node) {
      return flaw(HSA_AGENT_INFO_NODE, fmt::format(" is node {}, but so is {}; give each its own",
                                                   node, agent_name(machine, other)));
    }
  }
  if (number(HSA_AGENT_INFO_QUEUE_MIN_SIZE) > number(HSA_AGENT_INFO_QUEUE_MAX_SIZE)) {
    return flaw(HSA_AGENT_INFO_QUEUE_MIN_SIZE, "'s smallest queue is larger than its largest");
  }
  if (agent.device() != HSA_DEVICE_TYPE_GPU) return std::nullopt;

  // Programs divide by these.
  constexpr std::pair<uint32_t, const char*> kCounts[] = {
      {HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT, "compute units"},
      {HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU, "SIMDs in a compute unit"},
      {HSA_AGENT_INFO_WAVEFRONT_SIZE, "lanes in a wavefront"}};
  for (const auto& [attribute, what] : kCounts) {
    if (!agent.attributes.text(attribute).empty() && number(attribute) == 0) {
      return flaw(attribute, fmt::format(" is a GPU, but has no {}", what));
    }
  }
  const auto cpu = agent.attributes.get<uint64_t>(HSA_AMD_AGENT_INFO_NEAREST_CPU);
  if (cpu < machine.agents.size() && machine.agents[cpu].device() != HSA_DEVICE_TYPE_CPU &&
      !agent.attributes.text(HSA_AMD_AGENT_INFO_NEAREST_CPU).empty()) {
    return flaw(HSA_AMD_AGENT_INFO_NEAREST_CPU, "'s nearest CPU is not a CPU");
  }
  return std::nullopt;
}

}  // namespace

size_t longest_text(const api::AttributeInfo& attribute) {
  if (attribute.shape == api::Shape::padded_text) return kLongestName;
  return attribute.domain == api::Domain::agent ? std::size("GPU-0123456789abcdef") - 1 : 255;
}

std::optional<Flaw> find_flaw(const Machine& machine) {
  for (size_t agent = 0; agent < machine.agents.size(); ++agent) {
    if (std::optional<Flaw> flaw = find_flaw(machine, agent)) return flaw;
  }
  if (std::any_of(machine.agents.begin(), machine.agents.end(), has_kernarg_pool)) {
    return std::nullopt;
  }
  return Flaw{0, HSA_AGENT_INFO_DEVICE,
              "no CPU has a pool for kernel arguments, without which the runtime cannot start"};
}

}  // namespace hsarr::machine
