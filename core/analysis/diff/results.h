// The data that work moved and wrote, where two runs' can be compared.
//
// A copy to the host is in the log whole. What kernels wrote is there as changes, found whenever
// the program happened to look. Such changes are used only if all of the allocation's work was
// over and was one thread's, and only for bytes that changed in both runs.
#pragma once

#include "core/analysis/diff/work_pair.h"

namespace hsarr::analysis {

struct WorkResult {
  static constexpr int64_t kDestination = -1;

  WorkPtr work;
  int64_t argument = kDestination;  // or the offset of the pointer to the allocation
  bool is_steady = true;            // no leftovers, and no other thread, can have had a part in it
  std::vector<RecordedWrites::Part> parts;
};

class ResultCollector {
 public:
  // Every record passes through here. A result is given out once its last part has been read.
  std::optional<WorkResult> add(const log::Record& record);
  void add_work(const WorkPtr& work);
  std::vector<WorkResult> take_rest();

 private:
  struct Use {
    uint64_t size = 0;
    bool is_on_device = false;
    bool may_hold_leftovers = false;
    bool is_shared = false;
    WorkPtr latest;
    int64_t argument = WorkResult::kDestination;
  };

  Use* note_use(const RecordedRegion* region, const WorkPtr& work, int64_t argument);
  void begin_result(const WorkPtr& work, uint64_t region, uint32_t thread);

  std::map<uint64_t, Use> uses_;         // by base
  std::map<uint64_t, WorkPtr> recent_;   // by number
  size_t forget_at_ = 0;                 // the size of `recent_` at which finished work leaves it
  std::map<uint32_t, WorkResult> open_;  // by thread
  // ROCr hands freed device memory out again as it is.
  uint64_t lowest_freed_ = UINT64_MAX;
  uint64_t highest_freed_ = 0;
};

// Both are for work that is otherwise equal.
std::optional<Difference> compare_sent_data(const KeptWork& a, const KeptWork& b);
std::optional<Difference> compare_results(const WorkResult& a, Input& first, const WorkResult& b,
                                          Input& second);

}  // namespace hsarr::analysis
