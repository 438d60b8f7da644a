// Asks a runtime everything that the catalog knows to ask about its machine.
//
// Some of these questions change what ROCr does later (the first one about images sets images up),
// so they are never put in the process that is being recorded.
#pragma once

#include "core/interpose/function_table.h"
#include "core/machine/machine.h"

namespace hsarr::recorder {

machine::Machine take_snapshot(const interpose::FunctionTable& runtime);

}  // namespace hsarr::recorder
