// Two ways on which ROCr goes past its tools, and so past the recorder.
//
// It offers its table to rocprofiler-register before it loads any tool, so a registered profiler
// would lie beneath the tap and see the recorder's own calls. And its exported functions for PC
// sampling do not jump through the table.
#include <dlfcn.h>
#include <hsarr/api/thunks.h>

#include <cstring>

#include "recorder/calls/tool_calls.h"
#include "recorder/entry_points.h"

namespace hsarr::recorder {
namespace {

// The library may have been opened with RTLD_LOCAL.
void* definition_in(const char* library_name, const char* name) {
  void* const library = dlopen(library_name, RTLD_LAZY | RTLD_NOLOAD);
  void* const found = dlsym(library ? library : RTLD_NEXT, name);
  if (library) dlclose(library);
  dlerror();
  return found;
}

api::Word call_exported(api::Function function, api::Word* args) {
  if (const std::optional<api::Word> result = record_exported_call(function, args)) return *result;
  void* const own = definition_in("libhsa-runtime64.so.1", api::info(function).name.data());
  return own ? api::invoke(function, own, args) : api::Word{HSA_STATUS_ERROR_NOT_INITIALIZED};
}

template <api::Function F, class... Args>
hsa_status_t exported(Args... args) {
  return api::Thunk<call_exported, F>::call(args...);
}

}  // namespace

using api::Function;

HSARR_EXPORT int rocprofiler_register_library_api_table(const char* name, uint32_t (*import)(),
                                                        uint32_t version, void** tables,
                                                        uint64_t table_count, void* identifier) {
  constexpr int kNoTools = 1;
  auto* const own = reinterpret_cast<decltype(&rocprofiler_register_library_api_table)>(
      definition_in("librocprofiler-register.so.0", __func__));
  if (name && std::strcmp(name, "hsa") == 0 && table_count != 0)
    hsarr_recorder_tap(static_cast<HsaApiTable*>(tables[0]));
  return own ? own(name, import, version, tables, table_count, identifier) : kNoTools;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
HSARR_EXPORT hsa_status_t hsa_ven_amd_pcs_iterate_configuration(
    hsa_agent_t agent, hsa_ven_amd_pcs_iterate_configuration_callback_t callback, void* data) {
  return exported<Function::hsa_ven_amd_pcs_iterate_configuration>(agent, callback, data);
}

HSARR_EXPORT hsa_status_t hsa_ven_amd_pcs_create(hsa_agent_t agent,
                                                 hsa_ven_amd_pcs_method_kind_t method,
                                                 hsa_ven_amd_pcs_units_t units, size_t interval,
                                                 size_t latency, size_t bytes,
                                                 hsa_ven_amd_pcs_data_ready_callback_t ready,
                                                 void* data, hsa_ven_amd_pcs_t* sampler) {
  return exported<Function::hsa_ven_amd_pcs_create>(agent, method, units, interval, latency, bytes,
                                                    ready, data, sampler);
}

HSARR_EXPORT hsa_status_t hsa_ven_amd_pcs_create_from_id(
    uint32_t id, hsa_agent_t agent, hsa_ven_amd_pcs_method_kind_t method,
    hsa_ven_amd_pcs_units_t units, size_t interval, size_t latency, size_t bytes,
    hsa_ven_amd_pcs_data_ready_callback_t ready, void* data, hsa_ven_amd_pcs_t* sampler) {
  return exported<Function::hsa_ven_amd_pcs_create_from_id>(id, agent, method, units, interval,
                                                            latency, bytes, ready, data, sampler);
}

HSARR_EXPORT hsa_status_t hsa_ven_amd_pcs_destroy(hsa_ven_amd_pcs_t sampler) {
  return exported<Function::hsa_ven_amd_pcs_destroy>(sampler);
}

HSARR_EXPORT hsa_status_t hsa_ven_amd_pcs_start(hsa_ven_amd_pcs_t sampler) {
  return exported<Function::hsa_ven_amd_pcs_start>(sampler);
}

HSARR_EXPORT hsa_status_t hsa_ven_amd_pcs_stop(hsa_ven_amd_pcs_t sampler) {
  return exported<Function::hsa_ven_amd_pcs_stop>(sampler);
}

HSARR_EXPORT hsa_status_t hsa_ven_amd_pcs_flush(hsa_ven_amd_pcs_t sampler) {
  return exported<Function::hsa_ven_amd_pcs_flush>(sampler);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace hsarr::recorder
