// Pointers in restored data, to regions that lie elsewhere in this run.
//
// Allocations and code are put at their recorded addresses where those are free, so most pointers
// are right as they stand. Locked memory is the program's own, and moves in every run. Words that
// point into a region that has moved are translated. That is a guess, since a number can look like
// a pointer, so it comes with a warning, unless the program has itself uploaded the result.
#pragma once

#include <span>
#include <unordered_set>

#include "core/interpose/device_map.h"
#include "replayer/device/region_pairs.h"
#include "replayer/verdicts.h"

namespace hsarr::replayer {

// Its user serialises all calls.
class MovedPointers {
 public:
  MovedPointers(const interpose::DeviceMap& map, RegionPairs& pairs, Verdicts& verdicts)
      : map_(map), pairs_(pairs), verdicts_(verdicts) {}

  // HIP locks the ends of large copies, and nothing points there. So a lock counts only once a
  // kernel has used it, or its address has gone to the device in a copy such as this.
  void note_transfer(const RecordedWork& recorded, const code::Transfer& live);
  void translate(std::span<char> bytes);

 private:
  static constexpr size_t kMostUploaded = 64 << 10;

  const interpose::DeviceMap& map_;
  RegionPairs& pairs_;
  Verdicts& verdicts_;
  std::unordered_set<Word> uploaded_;  // addresses in locked memory
};

}  // namespace hsarr::replayer
