// Checks that the program gives a device the data that it gave in the recording. Kernels do not run
// in a replay, so other data would silently get the recorded results.
//
// The recorder takes a digest when work is submitted, if no earlier work can still write there. A
// replay's device may be further behind, as under --paced. The check then waits for that work. The
// source of a copy is checked as the copy starts, since a callback may fill it while the copy
// waits.
#pragma once

#include <list>

#include "core/interpose/device_map.h"
#include "replayer/device/region_pairs.h"
#include "replayer/verdicts.h"

namespace hsarr::replayer {

// Its user serialises all calls.
class InputChecks {
 public:
  InputChecks(const interpose::DeviceMap& map, const RegionPairs& pairs, Verdicts& verdicts)
      : map_(map), pairs_(pairs), verdicts_(verdicts) {}

  // Every piece of matched work passes through these, in this order.
  void submitted(const RecordedWork& recorded, const model::Work& live);
  void started(const RecordedWork& recorded);
  void finished(const RecordedWork& recorded);

  void clear();

 private:
  struct Check {
    const RecordedWork* recorded;
    model::Work live;
    const RecordedRegion* region;  // null for the source of a copy
    uint64_t digest;
    std::set<const RecordedWork*> awaited;
  };
  struct Unfinished {
    code::Rows to;  // of a transfer
    uint64_t span;
  };

  code::Transfer memory_of(const Check& check) const;
  std::set<const RecordedWork*> writers_of(const Check& check) const;
  void run(const Check& check);

  const interpose::DeviceMap& map_;
  const RegionPairs& pairs_;
  Verdicts& verdicts_;
  std::map<const RecordedWork*, Unfinished> unfinished_;  // that writes anything
  std::list<Check> waiting_;
  std::map<const RecordedWork*, Check> copies_;  // that have yet to start
};

}  // namespace hsarr::replayer
