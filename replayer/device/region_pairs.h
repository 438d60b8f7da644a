// Which live region stands for which recorded one.
//
// Regions pair up by identity as they are made. In a threaded program a runtime's lazy set-up can
// shift the count of like regions on a thread, so where the log has such regions a pairing is only
// provisional until some work confirms it.
#pragma once

#include "replayer/device/recorded_work.h"

namespace hsarr::replayer {

struct Pairing {
  const RecordedRegion* recorded = nullptr;
  model::RegionPtr live;
  uint64_t shift = 0;  // a lock may begin at another distance from the data that it holds

  uint64_t live_address(uint64_t offset) const { return live->base + shift + offset; }
};

class RegionPairs {
 public:
  explicit RegionPairs(DeviceLog& log);

  const RecordedRegion* recorded_as(const model::RegionIdentity& identity) const;

  // Null if the log has no such region.
  const RecordedRegion* add(const model::RegionPtr& live);
  void remove(const model::RegionPtr& live);
  void confirm(const Pairing& pairing);

  const Pairing* of(const RecordedRegion* recorded) const;
  const RecordedRegion* of(const model::Region* live) const;

  // Whether the two could be the same region after all.
  bool may_pair(const RecordedRegion& recorded, const model::Region& live) const;

  // The confirmed pairs whose addresses differ, by recorded address.
  const std::map<uint64_t, Pairing>& displaced() const { return displaced_; }

 private:
  void pair(const Pairing& pairing);
  void unpair(const RecordedRegion* recorded);

  std::map<model::RegionIdentity, const RecordedRegion*> by_identity_;
  std::set<model::RegionIdentity> unsteady_;  // likenesses
  std::map<const RecordedRegion*, Pairing> pairs_;
  std::map<const model::Region*, const RecordedRegion*> by_live_;
  std::set<const RecordedRegion*> confirmed_;
  std::map<uint64_t, Pairing> displaced_;
};

}  // namespace hsarr::replayer
