#include "core/machine/built_in.h"

#include "core/base/text.h"
#include "core/machine/complete.h"
#include "core/machine/load.h"
#include "core/machine/models.h"

namespace hsarr::machine {
namespace {

struct BuiltIn {
  std::string_view name;
  size_t cpus;
  const CpuModel* cpu;
  size_t gpus;
  const GpuModel* gpu;
  std::string_view driver_version;
};

constexpr BuiltIn kBuiltIns[] = {
    {"mi210", 1, &kEpyc7713, 1, &kMi210, "6.10.5"},
    {"mi250x", 1, &kEpyc7A53, 2, &kMi250x, "6.3.6"},  // one card is two agents
    {"mi300a", 1, &kMi300aCpu, 1, &kMi300a, "6.10.5"},
    {"8xmi300x", 2, &kXeon8480c, 8, &kMi300x, "6.14.10"},
    {"radeon", 1, &kRyzen7700x, 1, &kRx7800xt, ""},
    {"cpu", 1, &kEpyc7713, 0, nullptr, ""},
};

// Other spellings, which are compared without their punctuation and spaces.
constexpr std::pair<std::string_view, std::string_view> kAliases[] = {
    {"mi300x", "8xmi300x"}, {"mi300xx8", "8xmi300x"}, {"mi300x8", "8xmi300x"},
    {"rx7800xt", "radeon"}, {"cpuonly", "cpu"},
};

}  // namespace

std::vector<std::string_view> built_in_names() {
  std::vector<std::string_view> names;
  for (const BuiltIn& built_in : kBuiltIns) names.push_back(built_in.name);
  return names;
}

std::optional<Machine> built_in_machine(std::string_view name) {
  std::string wanted = lower_case(name);
  std::erase_if(wanted,
                [](char letter) { return letter == ' ' || letter == '-' || letter == '_'; });
  for (const auto& [alias, meaning] : kAliases) {
    if (wanted == alias) wanted = meaning;
  }
  for (const BuiltIn& built_in : kBuiltIns) {
    if (built_in.name != wanted) continue;
    Machine machine{wanted, std::string(built_in.driver_version)};
    for (size_t i = 0; i < built_in.cpus; ++i) {
      describe(machine.agents.emplace_back(), *built_in.cpu, Origin::given);
      add_pools(machine.agents.back(), built_in.cpu->memory_kib * kKiB, Origin::given);
    }
    for (size_t i = 0; i < built_in.gpus; ++i) {
      describe(machine.agents.emplace_back(), *built_in.gpu, Origin::given);
      add_pools(machine.agents.back(), built_in.gpu->memory_kib * kKiB, Origin::given);
    }
    complete(machine);
    return machine;
  }
  return std::nullopt;
}

}  // namespace hsarr::machine
