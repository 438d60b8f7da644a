#include "core/machine/json.h"

#include <fmt/format.h>
#include <hsarr/api/value.h>

#include "core/machine/numbers.h"

namespace hsarr::machine {
namespace {

bool is_feature(const api::AttributeInfo& attribute) {
  return attribute.domain == api::Domain::agent && attribute.number == HSA_AGENT_INFO_FEATURE;
}

}  // namespace

bool is_bit_set(const api::AttributeInfo& attribute) {
  return attribute.type == api::Type::byte || is_feature(attribute) ||
         attribute.name.ends_with("_GLOBAL_FLAGS");
}

std::string bit_name(const api::AttributeInfo& attribute, size_t bit) {
  constexpr std::string_view kGrains[] = {"FINE_GRAINED", "COARSE_GRAINED",
                                          "EXTENDED_SCOPE_FINE_GRAINED"};
  if (attribute.domain == api::Domain::pool && bit <= std::size(kGrains)) {
    return fmt::format("HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_{}",
                       bit ? kGrains[bit - 1] : "KERNARG_INIT");
  }
  if (attribute.domain == api::Domain::region && bit <= std::size(kGrains)) {
    return fmt::format("HSA_REGION_GLOBAL_FLAG_{}", bit ? kGrains[bit - 1] : "KERNARG");
  }
  if (is_feature(attribute) && bit < 2) {
    return fmt::format("HSA_AGENT_FEATURE_{}_DISPATCH", bit ? "AGENT" : "KERNEL");
  }
  if (attribute.name.ends_with("_MEMORY_PROPERTIES") && bit == 1) {
    return "HSA_AMD_MEMORY_PROPERTY_AGENT_IS_APU";
  }
  if (attribute.name.ends_with("_INFO_EXTENSIONS")) {
    std::string name = api::enum_name(api::Type::extension, bit);
    if (!name.starts_with("0x")) return name;
  }
  return fmt::format("bit {}", bit);
}

std::vector<std::string> object_names(const Machine& machine, api::Type type) {
  const bool agents = type == api::Type::agent;
  std::vector<std::string> names(agents ? machine.agents.size() : machine.isas.size());
  for (size_t i = 0; i < names.size(); ++i) {
    names[i] = agents ? agent_name(machine, i) : fmt::format("isa{}", i);
  }
  return names;
}

}  // namespace hsarr::machine
