// What is known of a number that differs among a kernel's work-items: its least and its most.
#pragma once

#include <algorithm>
#include <array>

#include "core/gpu/instruction.h"

namespace hsarr::gpu {

// Wide enough that no formula overflows it. The default is any 32-bit word.
struct Interval {
  __uint128_t least = 0;
  __uint128_t most = UINT32_MAX;

  static constexpr Interval of(__uint128_t value) { return {value, value}; }

  bool operator==(const Interval&) const = default;
  bool is_exact() const { return least == most; }

  Interval operator+(const Interval& other) const {
    return {least + other.least, most + other.most};
  }
  Interval operator*(const Interval& other) const {
    return {least * other.least, most * other.most};
  }
  Interval operator<<(unsigned count) const { return {least << count, most << count}; }
  Interval operator>>(unsigned count) const { return {least >> count, most >> count}; }

  Interval low_bits(unsigned count) const {
    const __uint128_t mask = (__uint128_t{1} << count) - 1;
    return (*this >> count).is_exact() ? Interval{least & mask, most & mask} : Interval{0, mask};
  }
};

inline Interval either(const Interval& a, const Interval& b) {
  return {std::min(a.least, b.least), std::max(a.most, b.most)};
}

// One or two words. They are kept apart, since code often leaves rubbish in a high word that it
// does not need.
struct Number {
  Interval low;
  Interval high;

  Interval whole() const { return (high << 32) + low; }
};

// Of an instruction whose terms hold these. A result of one word has its carry in `high`.
Number evaluate(const Instruction& instruction, const std::array<Number, 3>& terms);

}  // namespace hsarr::gpu
