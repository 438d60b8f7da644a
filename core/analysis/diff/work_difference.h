// Compares two logs' dispatches, copies and fills, thread by thread, and what they wrote.
//
// The logs are read side by side, so memory holds only the work that one run is ahead by. A thread
// that is too far ahead is put off, and the logs are read again for it.
#pragma once

#include "core/analysis/diff/work_census.h"

namespace hsarr::analysis {

struct WorkRules {
  std::set<uint64_t> moved_shapes;
  ThreadNames thread_names;
  bool is_threaded = false;
  bool compares_data = true;
  WorkSuppressions suppressions;
};

std::vector<Difference> differences_in_work(const Both<std::string>& paths, const WorkRules& rules,
                                            const Progress& progress);

}  // namespace hsarr::analysis
