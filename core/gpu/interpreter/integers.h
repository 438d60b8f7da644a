// What one lane of an instruction computes from integers and bits. Scalar, vector, packed and
// atomic instructions share these, and many serve floats too. A result is cut to its type
// afterwards.
#pragma once

#include <algorithm>
#include <limits>

#include "core/gpu/encoding.h"
#include "core/gpu/interpreter/types.h"

namespace hsarr::gpu::lane {

// NOLINTBEGIN(readability-identifier-naming): these are used as functions.

// Marks a function whose result can be clamped. It is then given 64-bit arguments.
template <class Function>
struct Saturable : Function {
  static constexpr bool kIsSaturable = true;
};
template <class Function>
Saturable(Function) -> Saturable<Function>;

template <class T>
constexpr int kWidth = 8 * sizeof(T);

template <class T>
auto natural(T value) {
  return static_cast<std::make_unsigned_t<T>>(value);
}

// `count` bits from bit `first` on, with the sign if the type has one.
template <class T>
T field(T value, uint32_t first, uint32_t count) {
  if (count == 0) return 0;
  const uint32_t unused = kWidth<T> - std::min<uint32_t>(count, kWidth<T>);
  return static_cast<T>((value >> first) << unused) >> unused;
}

inline constexpr auto same = [](auto a) { return a; };
inline constexpr Saturable add{[](auto a, auto b, auto... more) { return ((a + b) + ... + more); }};
inline constexpr Saturable subtract{[](auto a, auto b) { return a - b; }};
inline constexpr Saturable subtract_from{[](auto a, auto b) { return b - a; }};
inline constexpr Saturable multiply{[](auto a, auto b) { return a * b; }};
inline constexpr Saturable multiply_add{[](auto a, auto b, auto c) { return a * b + c; }};
inline constexpr auto multiply_high = []<class T>(T a, T b) {
  using Wide = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
  return Wide{a} * b >> 32;
};
inline constexpr auto absolute = [](int32_t a) { return a < 0 ? -a : a; };
inline constexpr auto absolute_difference = [](int32_t a, int32_t b) { return absolute(a - b); };

inline constexpr auto add_carrying = [](uint32_t a, uint32_t b, bool carry = false) {
  const uint32_t sum = a + b + (carry ? 1 : 0);
  return Flagged<uint32_t>{sum, ((a & b) | ((a | b) & ~sum)) >> 31};
};
inline constexpr auto subtract_borrowing = [](uint32_t a, uint32_t b, bool borrow = false) {
  const uint32_t rest = a - b - (borrow ? 1 : 0);
  return Flagged<uint32_t>{rest, ((~a & b) | ((~a | b) & rest)) >> 31};
};
template <const auto& Function>
inline constexpr auto overflowing = [](int32_t a, int32_t b) {
  const int64_t exact = Function(int64_t{a}, int64_t{b});
  return Flagged<int32_t>{static_cast<int32_t>(exact), exact != static_cast<int32_t>(exact)};
};
template <int Shift>
inline constexpr auto shift_add_carrying = [](uint32_t a, uint32_t b) {
  const uint64_t sum = (uint64_t{a} << Shift) + b;
  return Flagged<uint32_t>{static_cast<uint32_t>(sum), sum > UINT32_MAX};
};
// The flag is the sum's 65th bit.
inline constexpr auto multiply_add_wide = []<class Wide>(auto a, auto b, Wide c) {
  const Wide product = Wide{a} * b;
  const Wide sum = product + c;
  const Wide carries = (product & c) | ((product | c) & ~sum);
  const uint64_t top = std::is_signed_v<Wide> ? carries ^ product ^ c : carries;
  return Flagged<Wide>{sum, static_cast<uint32_t>(top >> 63)};
};

inline constexpr auto bit_not = [](auto a) { return ~a; };
inline constexpr auto bit_and = [](auto a, auto b) { return a & b; };
inline constexpr auto bit_or = [](auto a, auto... more) { return (a | ... | more); };
inline constexpr auto bit_xor = [](auto a, auto b) { return a ^ b; };
inline constexpr auto and_not = [](auto a, auto b) { return a & ~b; };
inline constexpr auto or_not = [](auto a, auto b) { return a | ~b; };
inline constexpr auto bit_nand = [](auto a, auto b) { return ~(a & b); };
inline constexpr auto bit_nor = [](auto a, auto b) { return ~(a | b); };
inline constexpr auto bit_xnor = [](auto a, auto b) { return ~(a ^ b); };
inline constexpr auto insert_bits = [](auto mask, auto a, auto b) {
  return (mask & a) | (~mask & b);
};
inline constexpr auto shift_left = []<class T>(T a, uint32_t by) { return a << by % kWidth<T>; };
inline constexpr auto shift_right = []<class T>(T a, uint32_t by) { return a >> by % kWidth<T>; };
inline constexpr auto select = [](auto a, auto b, bool takes_a) { return takes_a ? a : b; };

template <const auto& Function>
inline constexpr auto reversed =
    [](auto a, auto b, auto... more) { return Function(b, a, more...); };
template <const auto& First, const auto& Second>
inline constexpr auto chain = [](auto a, auto b, auto c) { return Second(First(a, b), c); };

template <int Holds>
inline constexpr auto compare = [](auto a, auto b) -> bool {
  constexpr int kOrdered = (Holds & kUnordered) != 0 ? ~Holds & 7 : Holds;
  bool found = false;
  if constexpr (kOrdered == kLess) found = a < b;
  if constexpr (kOrdered == kEqual) found = a == b;
  if constexpr (kOrdered == kGreater) found = a > b;
  if constexpr (kOrdered == (kLess | kEqual)) found = a <= b;
  if constexpr (kOrdered == (kGreater | kEqual)) found = a >= b;
  if constexpr (kOrdered == (kLess | kGreater)) found = (int{a < b} | int{a > b}) != 0;
  if constexpr (kOrdered == 7) found = (int{a <= b} | int{a > b}) != 0;
  return found != ((Holds & kUnordered) != 0);
};

// Among floats a NaN loses to a number, and -0 is less than 0.
template <bool IsLeast>
inline constexpr auto extreme = []<class T>(T a, T b) -> T {
  const T picked = (IsLeast ? b < a : b > a) ? b : a;
  if constexpr (std::is_floating_point_v<T>) {
    const auto x = std::bit_cast<BitsOf<T>>(a);
    const auto y = std::bit_cast<BitsOf<T>>(b);
    const T of_numbers = a == b ? std::bit_cast<T>(IsLeast ? x | y : x & y) : picked;
    return std::isnan(a) ? b : of_numbers;
  }
  return picked;
};
inline constexpr auto minimum = extreme<true>;
inline constexpr auto maximum = extreme<false>;
inline constexpr auto median = []<class T>(T a, T b, T c) {
  const bool has_nan = std::isnan(a) || std::isnan(b) || std::isnan(c);
  return has_nan ? minimum(minimum(a, b), c) : maximum(minimum(a, b), minimum(maximum(a, b), c));
};
template <int Holds>
inline constexpr auto first_if = []<class T>(T a, T b) {
  return Flagged<T>{compare<Holds>(a, b) ? a : b, compare<Holds>(a, b)};
};

inline constexpr auto extract = [](auto a, uint32_t first, uint32_t count) {
  return field(a, first % 32, count % 32);
};
inline constexpr auto extract_packed = []<class T>(T a, uint32_t both) {
  return field(a, both % kWidth<T>, both >> 16 & 127);
};
template <class T>
inline constexpr auto bit_mask = [](uint32_t count, uint32_t first) {
  return ((T{1} << count % kWidth<T>)-1) << first % kWidth<T>;
};
inline constexpr auto align_bits = [](uint32_t high, uint32_t low, uint32_t by) {
  return low >> by % 32 | high << 1 << (31 - by % 32);
};
inline constexpr auto align_bytes = [](uint32_t high, uint32_t low, uint32_t by) {
  return align_bits(high, low, 8 * by);
};
template <bool Value>
inline constexpr auto has_bit =
    [](auto a, uint32_t at) { return (shift_right(a, at) & 1) == Value; };
template <bool Value>
inline constexpr auto set_bit = []<class T>(uint32_t at, T a) {
  return Value ? a | shift_left(T{1}, at) : a & ~shift_left(T{1}, at);
};

inline constexpr auto count_ones = [](auto a, auto... more) {
  return (std::popcount(a) + ... + more);
};
inline constexpr auto count_zeros = [](auto a) { return std::popcount(~a); };
inline constexpr auto lowest_one = [](auto a) { return a == 0 ? -1 : std::countr_zero(a); };
inline constexpr auto lowest_zero = [](auto a) { return lowest_one(~a); };
// Counting from the top, the first bit that is set, or that differs from the sign.
inline constexpr auto highest_bit = []<class T>(T a) {
  const auto bits = natural(std::is_signed_v<T> ? a ^ a >> (kWidth<T> - 1) : a);
  return bits == 0 ? -1 : std::countl_zero(bits);
};
template <int First>
inline constexpr auto count_lanes_below = [](uint32_t mask, uint32_t more, uint32_t lane) {
  return std::popcount(mask & static_cast<uint32_t>(low_bits(lane) >> First)) + more;
};
inline constexpr auto reverse_bits = []<class T>(T a) {
  for (int by = kWidth<T> / 2; by > 0; by /= 2) {
    const T mask = ~T{0} / ((T{1} << by) + 1);
    a = (a >> by & mask) | (a & mask) << by;
  }
  return a;
};
// Each `From` bits give `To` bits, which say whether any of them is set.
template <int From, int To>
inline constexpr auto regroup_bits = []<class T>(T a) {
  uint64_t result = 0;
  for (int i = 0; i < kWidth<T> / From; ++i) {
    if (field(a, i * From, From) != 0) result |= low_bits(To) << i * To;
  }
  return result;
};

template <int FirstOfA, int FirstOfB>
inline constexpr auto pack_halves =
    [](uint32_t a, uint32_t b) { return (a >> FirstOfA & 0xffff) | b >> FirstOfB << 16; };
template <class To>
inline constexpr auto saturate = []<class T>(T a) {
  return static_cast<To>(
      std::clamp<T>(a, std::numeric_limits<To>::min(), std::numeric_limits<To>::max()));
};
template <const auto& Convert>
inline constexpr auto pack_converted = [](auto a, auto b) {
  return uint32_t{natural(Convert(a))} | uint32_t{natural(Convert(b))} << 16;
};
inline constexpr auto pack_saturated_bytes = [](int32_t both) {
  return saturate<uint8_t>(field(both, 0, 16)) | saturate<uint8_t>(both >> 16) << 8;
};
inline constexpr auto permute_bytes = [](uint32_t high, uint32_t low, uint32_t selectors) {
  uint32_t result = 0;
#pragma GCC unroll 4
  for (int at = 0; at < 32; at += 8) {
    const uint32_t selector = selectors >> at & 255;
    const uint32_t byte = (selector < 4 ? low : high) >> selector % 4 * 8;
    const uint32_t sign = 0 - ((selector < 10 ? low : high) >> (15 + selector % 2 * 16) & 1);
    result |= ((selector < 8 ? byte : selector < 12 ? sign : selector == 12 ? 0 : 255) & 255) << at;
  }
  return result;
};

// These take words as lists of smaller numbers.
template <class T, int Bits>
inline constexpr Saturable dot{[](uint32_t a, uint32_t b, auto sum) {
#pragma GCC unroll 8
  for (int at = 0; at < 32; at += Bits)
    sum += static_cast<decltype(sum)>(field<T>(a, at, Bits)) * field<T>(b, at, Bits);
  return sum;
}};
template <int Bits, int Shift = 0, bool SkipsZeros = false>
inline constexpr Saturable sum_differences{[](uint32_t a, uint32_t b, auto sum) {
  for (int at = 0; at < 32; at += Bits) {
    const uint32_t x = field(a, at, Bits);
    const uint32_t y = field(b, at, Bits);
    if (!SkipsZeros || y != 0) sum += (std::max(x, y) - std::min(x, y)) << Shift;
  }
  return sum;
}};
// Four such sums, of the bytes from each of the first four on.
template <bool SkipsZeros>
inline constexpr auto slide_differences = []<class T>(uint64_t a, uint32_t b, T sums) {
  constexpr int kBits = kWidth<T> / 4;
  T result = 0;
  for (int i = 0; i < 4; ++i) {
    const uint32_t sum =
        sum_differences<8, 0, SkipsZeros>(a >> 8 * i, b, uint32_t(sums >> kBits * i));
    result |= T{sum & low_bits(kBits)} << kBits * i;
  }
  return result;
};
inline constexpr auto average_bytes = [](uint32_t a, uint32_t b, uint32_t rounding) {
  uint32_t result = 0;
  for (int at = 0; at < 32; at += 8)
    result |= (field(a, at, 8) + field(b, at, 8) + field(rounding, at, 1)) / 2 << at;
  return result;
};

// Atomic operations take the old value first.
inline constexpr auto exchange = [](auto /*old*/, auto value) { return value; };
inline constexpr auto exchange_if = [](auto old, auto value, auto expected) {
  return old == expected ? value : old;
};
inline constexpr auto store_if = [](auto old, auto expected, auto value) {
  return exchange_if(old, value, expected);
};
inline constexpr auto increment = [](auto old, auto limit) { return old >= limit ? 0 : old + 1; };
inline constexpr auto decrement = [](auto old, auto limit) {
  return old == 0 || old > limit ? limit : old - 1;
};
inline constexpr auto wrap = [](auto old, auto less, auto more) {
  return old >= less ? old - less : old + more;
};

// NOLINTEND(readability-identifier-naming)

}  // namespace hsarr::gpu::lane
