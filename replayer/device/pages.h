// Copies of some of a region's pages, by their offsets.
#pragma once

#include <array>
#include <cstdint>
#include <map>

namespace hsarr::replayer {

constexpr uint64_t kPageBytes = 4096;
// Changes are found, and restored, by words.
constexpr uint64_t kWordBytes = 4;
// Of one region, for the checks that a replay can do without.
constexpr size_t kMostWatchedPages = 4 << 10;

using Page = std::array<char, kPageBytes>;
using Pages = std::map<uint64_t, Page>;

// Null if its page is not there.
inline char* byte_in(Pages& pages, uint64_t offset) {
  const auto page = pages.find(offset / kPageBytes * kPageBytes);
  return page == pages.end() ? nullptr : &page->second[offset % kPageBytes];
}

}  // namespace hsarr::replayer
