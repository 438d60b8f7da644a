// One region, as the recorder watches it: which of its bytes the CPU sees, which of those pending
// work may write, and what has changed there.
//
// A kernel *claims* the bytes that it may write, from its launch until it is seen to be over. They
// are compared at both ends. A change to claimed bytes is logged, as the next of the region's one
// series, and any other change is the host's and is not.
#pragma once

#include "recorder/device/reach.h"
#include "recorder/device/shadow.h"
#include "recorder/device/stream_words.h"
#include "recorder/device/write_set.h"

namespace hsarr::recorder {

// Offsets count from the region's base. Its user serialises all calls.
class WatchedRegion {
 public:
  // What has been asked of some bytes since the region last had nothing pending.
  struct Use {
    uint32_t kernels = 0;  // that are pending
    uint32_t transfers = 0;
    uint64_t last_kernel = 0;  // by number
    uint64_t last_writer = 0;
  };

  // Of pages, so that their changes are known by words (shadow.h). Only lasting ones are sure to be
  // compared at every launch.
  enum class Copies : uint8_t { none, spare, lasting };

  using Visitor = std::function<void(uint64_t offset, std::string_view bytes)>;

  WatchedRegion(model::RegionPtr watched, const interpose::DeviceMap& map, size_t& budget)
      : region(std::move(watched)), map_(map), shadow_(*region, budget) {}

  // Each piece of pending work holds the region once for each range that it reads or writes.
  void hold() { ++holds_; }
  void release();

  void begin_kernel(uint64_t number, ByteRange range);
  void end_kernel(ByteRange range);
  void begin_transfer(uint64_t number, ByteRange range);
  void end_transfer(ByteRange range);
  // The sums, and the latest numbers, over a range.
  Use use_of(ByteRange range) const;
  // Whether no pending work may write there.
  bool is_idle(ByteRange range) const;

  // Logs what has changed in the claimed bytes of a range. `work` is the one kernel that can have
  // done it, if that is known.
  void compare(ByteRange range, Copies copies, uint64_t work = 0);
  // The same, for only the pages that kernels are likely to change or that have never been read.
  void compare_likely_pages(ByteRange range, Copies copies);
  // Logs all that a range holds as changed.
  void log_as_changed(ByteRange range);
  // Shows the visible part of a range to `visit`. The second also takes it as no change.
  void read(ByteRange range, const Visitor& visit) const;
  void absorb(ByteRange range, const Visitor& visit);
  // Until thaw(), those two show these bytes as they were when first frozen.
  void freeze(ByteRange range);
  void thaw();

  // The CPU sees some more pages, and `visit` is shown what they hold. Any work up to `last_work`
  // may be in the middle of them.
  void reveal(ByteRange pages, uint64_t last_work, const Visitor& visit);

  ByteRange all() const { return {0, region->size()}; }

  const model::RegionPtr region;
  ByteSet visible;
  StreamWords stream_words;  // which are no changes

 private:
  class ChangeLogger;

  void overlay_frozen(uint64_t offset, std::string& bytes) const;

  const interpose::DeviceMap& map_;
  Shadow shadow_;
  ByteMap<Use> uses_;
  size_t holds_ = 0;
  std::map<uint64_t, std::string> frozen_;  // by offset
  ByteSet frozen_bytes_;
  ByteSet read_;
  ByteSet likely_;  // pages that kernels have changed, or that have lasting copies
};

}  // namespace hsarr::recorder
