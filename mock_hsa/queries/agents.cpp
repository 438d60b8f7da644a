// The system, its agents and their caches.
#include <hsarr/api/process.h>
#include <hsarr/api/value.h>

#include <algorithm>
#include <cctype>

#include "core/machine/numbers.h"
#include "mock_hsa/queries/clock.h"
#include "mock_hsa/queries/image_limits.h"
#include "mock_hsa/queries/topology.h"
#include "mock_hsa/runtime/simulated.h"
#include "mock_hsa/runtime/table.h"

namespace hsarr::mock {
namespace {

// Each begins with the enumerator's name, as ROCr's do, and goes on to spell it as words.
struct StatusTexts {
  StatusTexts() {
    for (const api::Enumerator& status : api::info(api::Type::status).enumerators) {
      const std::string name = api::enum_name(api::Type::status, status.value);
      const size_t error = name.find("ERROR_");
      std::string words =
          name.substr(error != std::string::npos ? error + 6 : name.find("US_") + 3);
      for (char& letter : words) letter = letter == '_' ? ' ' : static_cast<char>(tolower(letter));
      texts[status.value].append(name).append(": ").append(words).append(".");
    }
  }
  std::map<api::Word, std::string> texts;
};

}  // namespace

hsa_status_t simulated::hsa_status_string(hsa_status_t status, const char** text) {
  require(text, "the pointer for the text is null");
  const auto& texts = immortal<StatusTexts>().texts;
  const auto found = texts.find(status);
  require(found != texts.end(), "there is no such status");
  *text = found->second.c_str();
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_system_get_info(hsa_system_info_t attribute, void* value) {
  const Locked runtime;
  if (attribute == HSA_SYSTEM_INFO_TIMESTAMP && value) {
    auto& clock = runtime->part<Clock>();
    *static_cast<uint64_t*>(value) = clock.to_ticks(clock.read());
    return HSA_STATUS_SUCCESS;
  }
  // A release that the user has named counts for more than the one that described the machine.
  if (api::to_word(attribute) == HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR && value &&
      releases.is_named) {
    *static_cast<uint16_t*>(value) = api::info(release()).interface_minor;
    return HSA_STATUS_SUCCESS;
  }
  return answer(*runtime, api::Domain::system, runtime->part<Topology>().machine().system,
                attribute, value);
}

hsa_status_t simulated::hsa_iterate_agents(hsa_status_t (*callback)(hsa_agent_t, void*),
                                           void* data) {
  Locked runtime;
  require(callback, "the callback is null");
  std::vector<hsa_agent_t> handles;
  for (const Agent* agent : runtime->part<Topology>().agents()) {
    handles.push_back(agent->as<hsa_agent_t>());
  }
  return iterate(runtime, handles, [&](hsa_agent_t agent) { return callback(agent, data); });
}

hsa_status_t simulated::hsa_agent_get_info(hsa_agent_t handle, hsa_agent_info_t attribute,
                                           void* value) {
  const Locked runtime;
  require(value, "the buffer for the value is null");
  const auto& agent = runtime->objects.get<Agent>(handle);
  const uint32_t number = attribute;
  const hsa_status_t status =
      answer(*runtime, api::Domain::agent, agent.description->attributes, number, value);
  if (status == HSA_STATUS_SUCCESS && number == HSA_AMD_AGENT_INFO_MEMORY_AVAIL) {
    auto& available = *static_cast<uint64_t*>(value);
    available -= std::min(available, agent.allocated_bytes);
  } else if (status == HSA_STATUS_SUCCESS && number == HSA_AMD_AGENT_INFO_CLOCK_COUNTERS &&
             agent.is_gpu()) {
    auto& clock = runtime->part<Clock>();
    std::fill_n(static_cast<uint64_t*>(value), 3, clock.to_ticks(clock.read()));
  } else if (status == HSA_STATUS_SUCCESS && number <= HSA_AGENT_INFO_VENDOR_NAME &&
             !agent.is_gpu()) {
    static_cast<char*>(value)[63] =
        '\0';  // ROCr fills 63 bytes of a GPU's names, and 64 of a CPU's
  }
  return status;
}

hsa_status_t image_max_dim(hsa_agent_t agent, hsa_agent_info_t attribute, void* value) {
  if (agent.handle == 0) return HSA_STATUS_ERROR_INVALID_AGENT;
  const uint32_t number = attribute;
  if (number < HSA_EXT_AGENT_INFO_IMAGE_1D_MAX_ELEMENTS ||
      number > HSA_EXT_AGENT_INFO_IMAGE_ARRAY_MAX_LAYERS) {
    return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  }
  return simulator_table().core_->hsa_agent_get_info_fn(agent, attribute, value);
}

hsa_status_t simulated::hsa_agent_get_exception_policies(hsa_agent_t agent, hsa_profile_t profile,
                                                         uint16_t* mask) {
  const Locked runtime;
  require(mask, "the pointer for the mask is null");
  require(api::to_word(profile) <= HSA_PROFILE_FULL, "there is no such profile");
  runtime->objects.get<Agent>(agent);
  *mask = 0;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_agent_iterate_caches(hsa_agent_t handle,
                                                 hsa_status_t (*callback)(hsa_cache_t, void*),
                                                 void* data) {
  Locked runtime;
  const auto& agent = runtime->objects.get<Agent>(handle);
  require(callback, "the callback is null");
  return iterate(runtime, agent.caches, [&](hsa_cache_t cache) { return callback(cache, data); });
}

hsa_status_t simulated::hsa_cache_get_info(hsa_cache_t cache, hsa_cache_info_t attribute,
                                           void* value) {
  const Locked runtime;
  return answer(*runtime, api::Domain::cache, *runtime->objects.get<Cache>(cache).attributes,
                attribute, value);
}

hsa_status_t simulated::hsa_amd_coherency_get_type(hsa_agent_t handle,
                                                   hsa_amd_coherency_type_t* type) {
  const Locked runtime;
  runtime->objects.get<Agent>(handle);
  require(type, "the pointer for the type is null");
  const Agent& gpu = get_gpu(*runtime, handle);
  const bool full = gpu.attribute<hsa_profile_t>(HSA_AGENT_INFO_PROFILE) == HSA_PROFILE_FULL;
  *type = gpu.coherency.value_or(full ? HSA_AMD_COHERENCY_TYPE_COHERENT
                                      : HSA_AMD_COHERENCY_TYPE_NONCOHERENT);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_coherency_set_type(hsa_agent_t handle,
                                                   hsa_amd_coherency_type_t type) {
  const Locked runtime;
  runtime->objects.get<Agent>(handle);
  require(api::to_word(type) <= HSA_AMD_COHERENCY_TYPE_NONCOHERENT, "there is no such type");
  get_gpu(*runtime, handle).coherency = type;
  return HSA_STATUS_SUCCESS;
}

}  // namespace hsarr::mock
