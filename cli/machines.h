// Machines as the commands take them: whatever core/machine loads, or a log.
#pragma once

#include "core/machine/machine.h"

namespace hsarr::cli {

machine::Machine load_machine_or_log(const std::string& name_or_path);

}  // namespace hsarr::cli
