// Keeps a tight loop of calls from going through many pages or kernels again for each.
#pragma once

#include <algorithm>
#include <cstddef>

namespace hsarr::replayer {

class Allowance {
 public:
  // Whether a look at so many is to be taken this time.
  bool covers(size_t items) {
    saved_ = std::min(saved_ + kForEachLook, std::max(kMostSaved, items));
    if (saved_ < items) return false;
    saved_ -= items;
    return true;
  }

 private:
  static constexpr size_t kForEachLook = 64;
  static constexpr size_t kMostSaved = 16 << 10;

  size_t saved_ = kMostSaved;
};

}  // namespace hsarr::replayer
