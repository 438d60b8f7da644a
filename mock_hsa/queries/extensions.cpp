// Which extensions there are, their function tables, and what ROCr does where one is absent.
#include <dlfcn.h>
#include <hsa/hsa_ven_amd_aqlprofile.h>

#include "mock_hsa/queries/topology.h"
#include "mock_hsa/runtime/simulated.h"
#include "mock_hsa/runtime/table.h"

namespace hsarr::mock {
namespace {

using api::Function;

constexpr uint16_t kPcSampling = 0x203;  // older headers lack it

bool has_pc_sampling() { return api::has(release(), Function::hsa_ven_amd_pcs_create); }

void require_known(uint16_t extension, const bool* result) {
  const uint16_t last = has_pc_sampling() ? kPcSampling : uint16_t{HSA_EXTENSION_AMD_AQLPROFILE};
  require(extension <= HSA_EXTENSION_STD_LAST ||
              (extension >= HSA_AMD_FIRST_EXTENSION && extension <= last),
          "there is no such extension");
  require(result, "the pointer for the result is null");
}

// Enters at the top of the table, as the exported function does.
template <Function F, class = OwnSignature<F>>
struct Exported;
template <Function F, class... Args>
struct Exported<F, hsa_status_t(Args...)> {
  static hsa_status_t call(Args... args) {
    return reinterpret_cast<OwnSignature<F>*>(*api::find_slot(live_table(), F))(args...);
  }
};

using Functions = std::vector<void*>;

template <Function... Listed>
Functions exported() {
  Functions functions;
  const auto add = [&](Function function, auto* entry) {
    if (api::has(release(), function)) functions.push_back(reinterpret_cast<void*>(entry));
  };
  (add(Listed, &Exported<Listed>::call), ...);
  return functions;
}

// In the order of hsa_ext_images_1_pfn_t, which is not that of the image table.
Functions image_functions() {
  using enum Function;
  return exported<hsa_ext_image_get_capability, hsa_ext_image_data_get_info, hsa_ext_image_create,
                  hsa_ext_image_destroy, hsa_ext_image_copy, hsa_ext_image_import,
                  hsa_ext_image_export, hsa_ext_image_clear, hsa_ext_sampler_create,
                  hsa_ext_sampler_destroy, hsa_ext_image_get_capability_with_layout,
                  hsa_ext_image_data_get_info_with_layout, hsa_ext_image_create_with_layout,
                  hsa_ext_sampler_create_v2>();
}

Functions bottom_functions(api::Table table) {
  Functions functions;
  for (const Function function : api::served_functions()) {
    const std::optional<size_t> slot = api::slot_of(release(), function);
    if (!slot || api::info(function).table != table) continue;
    functions.resize(std::max(functions.size(), *slot + 1));
    functions[*slot] = kBottomEntries[function];
  }
  return functions;
}

std::vector<std::string> aqlprofile_names() {
  std::vector<std::string> names{"version_major", "version_minor", "error_string", "validate_event",
                                 "start",         "stop",          "read",         "legacy_get_pm4",
                                 "get_info",      "iterate_data"};
  if (has(Quirk::offers_aqlprofiles_event_functions)) {
    names.insert(names.end(), {"iterate_event_ids", "iterate_event_coord", "att_marker"});
  }
  return names;
}

// Empty if the library is missing, or of another version.
Functions aqlprofile_functions() {
  void* library = dlopen(kAqlProfileLib, RTLD_LAZY);
  if (!library) return {};
  Functions functions;
  for (const std::string& name : aqlprofile_names()) {
    functions.push_back(dlsym(library, ("hsa_ven_amd_aqlprofile_" + name).c_str()));
  }
  const auto version = reinterpret_cast<uint32_t (*)()>(functions.front());
  return version && version() == HSA_AQLPROFILE_VERSION_MAJOR ? functions : Functions();
}

// Of version 1.`minor`; 0 if there is no such version.
size_t table_length(uint16_t extension, uint16_t minor) {
  constexpr size_t kLoader[] = {
      sizeof(hsa_ven_amd_loader_1_00_pfn_t), sizeof(hsa_ven_amd_loader_1_01_pfn_t),
      sizeof(hsa_ven_amd_loader_1_02_pfn_t), sizeof(hsa_ven_amd_loader_1_03_pfn_t)};
  if (extension == HSA_EXTENSION_AMD_LOADER) return minor < std::size(kLoader) ? kLoader[minor] : 0;
  if (minor != 0) return 0;
  switch (extension) {
    case HSA_EXTENSION_IMAGES:
      return sizeof(hsa_ext_images_1_00_pfn_t);
    case HSA_EXTENSION_FINALIZER:
      return sizeof(hsa_ext_finalizer_1_00_pfn_t);
    case HSA_EXTENSION_AMD_AQLPROFILE:
      return aqlprofile_names().size() * sizeof(void*);
    case kPcSampling:
      return bottom_functions(api::Table::pc_sampling).size() * sizeof(void*);
    default:
      return 0;
  }
}

}  // namespace

hsa_status_t simulated::hsa_extension_get_name(uint16_t extension, const char** name) {
  require_open();
  require(name, "the pointer for the name is null");
#define NAMED(extension) std::pair<uint16_t, const char*>(extension, #extension)
  for (const auto& [number, text] :
       {NAMED(HSA_EXTENSION_FINALIZER), NAMED(HSA_EXTENSION_IMAGES),
        NAMED(HSA_EXTENSION_PERFORMANCE_COUNTERS), NAMED(HSA_EXTENSION_PROFILING_EVENTS),
        NAMED(HSA_EXTENSION_AMD_PROFILER), NAMED(HSA_EXTENSION_AMD_LOADER),
        NAMED(HSA_EXTENSION_AMD_AQLPROFILE)}) {
    *name = text;
    if (number == extension) return HSA_STATUS_SUCCESS;
  }
#undef NAMED
  *name = "HSA_EXTENSION_INVALID";
  refuse(HSA_STATUS_ERROR_INVALID_ARGUMENT, "there is no such extension");
}

hsa_status_t simulated::hsa_system_extension_supported(uint16_t extension, uint16_t major,
                                                       uint16_t minor, bool* result) {
  require_open();
  require_known(extension, result);
  *result = major <= 1 && minor == 0 && extension != HSA_EXTENSION_PERFORMANCE_COUNTERS &&
            extension != HSA_EXTENSION_PROFILING_EVENTS;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_system_major_extension_supported(uint16_t extension, uint16_t major,
                                                             uint16_t* minor, bool* result) {
  require_open();
  require(minor && result, "a pointer for the answer is null");
  *result = major == 1 && extension != kPcSampling && table_length(extension, 0) != 0;
  if (*result) *minor = 0;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_agent_extension_supported(uint16_t extension, hsa_agent_t agent,
                                                      uint16_t major, uint16_t minor,
                                                      bool* result) {
  uint16_t newest = 0;
  const hsa_status_t status =
      simulated::hsa_agent_major_extension_supported(extension, agent, major, &newest, result);
  *result = *result && minor <= newest;
  return status;
}

hsa_status_t simulated::hsa_agent_major_extension_supported(uint16_t extension, hsa_agent_t agent,
                                                            uint16_t major, uint16_t* minor,
                                                            bool* result) {
  const Locked runtime;
  require_known(extension, result);
  *result = false;
  if (runtime->objects.get<Agent>(agent).is_gpu() && major <= 1) {
    require(minor, "the pointer for the minor version is null");
    *minor = 0;
    *result = true;
  }
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_system_get_extension_table(uint16_t extension, uint16_t major,
                                                       uint16_t minor, void* table) {
  return simulated::hsa_system_get_major_extension_table(
      extension, major, major == 1 ? table_length(extension, minor) : 0, table);
}

hsa_status_t simulated::hsa_system_get_major_extension_table(uint16_t extension, uint16_t major,
                                                             size_t length, void* table) {
  require_open();
  require(table, "the table is null");
  require(length != 0, "the table has no length, or no such version exists");
  const auto give = [&](const Functions& functions) {
    std::memcpy(table, functions.data(), std::min(length, functions.size() * sizeof(void*)));
    return HSA_STATUS_SUCCESS;
  };
  if (extension == HSA_EXTENSION_AMD_LOADER && major == 1) {
    return give(bottom_functions(api::Table::loader));
  }
  // For these ROCr compares with the version of its own table, not the extension's.
  if (extension == HSA_EXTENSION_IMAGES && major == api::info(release()).table_major) {
    return give(image_functions());
  }
  if (extension == HSA_EXTENSION_FINALIZER && major == 0) {
    return give(bottom_functions(api::Table::finalizer));
  }
  if (extension == HSA_EXTENSION_AMD_AQLPROFILE && major == hsa_ven_amd_aqlprofile_VERSION_MAJOR) {
    if (const Functions functions = aqlprofile_functions(); !functions.empty())
      return give(functions);
  }
  // ROCr fills this one in, and fails all the same.
  if (extension == kPcSampling && major == 1 && has_pc_sampling()) {
    give(bottom_functions(api::Table::pc_sampling));
  }
  return HSA_STATUS_ERROR;
}

// ROCr ships no finalizer, and answers for it as if it had not been initialised.

hsa_status_t simulated::hsa_ext_program_create(hsa_machine_model_t, hsa_profile_t,
                                               hsa_default_float_rounding_mode_t, const char*,
                                               hsa_ext_program_t*) {
  return HSA_STATUS_ERROR_NOT_INITIALIZED;
}

hsa_status_t simulated::hsa_ext_program_destroy(hsa_ext_program_t) {
  return HSA_STATUS_ERROR_NOT_INITIALIZED;
}

hsa_status_t simulated::hsa_ext_program_add_module(hsa_ext_program_t, hsa_ext_module_t) {
  return HSA_STATUS_ERROR_NOT_INITIALIZED;
}

hsa_status_t simulated::hsa_ext_program_iterate_modules(
    hsa_ext_program_t, hsa_status_t (*)(hsa_ext_program_t, hsa_ext_module_t, void*), void*) {
  return HSA_STATUS_ERROR_NOT_INITIALIZED;
}

hsa_status_t simulated::hsa_ext_program_get_info(hsa_ext_program_t, hsa_ext_program_info_t, void*) {
  return HSA_STATUS_ERROR_NOT_INITIALIZED;
}

hsa_status_t simulated::hsa_ext_program_finalize(hsa_ext_program_t, hsa_isa_t, int32_t,
                                                 hsa_ext_control_directives_t, const char*,
                                                 hsa_code_object_type_t, hsa_code_object_t*) {
  return HSA_STATUS_ERROR_NOT_INITIALIZED;
}

namespace {

// As with a driver that has no streaming performance monitor.
hsa_status_t without_monitor(hsa_agent_t agent) {
  get_gpu(*Locked(), agent);
  return HSA_STATUS_ERROR;
}

}  // namespace

hsa_status_t simulated::hsa_amd_spm_acquire(hsa_agent_t agent) { return without_monitor(agent); }

hsa_status_t simulated::hsa_amd_spm_release(hsa_agent_t agent) { return without_monitor(agent); }

hsa_status_t simulated::hsa_amd_spm_set_dest_buffer(hsa_agent_t agent, size_t, uint32_t*, uint32_t*,
                                                    void*, bool*) {
  return without_monitor(agent);
}

// As with firmware that cannot reclaim scratch memory asynchronously.
hsa_status_t simulated::hsa_amd_agent_set_async_scratch_limit(hsa_agent_t agent, size_t) {
  get_gpu(*Locked(), agent);
  return HSA_STATUS_ERROR_INVALID_ARGUMENT;
}

// The simulator has nothing to prepare.
hsa_status_t simulated::hsa_amd_agent_preload(hsa_agent_t agent, uint64_t) {
  get_gpu(*Locked(), agent);
  return HSA_STATUS_SUCCESS;
}

// The simulator has nothing to write to ROCr's debugging log.
hsa_status_t simulated::hsa_amd_enable_logging(uint8_t* flags, void*) {
  require(flags, "the flags are null");
  return HSA_STATUS_SUCCESS;
}

}  // namespace hsarr::mock
