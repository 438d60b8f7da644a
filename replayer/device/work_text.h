// Live work, as divergence reports show it. Regions have the log's names.
#pragma once

#include "core/analysis/work/work_text.h"
#include "core/interpose/device_map.h"
#include "replayer/device/region_pairs.h"

namespace hsarr::replayer {

using analysis::kernel_text;
using analysis::work_text;

std::string place_text(uint64_t live, const interpose::DeviceMap& map, const RegionPairs& pairs);
std::string work_text(const model::Work& work, const interpose::DeviceMap& map,
                      const RegionPairs& pairs);

}  // namespace hsarr::replayer
