// Instruction sets and wavefronts.
#include "mock_hsa/queries/topology.h"
#include "mock_hsa/runtime/simulated.h"

namespace hsarr::mock {
namespace {

constexpr std::string_view kTriple = "amdgcn-amd-amdhsa--";

// The processors that ROCr knows, by the target features that they have.
constexpr std::string_view kPlain =
    " gfx700 gfx701 gfx702 gfx802 gfx803 gfx805 gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035"
    " gfx1036 gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1200 gfx1201 ";
constexpr std::string_view kWithXnack =
    " gfx801 gfx810 gfx900 gfx902 gfx904 gfx909 gfx90c gfx1010 gfx1011 gfx1012 gfx1013 ";
constexpr std::string_view kWithBoth = " gfx906 gfx908 gfx90a gfx940 gfx941 gfx942 gfx950 ";

struct Target {
  explicit Target(std::string_view name) {
    processor = name.substr(0, name.find(':'));
    rest = name.substr(processor.size());
    sramecc = take(":sramecc");
    xnack = take(":xnack");
  }

  bool exists() const {
    if (!processor.starts_with(kTriple) || !rest.empty()) return false;
    if (processor.find(' ') != std::string_view::npos) return false;
    const std::string word = ' ' + std::string(processor.substr(kTriple.size())) + ' ';
    const auto among = [&](std::string_view list) { return list.find(word) != list.npos; };
    return among(kWithBoth) || (!sramecc && (among(kWithXnack) || (!xnack && among(kPlain))));
  }

  std::string_view processor, rest;
  char sramecc = 0, xnack = 0;  // '+', '-', or 0 for either

 private:
  char take(std::string_view feature) {
    if (!rest.starts_with(feature) || rest.find_first_of("+-") != feature.size()) return 0;
    const char setting = rest[feature.size()];
    rest.remove_prefix(feature.size() + 1);
    return setting;
  }
};

// Unlike ROCr's other iterations, these two turn a callback's exception into a status.
template <class Handle>
hsa_status_t call_without_throwing(hsa_status_t (*callback)(Handle, void*), Handle handle,
                                   void* data) {
  try {
    return callback(handle, data);
  } catch (const std::exception&) {
    return HSA_STATUS_ERROR;
  }
}

}  // namespace

Isa* isa_named(Runtime& runtime, std::string_view target) {
  auto& topology = runtime.part<Topology>();
  for (Isa* isa : topology.isas()) {
    if (isa->target() == target) return isa;
  }
  if (!Target(target).exists()) return nullptr;
  // ROCr gives every ISA the same limits.
  const std::vector<machine::Isa>& present = topology.machine().isas;
  machine::Isa description = present.empty() ? machine::Isa() : present.front();
  description.attributes.set_text(HSA_ISA_INFO_NAME, target);
  description.attributes.set(HSA_ISA_INFO_NAME_LENGTH, static_cast<uint32_t>(target.size() + 1));
  const bool narrow =
      has(Quirk::knows_narrow_wavefronts) && target.substr(kTriple.size()).starts_with("gfx1");
  description.wavefronts.assign(1, {});
  description.wavefronts[0].set(HSA_WAVEFRONT_INFO_SIZE, uint32_t{narrow ? 32U : 64U});
  return &topology.add_isa(std::move(description));
}

bool isa_compatible(std::string_view code_target, std::string_view agent_target) {
  const Target code(code_target);
  const Target agent(agent_target);
  return code.processor == agent.processor && (!code.sramecc || code.sramecc == agent.sramecc) &&
         (!code.xnack || code.xnack == agent.xnack);
}

hsa_status_t simulated::hsa_isa_from_name(const char* name, hsa_isa_t* handle) {
  const Locked runtime;
  require(name && handle, "the name or the pointer for the ISA is null");
  const Isa* isa = isa_named(*runtime, name);
  if (!isa) return HSA_STATUS_ERROR_INVALID_ISA_NAME;
  *handle = isa->as<hsa_isa_t>();
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_agent_iterate_isas(hsa_agent_t agent,
                                               hsa_status_t (*callback)(hsa_isa_t, void*),
                                               void* data) {
  Locked runtime;
  require(callback, "the callback is null");
  std::vector<hsa_isa_t> handles;
  for (const Isa* isa : runtime->objects.get<Agent>(agent).isas) {
    handles.push_back(isa->as<hsa_isa_t>());
  }
  return iterate(runtime, handles,
                 [&](hsa_isa_t isa) { return call_without_throwing(callback, isa, data); });
}

hsa_status_t simulated::hsa_isa_get_info(hsa_isa_t isa, hsa_isa_info_t attribute, uint32_t index,
                                         void* value) {
  require_open();
  require(value, "the buffer for the value is null");
  require(index == 0, "the index is not 0", HSA_STATUS_ERROR_INVALID_INDEX);
  return simulated::hsa_isa_get_info_alt(isa, attribute, value);
}

hsa_status_t simulated::hsa_isa_get_info_alt(hsa_isa_t isa, hsa_isa_info_t attribute, void* value) {
  const Locked runtime;
  require(value, "the buffer for the value is null");
  return answer(*runtime, api::Domain::isa, *runtime->objects.get<Isa>(isa).attributes, attribute,
                value);
}

hsa_status_t simulated::hsa_isa_compatible(hsa_isa_t code_isa, hsa_isa_t agent_isa, bool* result) {
  const Locked runtime;
  require(result, "the pointer for the result is null");
  const auto& code = runtime->objects.get<Isa>(code_isa);
  *result = isa_compatible(code.target(), runtime->objects.get<Isa>(agent_isa).target());
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_isa_get_exception_policies(hsa_isa_t isa, hsa_profile_t profile,
                                                       uint16_t* mask) {
  const Locked runtime;
  require(api::to_word(profile) <= HSA_PROFILE_FULL, "there is no such profile");
  require(mask, "the pointer for the mask is null");
  runtime->objects.get<Isa>(isa);
  *mask = 0;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_isa_get_round_method(hsa_isa_t isa, hsa_fp_type_t type,
                                                 hsa_flush_mode_t mode,
                                                 hsa_round_method_t* method) {
  const Locked runtime;
  require(type == HSA_FP_TYPE_16 || type == HSA_FP_TYPE_32 || type == HSA_FP_TYPE_64,
          "there is no such floating-point type");
  require(mode == HSA_FLUSH_MODE_FTZ || mode == HSA_FLUSH_MODE_NON_FTZ,
          "there is no such flush mode");
  require(method, "the pointer for the method is null");
  runtime->objects.get<Isa>(isa);
  *method = HSA_ROUND_METHOD_SINGLE;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_isa_iterate_wavefronts(hsa_isa_t isa,
                                                   hsa_status_t (*callback)(hsa_wavefront_t, void*),
                                                   void* data) {
  Locked runtime;
  require(callback, "the callback is null");
  return iterate(
      runtime, runtime->objects.get<Isa>(isa).wavefronts,
      [&](hsa_wavefront_t wavefront) { return call_without_throwing(callback, wavefront, data); });
}

hsa_status_t simulated::hsa_wavefront_get_info(hsa_wavefront_t wavefront,
                                               hsa_wavefront_info_t attribute, void* value) {
  const Locked runtime;
  require(value, "the buffer for the value is null");
  return answer(*runtime, api::Domain::wavefront,
                *runtime->objects.get<Wavefront>(wavefront).attributes, attribute, value);
}

}  // namespace hsarr::mock
