// Finds the work that two runs both did, but on other threads.
//
// A runtime's lazy set-up falls to whichever thread comes first. Such work is equal if both runs
// did it equally often, and it is then left out of the threads' sequences.
#pragma once

#include "core/analysis/diff/work_pair.h"

namespace hsarr::analysis {

// A hash of all that a piece of work does, and that no address decides.
uint64_t shape_of(const KeptWork& kept);

// Threads' names in the second log, and what the first log calls them where that differs.
using ThreadNames = std::map<std::string, std::string, std::less<>>;

class WorkCensus {
 public:
  void add(const KeptWork& kept) { ++counts_[{shape_of(kept), kept.thread}]; }
  void rename(const ThreadNames& names);
  // The shapes that both did equally often, but on other threads or perhaps in another order.
  std::set<uint64_t> moved_in(const WorkCensus& other, bool is_in_any_order) const;

 private:
  std::map<std::pair<uint64_t, std::string>, uint64_t> counts_;  // by shape and thread
};

}  // namespace hsarr::analysis
