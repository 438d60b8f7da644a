#include "core/base/byte_ranges.h"

#include <gtest/gtest.h>

#include <random>

namespace hsarr {
namespace {

TEST(ByteSet, HoldsWhatWasAddedAndNotRemovedInTheFewestPieces) {
  constexpr size_t kBytes = 40;
  std::mt19937 random(1);
  ByteSet set;
  std::string expected(kBytes, '.');
  for (int step = 0; step < 2000; ++step) {
    const uint64_t begin = random() % kBytes;
    const ByteRange range{begin, std::min(kBytes, begin + random() % 12)};
    const bool adds = random() % 2 == 0;
    adds ? set.add(range) : set.remove(range);
    expected.replace(begin, range.size(), range.size(), adds ? 'x' : '.');

    std::string held(kBytes, '.');
    set.for_each(kAllBytes, [&](ByteRange piece) {
      held.replace(piece.begin, piece.size(), piece.size(), 'x');
    });
    ASSERT_EQ(held, expected) << "at step " << step;
    size_t pieces = 0;
    for (size_t at = 0; at < kBytes; ++at)
      pieces += held[at] == 'x' && (at == 0 || held[at - 1] == '.') ? 1 : 0;
    ASSERT_EQ(set.piece_count(), pieces) << "at step " << step;
  }
}

}  // namespace
}  // namespace hsarr
