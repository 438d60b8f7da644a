// Decides which regions a kernel can reach: those that its arguments point into, its module's
// variables, and any that pointers in those lead to. Where such pointers cannot be read, they are
// known from the uploads that put them there, and from the kernels that were handed both regions.
//
// What a kernel may reach beyond every region is a gap.
#pragma once

#include <set>

#include "core/interpose/live_work.h"

namespace hsarr::recorder {

// Its user serialises all calls.
class Reach {
 public:
  explicit Reach(const interpose::DeviceMap& map) : map_(map) {}

  void add(const model::RegionPtr& region);
  void remove(const model::RegionPtr& region) { targets_.erase(region.get()); }
  void clear() { targets_.clear(); }
  void expect_ordinary_memory() { expects_ordinary_memory_ = true; }

  // To be shown bytes that a region holds. It sets `has_addresses` if any word looks like one.
  std::function<void(std::string_view)> pointer_finder(const model::RegionPtr& holder,
                                                       bool* has_addresses = nullptr);
  void note_copy(const model::RegionPtr& from, const model::RegionPtr& to);

  // The pointers that `visit` finds in a region are followed too.
  void for_each_reached(const model::Work& dispatch, uint32_t author,
                        const std::function<void(const model::RegionPtr&)>& visit);

 private:
  struct Targets {
    std::set<model::RegionPtr> found;
    // For a region that cannot be read: all that each thread's kernels were handed with it.
    std::map<uint32_t, std::set<model::RegionPtr>> handed_with;
  };

  std::vector<model::RegionPtr> named_by(const model::Work& dispatch) const;
  void look_for_gaps(const model::Work& dispatch);
  bool may_follow(const model::Work& dispatch, const code::Argument& argument, uint32_t at) const;

  const interpose::DeviceMap& map_;
  std::map<const model::Region*, Targets> targets_;
  uint64_t lowest_ = UINT64_MAX;  // address in any region so far
  uint64_t highest_ = 0;
  bool expects_ordinary_memory_ = false;
  std::set<std::string, std::less<>> kernels_with_gaps_;
};

}  // namespace hsarr::recorder
