// Checks that the program gives a device the data that it gave in the recording. Kernels do not run
// in a replay, so other data would silently get the recorded results.
//
// The recorder takes a digest when work is submitted, if no earlier work can still write there. A
// replay's device may be further behind, as under --paced. The check then waits for that work. The
// source of a copy is checked as the copy starts, since a callback may fill it while the copy
// waits.
//
// Where other threads or handlers may be filling their own parts of a region, a difference proves
// nothing. It makes the region *suspect*, and counts only if the region also ends up different.
#pragma once

#include <list>

#include "core/interpose/device_map.h"
#include "replayer/device/region_pairs.h"
#include "replayer/verdicts.h"

namespace hsarr::replayer {

// Its user serialises all calls.
class InputChecks {
 public:
  // `test_of_order` says whether the host's writes come in the recorded order among the launches.
  InputChecks(const interpose::DeviceMap& map, const RegionPairs& pairs, Verdicts& verdicts,
              uint32_t log_format, std::function<bool()> test_of_order)
      : is_in_order(std::move(test_of_order)),
        map_(map),
        pairs_(pairs),
        verdicts_(verdicts),
        has_final_digests_(log_format > 1) {}

  // Every piece of matched work passes through these, in this order.
  void submitted(const RecordedWork& recorded, const model::Work& live);
  void started(const RecordedWork& recorded);
  void finished(const RecordedWork& recorded);

  void suspect(const RecordedRegion& region) { suspects_.try_emplace(&region); }
  void end_region(const RecordedRegion& region);
  void clear();

  const std::function<bool()> is_in_order;

 private:
  struct Check {
    const RecordedWork* recorded;
    model::Work live;
    const RecordedRegion* region;  // null for the source of a copy
    uint64_t digest;
    std::optional<ByteRange> part;  // of the region, unless it is all
    std::set<const RecordedWork*> awaited;
  };

  code::Transfer memory_of(const Check& check) const;
  std::set<const RecordedWork*> writers_of(const Check& check) const;
  uint64_t digest_with_recorded_addresses(const code::Transfer& memory) const;
  bool differs(const Check& check) const;
  void run(const Check& check, bool is_on_time = true);

  const interpose::DeviceMap& map_;
  const RegionPairs& pairs_;
  Verdicts& verdicts_;
  // A region may lack its own even so: HIP unlocks memory late, when it may be unmapped.
  bool has_final_digests_;
  // Work that writes anything, with the addresses that the simulator writes for it.
  std::map<const RecordedWork*, ByteSet> unfinished_;
  std::list<Check> waiting_;
  std::map<const RecordedWork*, Check> copies_;            // that have yet to start
  std::map<const RecordedRegion*, std::string> suspects_;  // with the first difference, if any
  std::set<const RecordedRegion*> excused_;
};

}  // namespace hsarr::replayer
