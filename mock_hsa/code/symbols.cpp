// The symbols of executables.
#include "mock_hsa/code/loader.h"
#include "mock_hsa/runtime/simulated.h"

namespace hsarr::mock {
namespace {

#define INFO(name) HSA_EXECUTABLE_SYMBOL_INFO_##name

// By number, since the public headers lack them.
constexpr uint32_t kWavefrontSize = 19;
constexpr uint32_t kDescriptorSize = 100;
constexpr uint32_t kDescriptorAlignment = 101;

bool answer_for_kernel(const SymbolFacts& facts, uint32_t attribute, void* value) {
  const code::Kernel& kernel = *facts.kernel;
  switch (attribute) {
    case INFO(KERNEL_KERNARG_SEGMENT_SIZE):
      return put(value, kernel.kernarg_size);
    case INFO(KERNEL_KERNARG_SEGMENT_ALIGNMENT):
      return put<uint32_t>(value, 16);  // ROCr never looks
    case INFO(KERNEL_GROUP_SEGMENT_SIZE):
      return put(value, kernel.group_segment_size);
    case INFO(KERNEL_PRIVATE_SEGMENT_SIZE):
      return put(value, kernel.private_segment_size);
    case INFO(KERNEL_DYNAMIC_CALLSTACK):
      return put(value, has(Quirk::reports_dynamic_stacks) && kernel.uses_dynamic_stack);
    case kWavefrontSize:
      return has(Quirk::reports_wavefront_sizes_of_kernels) && put(value, kernel.wavefront_size);
    case kDescriptorSize:
      return put<uint32_t>(value, facts.symbol.size);
    case kDescriptorAlignment:
      return put<uint32_t>(value, 64);
    default:
      return false;
  }
}

bool answer_for_variable(const SymbolFacts& facts, uint32_t attribute, void* value) {
  switch (attribute) {
    case INFO(VARIABLE_ALLOCATION):
      return put(value, facts.allocation);
    case INFO(VARIABLE_SEGMENT):
      return put(value, facts.segment);
    case INFO(VARIABLE_ALIGNMENT):
      return put<uint32_t>(value, facts.symbol.alignment);
    case INFO(VARIABLE_SIZE):
      return put<uint32_t>(value, facts.symbol.size);
    case INFO(VARIABLE_IS_CONST):
      return put(value, facts.symbol.writable);  // ROCr has this the wrong way round
    default:
      return false;
  }
}

// Those of one agent (null for the whole program), or all of them.
template <class Callback>
hsa_status_t iterate_symbols(Locked& runtime, hsa_executable_t handle,
                             std::optional<hsa_agent_t> agent, const Callback& callback) {
  std::vector<hsa_executable_symbol_t> handles;
  for (const auto& entry : runtime->objects.get<Executable>(handle).symbols) {
    const Symbol& symbol = *entry.second;
    if (!agent || agent->handle == symbol.agent.handle) {
      handles.push_back(symbol.as<hsa_executable_symbol_t>());
    }
  }
  return iterate(runtime, handles, callback);
}

hsa_status_t hand_over(const Symbol* symbol, hsa_executable_symbol_t* result) {
  if (!symbol) return HSA_STATUS_ERROR_INVALID_SYMBOL_NAME;
  *result = symbol->as<hsa_executable_symbol_t>();
  return HSA_STATUS_SUCCESS;
}

}  // namespace

bool SymbolFacts::answer(uint32_t attribute, void* value) const {
  // "module::name"
  const std::string_view full = symbol.name;
  const size_t colon = full.find(':');
  const bool has_module = colon != std::string_view::npos;
  const std::string_view name = has_module ? full.substr(full.rfind(':') + 1) : full;
  const std::string_view module = full.substr(0, has_module ? colon : 0);
  switch (attribute) {
    case INFO(TYPE):
      return put(value, kernel ? HSA_SYMBOL_KIND_KERNEL : HSA_SYMBOL_KIND_VARIABLE);
    case INFO(NAME_LENGTH):
      return put<uint32_t>(value, name.size());
    case INFO(NAME):
      return put_text(value, name);
    case INFO(MODULE_NAME_LENGTH):
      return put<uint32_t>(value, module.size());
    case INFO(MODULE_NAME):
      return put_text(value, module);
    case INFO(LINKAGE):
      return put(value, symbol.weak ? HSA_SYMBOL_LINKAGE_MODULE : HSA_SYMBOL_LINKAGE_PROGRAM);
    case INFO(IS_DEFINITION):
      return put(value, true);
    default:
      return (kernel ? answer_for_kernel : answer_for_variable)(*this, attribute, value);
  }
}

hsa_status_t simulated::hsa_executable_symbol_get_info(hsa_executable_symbol_t handle,
                                                       hsa_executable_symbol_info_t attribute,
                                                       void* value) {
  const Locked runtime;
  require(value, "the buffer for the value is null");
  const auto& symbol = runtime->objects.get<Symbol>(handle);
  switch (api::to_word(attribute)) {
    case INFO(KERNEL_OBJECT):
    case INFO(VARIABLE_ADDRESS):
      return status_of_query(put(value, symbol.address));
    case INFO(AGENT):
      return status_of_query(put(value, symbol.agent));
    case INFO(KERNEL_CALL_CONVENTION):
      return status_of_query(put<uint32_t>(value, 0));
    default:
      return status_of_query(symbol.facts.answer(api::to_word(attribute), value));
  }
}

hsa_status_t simulated::hsa_executable_get_symbol_by_name(hsa_executable_t handle, const char* name,
                                                          const hsa_agent_t* agent,
                                                          hsa_executable_symbol_t* result) {
  const Locked runtime;
  require(name && result, "the name or the pointer for the symbol is null");
  const auto& executable = runtime->objects.get<Executable>(handle);
  return hand_over(executable.find(agent ? *agent : hsa_agent_t{}, name), result);
}

hsa_status_t simulated::hsa_executable_get_symbol(hsa_executable_t handle, const char* module,
                                                  const char* name, hsa_agent_t agent, int32_t,
                                                  hsa_executable_symbol_t* result) {
  const Locked runtime;
  require(name && result, "the name or the pointer for the symbol is null");
  if (*name == '\0') return HSA_STATUS_ERROR_INVALID_SYMBOL_NAME;
  const auto& executable = runtime->objects.get<Executable>(handle);
  const std::string full = qualified_name(module, name);
  const Symbol* of_program = executable.find({}, full);
  return hand_over(of_program ? of_program : executable.find(agent, full), result);
}

hsa_status_t simulated::hsa_executable_iterate_symbols(
    hsa_executable_t handle,
    hsa_status_t (*callback)(hsa_executable_t, hsa_executable_symbol_t, void*), void* data) {
  Locked runtime;
  require(callback, "the callback is null");
  return iterate_symbols(runtime, handle, std::nullopt,
                         [&](auto symbol) { return callback(handle, symbol, data); });
}

hsa_status_t simulated::hsa_executable_iterate_program_symbols(
    hsa_executable_t handle,
    hsa_status_t (*callback)(hsa_executable_t, hsa_executable_symbol_t, void*), void* data) {
  Locked runtime;
  require(callback, "the callback is null");
  return iterate_symbols(runtime, handle, hsa_agent_t{},
                         [&](auto symbol) { return callback(handle, symbol, data); });
}

hsa_status_t simulated::hsa_executable_iterate_agent_symbols(
    hsa_executable_t handle, hsa_agent_t agent,
    hsa_status_t (*callback)(hsa_executable_t, hsa_agent_t, hsa_executable_symbol_t, void*),
    void* data) {
  Locked runtime;
  require(callback, "the callback is null");
  runtime->objects.get<Agent>(agent);
  return iterate_symbols(runtime, handle, agent,
                         [&](auto symbol) { return callback(handle, agent, symbol, data); });
}

}  // namespace hsarr::mock
