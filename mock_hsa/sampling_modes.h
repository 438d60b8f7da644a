// The PC sampling that the simulator offers, which the runtime and /dev/kfd must agree on.
#pragma once

#include "core/machine/machine.h"

namespace hsarr::mock {

constexpr hsa_ven_amd_pcs_configuration_t kHostTrap{HSA_VEN_AMD_PCS_METHOD_HOSTTRAP_V1,
                                                    HSA_VEN_AMD_PCS_INTERVAL_UNITS_MICRO_SECONDS, 1,
                                                    SIZE_MAX, 0};

inline bool can_sample(const machine::Agent& gpu) {
  const std::string_view name = gpu.attributes.text(HSA_AGENT_INFO_NAME);
  return name == "gfx90a" || name.starts_with("gfx94") || name.starts_with("gfx95");
}

}  // namespace hsarr::mock
