// Fills in what a machine's source leaves out, by the rules of ROCr 6.3. Nothing that is there is
// changed, and every added answer is marked as defaulted.
#pragma once

#include "core/machine/machine.h"

namespace hsarr::machine {

// Each agent must have its device type, and each index must be in range.
void complete(Machine& machine);

// The last steps of complete(), which need every agent's own attributes.
void complete_memory(Machine& machine);
void complete_access(Machine& machine);

}  // namespace hsarr::machine
