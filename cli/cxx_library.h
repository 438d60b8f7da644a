// Which libstdc++ a launched program gets.
//
// The loader takes a preloaded library's dependencies before those of the program's libraries. So
// hsarr's would bring in the system's libstdc++, and a HIP that was built for a newer one, and
// finds it by its RUNPATH, would then fail to load. The newer of the two serves both.
#pragma once

#include <filesystem>
#include <functional>

#include "cli/commands.h"

namespace hsarr::cli {

// If a program that the command names loads a newer libstdc++ than this process's when it runs
// alone, links that into a folder under `scratch()`, and puts the folder on LD_LIBRARY_PATH. Any
// word may be the program, as after `env` or `mpirun`. Preloading the library instead would put its
// operator new ahead of the program's.
void keep_programs_cxx_library(const Words& command,
                               const std::function<std::filesystem::path()>& scratch);

}  // namespace hsarr::cli
