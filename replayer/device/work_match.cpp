#include "replayer/device/work_match.h"

#include "replayer/device/work_text.h"

namespace hsarr::replayer {
namespace {

class LiveRun final : public analysis::OtherRun {
 public:
  LiveRun(const interpose::DeviceMap& map, const RegionPairs& pairs, bool may_pair_again,
          std::vector<Pairing>& pairings)
      : map_(map), pairs_(pairs), may_pair_again_(may_pair_again), pairings_(pairings) {}

  const model::Region* region_at(uint64_t address) const override {
    return map_.regions().find(address).get();
  }

  std::string place_text(uint64_t address) const override {
    return replayer::place_text(address, map_, pairs_);
  }

  bool pair(RecordedRegion& recorded, uint64_t address, uint64_t shift) override {
    const model::RegionPtr live = map_.regions().find(address);
    const bool both_locked =
        recorded.kind() == model::RegionKind::locked && live->kind() == recorded.kind();
    if (!both_locked && !analysis::is_rebuilt(recorded, *live) &&
        pairs_.of(live.get()) != &recorded &&
        !(may_pair_again_ && pairs_.may_pair(recorded, *live))) {
      return false;
    }
    pairings_.push_back({&recorded, live, shift});
    return true;
  }

 private:
  const interpose::DeviceMap& map_;
  const RegionPairs& pairs_;
  bool may_pair_again_;
  std::vector<Pairing>& pairings_;
};

}  // namespace

WorkMatch::WorkMatch(const RecordedWork& recorded, const model::Work& live,
                     const interpose::DeviceMap& map, const RegionPairs& pairs, bool may_pair_again,
                     const analysis::WorkSuppressions& suppressions) {
  // A kernel may write its module's variables.
  if (live.kernel && !live.transfer && recorded.code)
    pairings_.push_back({recorded.code, live.kernel->code});
  LiveRun run(map, pairs, may_pair_again, pairings_);

  found_ = analysis::compare_work(recorded, live, run, suppressions);
}

}  // namespace hsarr::replayer
