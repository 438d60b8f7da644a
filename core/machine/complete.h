// Fills in what a machine's source leaves out, by the rules of ROCr 6.3. Nothing that is there is
// changed, and every added answer is marked as defaulted.
#pragma once

#include "core/machine/models.h"

namespace hsarr::machine {

// Each agent must have its device type, and each index must be in range.
void complete(Machine& machine);

// For a source that says nothing of an agent's pools. complete() adds none, because a NUMA node
// may really have no memory.
void add_usual_pools(const Machine& machine, Agent& agent);

// Steps of complete(). The last two need every agent's own attributes.
const GpuModel& identify_gpu(const Machine& machine, Agent& gpu);
void complete_memory(Machine& machine);
void complete_access(Machine& machine);

}  // namespace hsarr::machine
