// Compares a live piece of work with a recorded one.
//
// Kernel arguments are read through the code object's metadata. Pointers are compared by region and
// offset. The host's side of a copy is not compared, because runtimes pick staging buffers as they
// come; the recorded result goes wherever the live copy points.
#pragma once

#include "replayer/region_pairs.h"

namespace hsarr::replayer {

struct Difference {
  std::string field;
  std::string expected;
  std::string actual;
};

class WorkComparison {
 public:
  // `may_repair` lets provisional pairings of regions change.
  WorkComparison(const RecordedWork& recorded, const capture::Work& live,
                 const capture::DeviceMap& map, const RegionPairs& pairs, bool may_repair);

  // The first, if the two do not match.
  const std::optional<Difference>& difference() const { return difference_; }
  // The first that may be harmless: a struct's padding, or a pointer to ordinary host memory.
  const std::optional<Difference>& doubt() const { return doubt_; }
  // What a match shows about regions.
  const std::vector<Pairing>& pairings() const { return pairings_; }

 private:
  void compare_transfers();
  void compare_dispatches();
  void compare_argument(const code::Argument& argument, size_t index);
  void compare_side(const char* field, const RecordedPointer& recorded, uint64_t live);
  void expect_equal(std::string_view field, uint64_t expected, uint64_t actual);
  void differ(std::string field, std::string expected, std::string actual);
  bool same_place(const RecordedPointer& recorded, uint64_t live);

  const RecordedWork& recorded_;
  const capture::Work& live_;
  const capture::DeviceMap& map_;
  const RegionPairs& pairs_;
  bool may_repair_;
  std::optional<Difference> difference_;
  std::optional<Difference> doubt_;
  std::vector<Pairing> pairings_;
};

}  // namespace hsarr::replayer
