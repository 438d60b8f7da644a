// Executables, and the loader extension's view of them.
#include "mock_hsa/code/loader.h"
#include "mock_hsa/runtime/simulated.h"

namespace hsarr::mock {
namespace {

hsa_status_t define_variable(hsa_executable_t handle, hsa_agent_t agent, const char* name,
                             void* address, hsa_variable_segment_t segment) {
  const Locked runtime;
  require(name, "the name is null");
  auto& executable = runtime->objects.get<Executable>(handle);
  executable.require_unfrozen();
  const auto allocation =
      agent.handle != 0 ? HSA_VARIABLE_ALLOCATION_AGENT : HSA_VARIABLE_ALLOCATION_PROGRAM;
  executable.define(*runtime, agent,
                    {.symbol = {.name = name}, .allocation = allocation, .segment = segment},
                    address_of(address));
  return HSA_STATUS_SUCCESS;
}

#define LOADED(name) HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_##name

bool answer_for(const LoadedCode& code, uint32_t attribute, void* value) {
  switch (attribute) {
    case LOADED(EXECUTABLE):
      return put(value, code.executable);
    case LOADED(KIND):
      return put(value, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_KIND_AGENT);
    case LOADED(AGENT):
      return put(value, code.agent);
    case LOADED(CODE_OBJECT_STORAGE_TYPE):
      return put(value, HSA_VEN_AMD_LOADER_CODE_OBJECT_STORAGE_TYPE_MEMORY);
    case LOADED(CODE_OBJECT_STORAGE_MEMORY_BASE):
      return put(value, address_of(code.source.bytes.data()));
    case LOADED(CODE_OBJECT_STORAGE_MEMORY_SIZE):
      return put(value, code.source.bytes.size());
    case LOADED(LOAD_DELTA):
    case LOADED(LOAD_BASE):
      return put(value, code.base);
    case LOADED(LOAD_SIZE):
      return put(value, code.contents.image_size);
    case LOADED(URI_LENGTH):
      return put<uint32_t>(value, code.source.uri.size());
    case LOADED(URI):
      return put_text(value, code.source.uri);
    default:
      return false;
  }
}

}  // namespace

hsa_status_t simulated::hsa_executable_create_alt(hsa_profile_t profile,
                                                  hsa_default_float_rounding_mode_t rounding,
                                                  const char*, hsa_executable_t* handle) {
  const Locked runtime;
  require(api::to_word(profile) <= HSA_PROFILE_FULL, "there is no such profile");
  require(api::to_word(rounding) <= HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR,
          "there is no such rounding mode");
  require(handle, "the pointer for the executable is null");
  auto& executable = runtime->objects.add(std::make_unique<Executable>());
  executable.profile = profile;
  executable.rounding = rounding;
  *handle = executable.as<hsa_executable_t>();
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_executable_create(hsa_profile_t profile, hsa_executable_state_t state,
                                              const char* options, hsa_executable_t* handle) {
  require_open();
  require(api::to_word(state) <= HSA_EXECUTABLE_STATE_FROZEN, "there is no such state");
  simulated::hsa_executable_create_alt(profile, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, options,
                                       handle);
  Locked()->objects.get<Executable>(*handle).state = state;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_executable_destroy(hsa_executable_t handle) {
  const Locked runtime;
  runtime->part<Loader>().destroy(runtime->objects.get<Executable>(handle));
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_executable_load_agent_code_object(hsa_executable_t handle,
                                                              hsa_agent_t agent,
                                                              hsa_code_object_reader_t reader,
                                                              const char*,
                                                              hsa_loaded_code_object_t* result) {
  const Locked runtime;
  auto& executable = runtime->objects.get<Executable>(handle);
  return runtime->part<Loader>().load(executable, agent,
                                      runtime->objects.get<Reader>(reader).source, result);
}

hsa_status_t simulated::hsa_executable_load_program_code_object(hsa_executable_t handle,
                                                                hsa_code_object_reader_t reader,
                                                                const char* options,
                                                                hsa_loaded_code_object_t* result) {
  return simulated::hsa_executable_load_agent_code_object(handle, {}, reader, options, result);
}

hsa_status_t simulated::hsa_executable_freeze(hsa_executable_t handle, const char*) {
  const Locked runtime;
  runtime->part<Loader>().freeze(runtime->objects.get<Executable>(handle));
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_executable_get_info(hsa_executable_t handle,
                                                hsa_executable_info_t attribute, void* value) {
  const Locked runtime;
  require(value, "the buffer for the value is null");
  const auto& executable = runtime->objects.get<Executable>(handle);
  const api::Word asked = api::to_word(attribute);
  require((asked == HSA_EXECUTABLE_INFO_PROFILE && put(value, executable.profile)) ||
              (asked == HSA_EXECUTABLE_INFO_STATE && put(value, executable.state)) ||
              (asked == HSA_EXECUTABLE_INFO_DEFAULT_FLOAT_ROUNDING_MODE &&
               put(value, executable.rounding)),
          "there is no such attribute");
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_executable_global_variable_define(hsa_executable_t handle,
                                                              const char* name, void* address) {
  return define_variable(handle, {}, name, address, HSA_VARIABLE_SEGMENT_GLOBAL);
}

hsa_status_t simulated::hsa_executable_agent_global_variable_define(hsa_executable_t handle,
                                                                    hsa_agent_t agent,
                                                                    const char* name,
                                                                    void* address) {
  return define_variable(handle, agent, name, address, HSA_VARIABLE_SEGMENT_GLOBAL);
}

hsa_status_t simulated::hsa_executable_readonly_variable_define(hsa_executable_t handle,
                                                                hsa_agent_t agent, const char* name,
                                                                void* address) {
  return define_variable(handle, agent, name, address, HSA_VARIABLE_SEGMENT_READONLY);
}

// Whatever has loaded is valid.
hsa_status_t simulated::hsa_executable_validate(hsa_executable_t handle, uint32_t* result) {
  const Locked runtime;
  require(result, "the pointer for the result is null");
  runtime->objects.get<Executable>(handle);
  *result = 0;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_executable_validate_alt(hsa_executable_t handle, const char*,
                                                    uint32_t* result) {
  return simulated::hsa_executable_validate(handle, result);
}

hsa_status_t simulated::hsa_ven_amd_loader_iterate_executables(
    hsa_status_t (*callback)(hsa_executable_t, void*), void* data) {
  Locked runtime;
  require(callback, "the callback is null");
  return iterate(runtime, handles_of<hsa_executable_t>(runtime->objects.all<Executable>()),
                 [&](hsa_executable_t executable) { return callback(executable, data); });
}

hsa_status_t simulated::hsa_ven_amd_loader_executable_iterate_loaded_code_objects(
    hsa_executable_t handle,
    hsa_status_t (*callback)(hsa_executable_t, hsa_loaded_code_object_t, void*), void* data) {
  Locked runtime;
  require(callback, "the callback is null");
  const auto& loaded = runtime->objects.get<Executable>(handle).loaded;
  return iterate(runtime, handles_of<hsa_loaded_code_object_t>(loaded),
                 [&](hsa_loaded_code_object_t code) { return callback(handle, code, data); });
}

hsa_status_t simulated::hsa_ven_amd_loader_loaded_code_object_get_info(
    hsa_loaded_code_object_t handle, hsa_ven_amd_loader_loaded_code_object_info_t attribute,
    void* value) {
  const Locked runtime;
  require(value, "the buffer for the value is null");
  const auto& code = runtime->objects.get<LoadedCode>(handle);
  return status_of_query(answer_for(code, api::to_word(attribute), value));
}

// Tools ask these two about any address, so not finding one is no misuse.

hsa_status_t simulated::hsa_ven_amd_loader_query_host_address(const void* address,
                                                              const void** host_address) {
  const Locked runtime;
  require(address && host_address, "a pointer is null");
  const LoadedCode* code = runtime->part<Loader>().code_at(address_of(address));
  if (code) *host_address = address;
  return status_of_query(code);
}

hsa_status_t simulated::hsa_ven_amd_loader_query_executable(const void* address,
                                                            hsa_executable_t* executable) {
  const Locked runtime;
  require(address && executable, "a pointer is null");
  const LoadedCode* code = runtime->part<Loader>().code_at(address_of(address));
  if (code) *executable = code->executable;
  return status_of_query(code);
}

hsa_status_t simulated::hsa_ven_amd_loader_query_segment_descriptors(
    hsa_ven_amd_loader_segment_descriptor_t* descriptors, size_t* count) {
  const Locked runtime;
  require(count && (*count == 0) == (descriptors == nullptr),
          "the descriptors and their count disagree");
  const std::vector<LoadedCode*> all = runtime->objects.all<LoadedCode>();
  if (!descriptors) {
    *count = all.size();
    return HSA_STATUS_SUCCESS;
  }
  if (*count != all.size()) return HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS;
  for (const LoadedCode* code : all) {
    *descriptors++ = {code->agent,
                      code->executable,
                      HSA_VEN_AMD_LOADER_CODE_OBJECT_STORAGE_TYPE_MEMORY,
                      code->source.bytes.data(),
                      code->source.bytes.size(),
                      code->contents.segments.front().file_offset,
                      pointer_to(code->base),
                      code->contents.image_size};
  }
  return HSA_STATUS_SUCCESS;
}

}  // namespace hsarr::mock
