// What a stochastic sample says beyond a host trap's: what its wave was doing in that cycle.
//
// The simulator has no pipelines, so every wave is issuing the instruction at its address, and
// nothing stalls.
#pragma once

#include "core/model/samples.h"

namespace hsarr::mock {

inline bool has_snapshot(const model::Sample& sample) { return sample.reserved0 != 0; }

void add_snapshot(model::Sample& sample);

}  // namespace hsarr::mock
