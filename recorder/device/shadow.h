// Remembers what a region held, page by page, so that what has changed in it can be found.
//
// A copy of a page shows exactly which words changed, and what they were. Copies share a budget.
// Other pages have only a hash, and change as a whole.
#pragma once

#include <functional>

#include "core/base/byte_ranges.h"
#include "core/interpose/device_map.h"

namespace hsarr::recorder {

constexpr uint64_t kPageBytes = 4096;

// Offsets count from the region's base.
class Shadow {
 public:
  // `before` is empty if it is not known.
  using Visitor =
      std::function<void(uint64_t offset, std::string_view now, std::string_view before)>;

  // `budget` is the bytes left for copies.
  Shadow(const model::Region& region, size_t& budget) : region_(region), budget_(budget) {}
  ~Shadow() { budget_ += copies_.size() * kPageBytes; }
  Shadow(const Shadow&) = delete;
  Shadow& operator=(const Shadow&) = delete;

  // Reads the pages of a range, and shows `changed` what differs from the last time, in rising
  // order. All of a page that has never been read does. False if some could not be read.
  bool look(ByteRange range, bool wants_copies, const Visitor& changed);
  // These pages may have changed unseen, so at the next look they too change as a whole.
  void pass_over(ByteRange pages) { stale_.add(pages); }

  // Takes bytes that the caller has read as no change.
  void store(uint64_t offset, std::string_view bytes);

 private:
  using Page = std::array<char, kPageBytes>;

  void look_at_page(uint64_t offset, std::string_view live, bool wants_copy,
                    const Visitor& changed);

  const model::Region& region_;
  size_t& budget_;
  std::map<uint64_t, Page> copies_;  // by offset
  std::vector<uint64_t> hashes_;     // by number; 0 if it is not known
  ByteSet stale_;
};

}  // namespace hsarr::recorder
