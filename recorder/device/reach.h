// Decides what a kernel can read and write of the memory that the CPU sees.
//
// Its code says where it writes from each argument (core/gpu/footprint.h). A region has *escaped*
// once its address may be in memory: in an upload, in other memory that a kernel was given, or
// stored by a kernel. A kernel that follows pointers which it has loaded reaches all of those.
//
// What a kernel may reach beyond every region is a gap.
#pragma once

#include <set>

#include "core/base/byte_ranges.h"
#include "core/gpu/footprint.h"
#include "core/interpose/live_work.h"
#include "recorder/device/recycled.h"

namespace hsarr::recorder {

// Its user serialises all calls.
class Reach {
 public:
  // Offsets count from the region's base.
  struct Write {
    ByteRange range;
    gpu::Density density = gpu::Density::sparse;

    // So all of it is the kernel's own.
    bool is_dense() const { return density == gpu::Density::dense; }
  };
  struct Reached {
    model::RegionPtr region;
    bool is_given = true;  // and not only assumed
    std::vector<uint64_t> pointers;
    std::vector<Write> writes;  // which do not overlap
  };

  explicit Reach(const interpose::DeviceMap& map) : map_(map) {}

  void add(const model::RegionPtr& region);
  void remove(const model::RegionPtr& region);
  void clear();
  // The CPU sees some of it from now on.
  void note_visible(const model::RegionPtr& region);
  void expect_ordinary_memory() { expects_ordinary_memory_ = true; }

  // Whether any kernel so far can have written a region.
  bool may_be_written(const model::Region& region) const {
    return has_assumed_everything_ || written_.contains(&region);
  }
  void note_written(const model::Region& region) { written_.insert(&region); }

  struct Found {
    bool has_addresses = false;         // or words that look like them
    bool has_moving_addresses = false;  // of locked memory, which lies elsewhere in each run
  };
  // To be shown bytes that kernels can read.
  void find_pointers(std::string_view bytes, Found& found);

  // The visible regions that a dispatch reaches. If it follows pointers, `search` is given each of
  // them to show to find_pointers().
  std::vector<Reached> of(const model::Work& dispatch,
                          const std::function<void(const Reached&)>& search);
  // All of them, as if it could write anywhere.
  std::vector<Reached> everything(const model::Work& dispatch);

 private:
  struct Pointer {
    uint32_t at;  // in the arguments
    model::RegionPtr region;
  };

  RecycledVector<Pointer> pointers_of(const model::Work& dispatch);
  void escape(const model::RegionPtr& region);
  void look_for_gap(const model::Work& dispatch, uint32_t at, const model::Region* region);
  bool may_follow(const model::Work& dispatch, const code::Argument& argument, uint32_t at) const;

  const interpose::DeviceMap& map_;
  std::set<model::RegionPtr> visible_;
  std::set<model::RegionPtr> escaped_;  // of those
  std::set<const model::Region*> written_;
  uint64_t lowest_ = UINT64_MAX;  // address in any region so far
  uint64_t highest_ = 0;
  bool has_assumed_everything_ = false;
  bool expects_ordinary_memory_ = false;
  bool has_ordinary_memory_escaped_ = false;
  std::set<std::string, std::less<>> kernels_with_gaps_;
};

}  // namespace hsarr::recorder
