// One piece of work from each of two logs, compared by the rules of a replay.
#pragma once

#include "core/analysis/diff/difference.h"
#include "core/analysis/work/context.h"

namespace hsarr::analysis {

// Work that outlives its record.
struct KeptWork {
  // Of the work that `context` has just read.
  explicit KeptWork(Context& context);

  RecordedWork work;
  std::vector<std::shared_ptr<RecordedRegion>> regions;  // that it points at
  std::shared_ptr<const model::LoadedKernel> kernel;
  std::string thread;     // as the first log names it
  uint64_t position = 0;  // in that thread's sequence, from 1; 0 if it is left out
  bool is_over = false;
  bool has_steady_source = true;  // of a copy

  Difference::Side side() const;
};
using WorkPtr = std::shared_ptr<KeptWork>;

// With `is_threaded`, like allocations are told apart by their use, and not by their order.
WorkDifferences compare_pair(const KeptWork& first, const KeptWork& second, bool is_threaded,
                             const WorkSuppressions& suppressions);

}  // namespace hsarr::analysis
