// The objects that a runtime has from the start, found by iterating it, and their stable names.
#pragma once

#include <string>

#include "core/interpose/function_table.h"

namespace hsarr::interpose {

struct MachineObject {
  api::Type type;
  Word handle;
  std::string name;  // as machine.h gives them
  Word parent = 0;   // the agent of a cache or pool; the ISA of a wavefront
};

// Agents in the runtime's order, each followed by its caches, its pools and its new ISAs, and each
// ISA by its wavefronts. Asks only what has no effect on ROCr.
std::vector<MachineObject> list_machine_objects(const FunctionTable& runtime);

}  // namespace hsarr::interpose
