// Compares two logs' dispatches, copies and fills, thread by thread, and what they wrote.
//
// Lazy set-up falls to whichever thread comes first. So work that both runs did equally often, but
// on other threads, is equal by that count, and is left out of the threads' sequences.
#pragma once

#include "core/analysis/diff/difference.h"

namespace hsarr::analysis {

// How often each thread did work of each shape: a hash of all that no address decides.
class WorkCensus {
 public:
  void add(const RecordedWork& work);
  // The shapes that both did equally often, but on other threads or perhaps in another order.
  std::set<uint64_t> moved_in(const WorkCensus& other, bool is_in_any_order) const;

 private:
  std::map<uint64_t, std::map<std::string, uint64_t, std::less<>>> counts_;
};

struct WorkRules {
  std::set<uint64_t> moved_shapes;
  bool is_threaded = false;  // so like allocations are told apart by their use, not by their order
  bool compares_data = true;
};

std::vector<Difference> differences_in_work(const Both<std::string>& paths, const WorkRules& rules,
                                            const Progress& progress);

}  // namespace hsarr::analysis
