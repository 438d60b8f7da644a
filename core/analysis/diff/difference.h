// What two runs did differently.
//
// Work is compared thread by thread, with its results. Calls are compared as far as the program,
// and not the timing, decides them: in order if there is one thread, by their number if there are
// more, and under HIP only for what failed and what was allocated. Polls never count.
#pragma once

#include "core/analysis/work/input.h"
#include "core/analysis/work/work_comparison.h"

namespace hsarr::analysis {

template <class T>
using Both = std::array<T, 2>;

struct Difference {
  struct Side {
    uint64_t call = 0;
    std::string lineage;
    std::string text;  // empty if this run has nothing here
  };

  std::string_view subject;  // `work`, `data`, `call` or `end`
  Both<Side> sides;
  std::optional<FieldDifference> field;  // the first, if both runs have something here
  bool is_certain = true;                // or it may come from addresses or stale memory
};

struct DiffScope {
  bool calls = true;
  bool data = true;  // what was sent to a device, and what a device wrote
  WorkSuppressions suppressions;
};

struct Comparison {
  enum class Calls { ignored, in_order, by_number, failures_and_allocations };

  std::vector<Difference> differences;  // the first of each sort on each thread
  Calls calls_compared = Calls::ignored;
  uint64_t works = 0;  // of the first run
  std::vector<std::string> problems;
  bool is_damaged = false;
};

// Reads each log three times, or more if their threads ran in very different orders.
Comparison compare_logs(const Both<std::string>& paths, const DiffScope& scope,
                        const Progress& progress);

}  // namespace hsarr::analysis
