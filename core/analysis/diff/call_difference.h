// Compares two logs' calls and packets, without what timing or addresses decide.
#pragma once

#include "core/analysis/diff/difference.h"

namespace hsarr::analysis {

// The first, if there is any.
std::optional<Difference> difference_in_calls(const Both<std::string>& paths, Comparison::Calls how,
                                              const Progress& progress);

}  // namespace hsarr::analysis
