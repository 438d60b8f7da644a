// Finds this process's own log among those of a recording (core/log/family.h).
#pragma once

#include <string>

namespace hsarr::replayer {

// The log whose process was most like this one. Of several that were alike, it is the first that no
// other process has claimed in `claims_folder`, which may be empty. Throws log::Error.
std::string choose_log(const std::string& path, const std::string& claims_folder);

}  // namespace hsarr::replayer
