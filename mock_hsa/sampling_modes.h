// The PC sampling that the simulator offers, which the runtime and /dev/kfd must agree on.
#pragma once

#include <span>

#include "core/machine/machine.h"
#include "mock_hsa/system/sysfs/sampling_sessions.h"

namespace hsarr::mock {

inline std::span<const kfd::SamplingInfo> sampling_offers(const machine::Agent& gpu) {
  const std::string_view name = gpu.attributes.text(HSA_AGENT_INFO_NAME);
  const bool has_both = name.starts_with("gfx94") || name.starts_with("gfx95");
  return std::span(kfd::kSamplingOffers).first(has_both ? 2 : name == "gfx90a" ? 1 : 0);
}

}  // namespace hsarr::mock
