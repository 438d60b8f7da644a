// Which words of untyped data are taken for numbers, though they lie inside an allocation.
#include "core/model/pointer_words.h"

#include <gtest/gtest.h>

#include <vector>

namespace hsarr::model {
namespace {

template <class T>
bool is_in_a_ramp(const std::vector<T>& values, size_t at) {
  return model::is_in_a_ramp(
      {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)}, at);
}

TEST(PointerWords, NumbersInEqualStepsAreARampUpToItsEnds) {
  for (const int step : {1, 3, 0, -2}) {
    std::vector<int> ramp(6);
    for (int value = 0x7f3a; int& number : ramp) number = value += step;
    for (const size_t at : {0, 8, 16}) EXPECT_TRUE(is_in_a_ramp(ramp, at)) << step << " " << at;
  }
}

TEST(PointerWords, APointerIsNoRamp) {
  using Words = std::vector<uint64_t>;
  EXPECT_FALSE(is_in_a_ramp(Words{0x7f3b'0000'7f3a}, 0));
  EXPECT_FALSE(is_in_a_ramp(Words{0, 0x7f3b'0000'7f3a, 0}, 8));
  // The second's halves, and the low half of the third, do rise in equal steps.
  EXPECT_FALSE(is_in_a_ramp(Words{0x7f3c'0000'7f30, 0x7f3c'0000'7f38, 0x7f3c'0000'7f40}, 8));
}

}  // namespace
}  // namespace hsarr::model
