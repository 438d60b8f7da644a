// Compares a live piece of work with a recorded one, and notes what a match would show about which
// live region is which recorded one. The recorded result of a copy goes wherever the live one
// points.
#pragma once

#include "core/analysis/work/work_comparison.h"
#include "core/interpose/device_map.h"
#include "replayer/device/region_pairs.h"

namespace hsarr::replayer {

using Difference = analysis::FieldDifference;

class WorkMatch {
 public:
  // `may_pair_again` lets provisional pairings of regions change.
  WorkMatch(const RecordedWork& recorded, const model::Work& live, const interpose::DeviceMap& map,
            const RegionPairs& pairs, bool may_pair_again,
            const analysis::WorkSuppressions& suppressions);

  const std::optional<Difference>& difference() const { return found_.certain; }
  const std::vector<Difference>& doubts() const { return found_.doubts; }
  const std::vector<Pairing>& pairings() const { return pairings_; }

 private:
  analysis::WorkDifferences found_;
  std::vector<Pairing> pairings_;
};

}  // namespace hsarr::replayer
