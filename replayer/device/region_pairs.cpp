#include "replayer/device/region_pairs.h"

#include <algorithm>

#include "core/analysis/work/work_comparison.h"
#include "core/code/module.h"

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

std::optional<uint64_t> Pairing::live_offset(uint64_t offset) const {
  if (!analysis::is_rebuilt(*recorded, *live)) return shift + offset;
  if (!recorded->module() || !live->module()) return std::nullopt;
  return live->module()->counterpart(*recorded->module(), offset);
}

RegionPairs::RegionPairs(DeviceLog& log) : recorded_threads_(log.device_threads()) {
  for (const auto& recorded : log.regions()) {
    const RecordedRegion& region = *recorded;
    if (region.kind() == RegionKind::locked) {
      locks_[region.identity].push_back(&region);
      continue;
    }
    by_identity_[comparable(region.identity)] = &region;
    if (log.is_threaded() && (!region.is_kernel_operand || region.kind() == RegionKind::code)) {
      unsteady_.insert(likeness_of(region.identity));
    }
  }
}

const RecordedRegion* RegionPairs::find(RegionIdentity identity, std::string_view thread) const {
  identity.lineage = thread;
  const auto found = by_identity_.find(comparable(identity));
  return found == by_identity_.end() ? nullptr : found->second;
}

std::string_view RegionPairs::thread_as(std::string_view live) const {
  const auto found = threads_.find(live);
  return found == threads_.end() ? live : found->second;
}

void RegionPairs::pair_threads(std::string_view live, std::string_view recorded) {
  threads_[std::string(live)] = std::string(recorded);
  // The thread's own go last, so that they win. Others get back what an earlier try took from them.
  for (const bool are_own : {false, true}) {
    for (const model::RegionPtr& region : live_) {
      const RecordedRegion* present = of(region.get());
      const std::string& maker = region->identity.lineage;
      if ((maker == live) != are_own || confirmed_.contains(present)) continue;
      if (are_own) unpair(present);
      const RecordedRegion* partner = find(region->identity, thread_as(maker));
      if (partner && !of(region.get()) && !confirmed_.contains(partner) &&
          (are_own || !of(partner))) {
        pair({partner, region});
      }
    }
  }
}

const RecordedRegion* RegionPairs::recorded_as(const RegionIdentity& identity) {
  const std::string& live = identity.lineage;
  if (!live.empty() && !threads_.contains(live)) {
    const auto is_likely = [&](std::string_view thread) {
      const auto stands_for_it = [&](const auto& entry) { return entry.second == thread; };
      return find(identity, thread) && std::ranges::none_of(threads_, stands_for_it);
    };
    const auto guess = recorded_threads_.contains(live)
                           ? recorded_threads_.end()
                           : std::ranges::find_if(recorded_threads_, is_likely);
    threads_[live] = guess == recorded_threads_.end() ? std::string_view(live) : *guess;
  }
  return find(identity, thread_as(live));
}

// Work pairs the locks that it names, but a kernel may also reach one through a stored pointer.
const RecordedRegion* RegionPairs::take_lock(RegionIdentity identity) {
  identity.lineage = thread_as(identity.lineage);
  const auto found = locks_.find(identity);
  if (found == locks_.end() || found->second.empty()) return nullptr;
  const RecordedRegion* const next = found->second.front();
  found->second.pop_front();
  return next;
}

const RecordedRegion* RegionPairs::add(const model::RegionPtr& live) {
  live_.insert(live);
  const RecordedRegion* recorded = recorded_as(live->identity);
  if (live->kind() == RegionKind::locked) recorded = take_lock(live->identity);
  if (!recorded || confirmed_.contains(recorded)) return nullptr;
  if (live->kind() == RegionKind::locked && recorded->changes.empty()) {
    unused_locks_[live.get()] = recorded;
    return nullptr;
  }
  pair({recorded, live});
  return recorded;
}

void RegionPairs::use_lock(const model::RegionPtr& live) {
  const auto unused = unused_locks_.extract(live.get());
  if (unused && !of(live.get()) && !confirmed_.contains(unused.mapped()))
    pair({unused.mapped(), live});
}

void RegionPairs::remove(const model::RegionPtr& live) {
  unpair(of(live.get()));
  unused_locks_.erase(live.get());
  live_.erase(live);
}

void RegionPairs::pair(const Pairing& pairing) {
  unpair(pairing.recorded);
  unpair(of(pairing.live.get()));
  pairs_[pairing.recorded] = pairing;
  by_live_[pairing.live.get()] = pairing.recorded;
  if (pairing.live->base + pairing.shift != pairing.recorded->base ||
      analysis::is_rebuilt(*pairing.recorded, *pairing.live)) {
    displaced_.insert(pairing.recorded->base, pairing.recorded->size(), pairing);
  }
}

void RegionPairs::unpair(const RecordedRegion* recorded) {
  const auto found = pairs_.find(recorded);
  if (found == pairs_.end()) return;
  by_live_.erase(found->second.live.get());
  pairs_.erase(found);
  const auto* moved = displaced_.starting_at(recorded->base);
  if (moved && moved->value.recorded == recorded) displaced_.erase(recorded->base);
}

void RegionPairs::confirm(const Pairing& pairing) {
  pair(pairing);
  confirmed_.insert(pairing.recorded);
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
