// Remembers what a region held, so that what a kernel changed in it can be found.
//
// A copy shows exactly which words changed, and so leaves the program's own words beside them alone
// on replay. Copies share a budget; past it, and for all but small regions of device memory, there
// is only a hash of each page, and changed pages are logged whole.
#pragma once

#include <functional>

#include "core/interpose/device_map.h"
#include "recorder/device/write_set.h"

namespace hsarr::recorder {

class Shadow {
 public:
  using Visitor = std::function<void(std::string_view bytes)>;

  // `visit` sees all that the region holds. `budget` is the bytes left for copies.
  Shadow(const model::Region& region, const interpose::DeviceMap& map, size_t& budget,
         const Visitor& visit);
  ~Shadow() { budget_ += copy_.size(); }
  Shadow(const Shadow&) = delete;
  Shadow& operator=(const Shadow&) = delete;

  // As interpose::digest_of gives it, at the start.
  uint64_t digest() const { return digest_; }

  // A hash of what it holds now. Only for a region that is too large to be copied.
  uint64_t contents() const { return log::hash_of(log::bytes_of_all(page_hashes_)).low; }
  // Everything then counts as changed.
  void forget_contents();

  // Adds what has changed since the last time, and shows it to `visit`.
  void take_changes(WriteSet& changes, const Visitor& visit);

  // Takes what some bytes hold now as no change.
  void absorb(uint64_t offset, uint64_t size);

 private:
  template <class Visit>
  void for_each_page(uint64_t begin, uint64_t end, const Visit& visit);

  const model::Region& region_;
  const interpose::DeviceMap& map_;
  size_t& budget_;
  uint64_t digest_ = 0;
  std::string copy_;
  std::vector<uint64_t> page_hashes_;
};

}  // namespace hsarr::recorder
