// The only environment variables that a log stores. They change what ROCr and HIP do, and hold no
// secrets.
#pragma once

#include <string>
#include <vector>

namespace hsarr::log {

// NAME=value, for those that are set in this process.
std::vector<std::string> rocm_variables();

// A line for a report, which names those that this process has otherwise. Empty if none differs.
std::string differing_rocm_variables(const std::vector<std::string>& recorded);

}  // namespace hsarr::log
