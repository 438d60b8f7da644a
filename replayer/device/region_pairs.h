// Which live region stands for which recorded one.
//
// Regions pair up by identity as they are made. In a threaded program a runtime's lazy set-up can
// shift the count of like regions on a thread, so where the log has such regions a pairing is only
// provisional until some work confirms it. Code that was rebuilt pairs up only when work uses it.
//
// An identity names the thread that made the region. Idle threads can shift a thread's number, so a
// live thread may stand for a recorded one of another lineage.
#pragma once

#include "core/base/address_map.h"
#include "replayer/device/recorded_work.h"

namespace hsarr::replayer {

struct Pairing {
  const RecordedRegion* recorded = nullptr;
  model::RegionPtr live;
  uint64_t shift = 0;  // a lock may begin at another distance from the data that it holds

  // Of the byte at an offset in the recorded region. Rebuilt code may have no such byte.
  std::optional<uint64_t> live_offset(uint64_t offset) const;
};

class RegionPairs {
 public:
  explicit RegionPairs(DeviceLog& log);

  // The lineage in the log of a live thread.
  std::string_view thread_as(std::string_view live) const;
  // Also pairs the thread's regions anew, unless they are confirmed.
  void pair_threads(std::string_view live, std::string_view recorded);

  // A thread that the log does not know is taken for the first spare one that made such a region.
  const RecordedRegion* recorded_as(const model::RegionIdentity& identity);

  // Null if the log has no such region.
  const RecordedRegion* add(const model::RegionPtr& live);
  void remove(const model::RegionPtr& live);
  void confirm(const Pairing& pairing);
  // A lock that no kernel writes is not paired as it is made. This pairs one, if it is such a lock.
  void use_lock(const model::RegionPtr& live);

  bool is_confirmed(const RecordedRegion* recorded) const { return confirmed_.contains(recorded); }
  const Pairing* of(const RecordedRegion* recorded) const;
  const RecordedRegion* of(const model::Region* live) const;

  // Whether the two could be the same region after all.
  bool may_pair(const RecordedRegion& recorded, const model::Region& live) const;

  // The pairs whose addresses differ, by recorded address.
  const AddressMap<Pairing>& displaced() const { return displaced_; }

 private:
  void pair(const Pairing& pairing);
  void unpair(const RecordedRegion* recorded);

  const RecordedRegion* take_lock(model::RegionIdentity identity);
  const RecordedRegion* find(model::RegionIdentity identity, std::string_view thread) const;

  const std::set<std::string_view>& recorded_threads_;
  std::map<std::string, std::string, std::less<>> threads_;  // from live to recorded
  std::set<model::RegionPtr> live_;
  std::map<model::RegionIdentity, const RecordedRegion*> by_identity_;
  std::map<model::RegionIdentity, std::deque<const RecordedRegion*>> locks_;  // yet to be made
  std::set<model::RegionIdentity> unsteady_;                                  // likenesses
  std::map<const model::Region*, const RecordedRegion*> unused_locks_;
  std::map<const RecordedRegion*, Pairing> pairs_;
  std::map<const model::Region*, const RecordedRegion*> by_live_;
  std::set<const RecordedRegion*> confirmed_;
  AddressMap<Pairing> displaced_;
};

}  // namespace hsarr::replayer
