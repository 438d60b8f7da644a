// The name under which `hsarr test` keeps a command's log.
//
// It must be the same in another checkout, on another machine. So a path counts from the CMake
// build folder, its source folder or the working folder, and any other only by its last part.
#pragma once

#include "cli/commands.h"

namespace hsarr::cli {

// The readable start of the command, and a hash of all of it. It has no extension.
std::string log_name_of(const Words& command);

}  // namespace hsarr::cli
