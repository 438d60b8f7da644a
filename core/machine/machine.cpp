#include "core/machine/machine.h"

#include <fmt/format.h>

#include <algorithm>

namespace hsarr::machine {

const Answer* Attributes::find(uint32_t attribute) const {
  const auto found = answers.find(attribute);
  return found == answers.end() ? nullptr : &found->second;
}

std::string_view Attributes::text(uint32_t attribute) const {
  const Answer* answer = find(attribute);
  return answer && answer->status == HSA_STATUS_SUCCESS ? answer->value : std::string_view();
}

void Attributes::set_text(uint32_t attribute, std::string_view value) {
  answers[attribute] = {HSA_STATUS_SUCCESS, std::string(value)};
}

std::string agent_name(hsa_device_type_t device, size_t number_among_its_kind) {
  constexpr std::string_view kKinds[] = {"cpu", "gpu", "dsp", "aie"};
  const auto kind = static_cast<size_t>(device);
  return fmt::format("{}{}", kind < std::size(kKinds) ? kKinds[kind] : "agent",
                     number_among_its_kind);
}

std::string agent_name(const Machine& machine, size_t agent) {
  const hsa_device_type_t device = machine.agents.at(agent).device();
  const std::span earlier(machine.agents.data(), agent);
  return agent_name(device, std::count_if(earlier.begin(), earlier.end(), [&](const Agent& other) {
                      return other.device() == device;
                    }));
}

}  // namespace hsarr::machine
