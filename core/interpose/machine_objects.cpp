#include "core/interpose/machine_objects.h"

#include <fmt/core.h>

#include <map>
#include <set>

#include "core/machine/machine.h"

namespace hsarr::interpose {

std::vector<MachineObject> list_machine_objects(const FunctionTable& runtime) {
  std::vector<MachineObject> objects;
  const auto add_parts = [&](const MachineObject& whole, Function iterate, api::Type type) {
    size_t number = 0;
    for (const Word handle : runtime.list(iterate, whole.handle)) {
      objects.push_back({type, handle,
                         fmt::format("{}.{}{}", whole.name, api::info(type).name, number++),
                         whole.handle});
    }
  };

  std::map<hsa_device_type_t, size_t> agents_of_kind;
  std::set<Word> isas;
  for (const Word handle : runtime.list(Function::hsa_iterate_agents, 0)) {
    hsa_device_type_t device{};
    runtime(Function::hsa_agent_get_info, handle, HSA_AGENT_INFO_DEVICE, &device);
    const MachineObject agent{api::Type::agent, handle,
                              machine::agent_name(device, agents_of_kind[device]++)};
    objects.push_back(agent);
    add_parts(agent, Function::hsa_agent_iterate_caches, api::Type::cache);
    add_parts(agent, Function::hsa_amd_agent_iterate_memory_pools, api::Type::pool);
    for (const Word isa_handle : runtime.list(Function::hsa_agent_iterate_isas, handle)) {
      if (!isas.insert(isa_handle).second) continue;
      const MachineObject isa{api::Type::isa, isa_handle, fmt::format("isa{}", isas.size() - 1)};
      objects.push_back(isa);
      add_parts(isa, Function::hsa_isa_iterate_wavefronts, api::Type::wavefront);
    }
  }
  return objects;
}

}  // namespace hsarr::interpose
