// aqlprofile's older questions about counters, which name an agent of the runtime's. They are put
// again in the newer form.
#include <dlfcn.h>
#include <hsa/hsa_ext_amd.h>
#include <hsarr/api/process.h>

#include <map>
#include <mutex>
#include <optional>

#include "mock_hsa/system/aqlprofile.h"

namespace hsarr::aqlprofile {
namespace {

// Declared here, since the first releases' header lacks some of these functions.
struct OlderEvent {
  uint32_t block;
  uint32_t instance;
  uint32_t number;

  Event newer() const { return {instance, number, 0, block}; }
};

struct OlderProfile {
  hsa_agent_t agent;
  uint32_t type;
  const OlderEvent* events;
  uint32_t event_count;
};

std::optional<uint64_t> registered(hsa_agent_t agent) {
  void* const runtime = dlopen("libhsa-runtime64.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (!runtime) return std::nullopt;
  const auto ask = reinterpret_cast<hsa_status_t (*)(hsa_agent_t, uint32_t, void*)>(
      dlsym(runtime, "hsa_agent_get_info"));
  dlclose(runtime);
  constexpr uint32_t kDies = 0xa111;  // HSA_AMD_AGENT_INFO_NUM_XCC
  char processor[64] = {};
  AgentInfo info{processor, 1};
  ask(agent, kDies, &info.dies);  // which older runtimes do not know
  if (ask(agent, HSA_AGENT_INFO_NAME, processor) != HSA_STATUS_SUCCESS ||
      ask(agent, HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES, &info.engines) != HSA_STATUS_SUCCESS ||
      ask(agent, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT, &info.units) != HSA_STATUS_SUCCESS ||
      ask(agent, HSA_AMD_AGENT_INFO_NUM_SHADER_ARRAYS_PER_SE, &info.arrays) != HSA_STATUS_SUCCESS) {
    return std::nullopt;
  }

  // By shape, since a handle may mean another GPU after the next hsa_init.
  struct Known {
    std::mutex mutex;
    std::map<std::tuple<std::string, uint32_t, uint32_t, uint32_t, uint32_t>, uint64_t> handles;
  };
  Known& known = immortal<Known>();
  const std::lock_guard lock(known.mutex);
  const auto [entry, is_new] =
      known.handles.try_emplace({processor, info.dies, info.engines, info.units, info.arrays});
  if (is_new && aqlprofile_register_agent(&entry->second, &info) != HSA_STATUS_SUCCESS) {
    known.handles.erase(entry);
    return std::nullopt;
  }
  return entry->second;
}

}  // namespace

HSARR_EXPORT hsa_status_t hsa_ven_amd_aqlprofile_get_info(const OlderProfile* profile,
                                                          uint32_t attribute, void* value) {
  if (!profile || (attribute != kBlockCounters && attribute != kBlockId)) return HSA_STATUS_ERROR;
  const std::optional<uint64_t> agent = registered(profile->agent);
  if (!agent) return HSA_STATUS_ERROR_INVALID_AGENT;
  const bool has_event = attribute == kBlockCounters && profile->event_count != 0;
  const Event event = has_event ? profile->events->newer() : Event{};
  const Profile newer{*agent, &event, has_event ? 1U : 0U};
  return aqlprofile_get_pmc_info(&newer, attribute, value);
}

HSARR_EXPORT hsa_status_t hsa_ven_amd_aqlprofile_validate_event(hsa_agent_t gpu,
                                                                const OlderEvent* event,
                                                                bool* is_valid) {
  const std::optional<uint64_t> agent = registered(gpu);
  if (!agent || !event) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  const Event newer = event->newer();
  return aqlprofile_validate_pmc_event(*agent, &newer, is_valid);
}

HSARR_EXPORT hsa_status_t hsa_ven_amd_aqlprofile_iterate_event_coord(
    hsa_agent_t gpu, OlderEvent event, uint32_t sample, CoordinateVisitor visit, void* data) {
  const std::optional<uint64_t> agent = registered(gpu);
  return agent ? aqlprofile_iterate_event_coord(*agent, event.newer(), sample, visit, data)
               : HSA_STATUS_ERROR_INVALID_AGENT;
}

}  // namespace hsarr::aqlprofile
