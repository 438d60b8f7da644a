#include "replayer/device/region_pairs.h"

#include "core/analysis/work/work_comparison.h"

namespace hsarr::replayer {
namespace {

using analysis::likeness_of;
using model::RegionIdentity;
using model::RegionKind;

// Runtimes round a code image's size differently.
RegionIdentity comparable(RegionIdentity identity) {
  if (identity.kind == RegionKind::code) identity.size = 0;
  return identity;
}

}  // namespace

RegionPairs::RegionPairs(DeviceLog& log) {
  for (const auto& recorded : log.regions()) {
    const RecordedRegion& region = *recorded;
    if (region.kind() == RegionKind::locked) continue;
    by_identity_[comparable(region.identity)] = &region;
    if (log.is_threaded() && (!region.is_kernel_operand || region.kind() == RegionKind::code)) {
      unsteady_.insert(likeness_of(region.identity));
    }
  }
}

const RecordedRegion* RegionPairs::recorded_as(const RegionIdentity& identity) const {
  const auto found = by_identity_.find(comparable(identity));
  return found == by_identity_.end() ? nullptr : found->second;
}

const RecordedRegion* RegionPairs::add(const model::RegionPtr& live) {
  const RecordedRegion* recorded = recorded_as(live->identity);
  if (!recorded || confirmed_.contains(recorded)) return nullptr;
  pair({recorded, live});
  return recorded;
}

void RegionPairs::remove(const model::RegionPtr& live) { unpair(of(live.get())); }

void RegionPairs::pair(const Pairing& pairing) {
  unpair(pairing.recorded);
  unpair(of(pairing.live.get()));
  pairs_[pairing.recorded] = pairing;
  by_live_[pairing.live.get()] = pairing.recorded;
}

void RegionPairs::unpair(const RecordedRegion* recorded) {
  const auto found = pairs_.find(recorded);
  if (found == pairs_.end()) return;
  by_live_.erase(found->second.live.get());
  pairs_.erase(found);
  const auto moved = displaced_.find(recorded->base);
  if (moved != displaced_.end() && moved->second.recorded == recorded) displaced_.erase(moved);
}

void RegionPairs::confirm(const Pairing& pairing) {
  pair(pairing);
  confirmed_.insert(pairing.recorded);
  if (pairing.live_address(0) != pairing.recorded->base)
    displaced_[pairing.recorded->base] = pairing;
}

const Pairing* RegionPairs::of(const RecordedRegion* recorded) const {
  const auto found = pairs_.find(recorded);
  return found == pairs_.end() ? nullptr : &found->second;
}

const RecordedRegion* RegionPairs::of(const model::Region* live) const {
  const auto found = by_live_.find(live);
  return found == by_live_.end() ? nullptr : found->second;
}

bool RegionPairs::may_pair(const RecordedRegion& recorded, const model::Region& live) const {
  return likeness_of(recorded.identity) == likeness_of(live.identity) &&
         unsteady_.contains(likeness_of(recorded.identity)) && !confirmed_.contains(&recorded) &&
         !confirmed_.contains(of(&live));
}

}  // namespace hsarr::replayer
