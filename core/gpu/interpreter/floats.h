// What one lane of an instruction computes from floats, in the modes that the core has set.
//
// Where the hardware is only accurate to about a unit in the last place, as for reciprocals, roots
// and transcendentals, these give the nearest value.
#pragma once

#include <numbers>

#include "core/gpu/interpreter/integers.h"

namespace hsarr::gpu::lane {

// NOLINTBEGIN(readability-identifier-naming): these are used as functions.

template <class T>
using Limits = std::numeric_limits<T>;

// Some single-precision instructions have no subnormal numbers in any mode.
template <class T>
T flush(T a) {
  return sizeof a == 4 && std::fabs(a) < Limits<T>::min() ? std::copysign(T{0}, a) : a;
}
template <class T>
int biased_exponent(T a) {
  return std::bit_cast<BitsOf<T>>(std::fabs(a)) >> (Limits<T>::digits - 1);
}

inline constexpr auto fused = [](auto a, auto b, auto c) { return std::fma(a, b, c); };
inline constexpr auto unfused = [](float a, float b, float c) {
  return flush(flush(flush(a) * flush(b)) + flush(c));
};
inline constexpr auto unfused_half = [](double a, double b, double c) {
  const auto flushed = [](double x) { return std::fabs(x) < 0x1p-14 ? std::copysign(0, x) : x; };
  const auto rounded = [&](double x) { return flushed(from_half(to_half(x))); };
  return rounded(rounded(flushed(a) * flushed(b)) + flushed(c));
};
// Zero times anything is zero.
inline constexpr auto legacy_multiply = [](float a, float b) {
  return a == 0 || b == 0 ? 0 : a * b;
};
inline constexpr auto legacy_unfused = [](float a, float b, float c) {
  return unfused(legacy_multiply(flush(a), flush(b)), 1, c);
};
inline constexpr auto dot_halves = [](uint32_t a, uint32_t b, float sum) {
  return from_half(a) * from_half(b) + from_half(a >> 16) * from_half(b >> 16) + sum;
};
template <const auto& Function>
inline constexpr auto on_both_halves = [](auto... pairs) {
  return to_half(Function(from_half(pairs)...)) | to_half(Function(from_half(pairs >> 16)...))
                                                      << 16;
};
inline constexpr auto add_bfloat_pairs = [](uint32_t a, uint32_t b) {
  const auto sum = [&](int shift) {
    const auto high = [&](uint32_t pair) { return from_bits<F32>(pair << shift & 0xffff0000); };
    const uint32_t bits = to_bits<F32>(high(a) + high(b));
    return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  };
  return sum(16) | sum(0) << 16;
};

inline constexpr auto truncate = [](auto a) { return std::trunc(a); };
inline constexpr auto round_up = [](auto a) { return std::ceil(a); };
inline constexpr auto round_down = [](auto a) { return std::floor(a); };
inline constexpr auto round_to_even = [](auto a) { return ::roundeven(a); };
template <int Digits>
inline constexpr auto fraction = []<class T>(T a) {
  constexpr T kLargest = 1 - T{1} / (uint64_t{1} << Digits);
  const T rest = a - std::floor(a);
  return rest > kLargest ? kLargest : rest;
};
inline constexpr auto mantissa = [](auto a) {
  int exponent = 0;
  return std::frexp(a, &exponent);
};
inline constexpr auto exponent = [](auto a) {
  return std::isfinite(a) && a != 0 ? std::ilogb(a) + 1 : 0;
};
inline constexpr auto scale = [](auto a, int32_t by) { return std::ldexp(a, by); };
// It stays within a double, so that only the conversion to a half rounds.
inline constexpr auto scale_half = [](double a, int32_t by) {
  return std::ldexp(a, std::clamp(by, -64, 64));
};

template <const auto& Function>
inline constexpr auto approximate =
    []<class T>(T a) { return flush(static_cast<T>(Function(double{flush(a)}))); };
inline constexpr auto reciprocal = [](double a) { return 1 / a; };
inline constexpr auto root = [](double a) { return std::sqrt(a); };
inline constexpr auto reciprocal_root = [](double a) { return 1 / std::sqrt(a); };
inline constexpr auto power_of_two = [](double a) { return std::exp2(a); };
inline constexpr auto logarithm = [](double a) { return std::log2(a); };
// These take whole turns, and are exact at each quarter.
inline constexpr auto sine = [](double turns) {
  const double rest = std::remainder(turns, 1);
  return std::sin(2 * std::numbers::pi *
                  (std::fabs(rest) > 0.25 ? std::copysign(0.5, rest) - rest : rest));
};
inline constexpr auto cosine = [](double turns) {
  return sine(0.25 - std::fabs(std::remainder(turns, 1)));
};

// The classes are signalling and quiet NaN, and then from negative to positive infinity.
template <int MantissaBits>
inline constexpr auto is_in_class = []<class T>(T value, uint32_t classes) {
  using Bits = std::conditional_t<sizeof(T) == 2, uint16_t, BitsOf<T>>;
  constexpr Bits kSign = Bits{1} << (kWidth<Bits> - 1);
  constexpr Bits kNormal = Bits{1} << MantissaBits;
  constexpr Bits kInfinity = kSign - kNormal;
  const auto bits = std::bit_cast<Bits>(value);
  const Bits size = bits & (kSign - 1);
  const int rank = int{size != 0} + int{size >= kNormal} + int{size == kInfinity};
  const int of_number = bits >= kSign ? 5 - rank : 6 + rank;
  return (classes >> (size > kInfinity ? int{size >= kInfinity + kNormal / 2} : of_number) & 1) !=
         0;
};

// A division is a reciprocal and some steps of Newton's, with these three around them. The first
// moves its operands away from the ends of the range, and its flag says that the quotient has
// moved.
template <class T>
constexpr int kDivisionScale = sizeof(T) == 4 ? 64 : 128;
inline constexpr auto scale_for_division = []<class T>(T a, T divisor, T dividend) -> Flagged<T> {
  constexpr int kWidestGap = sizeof(T) == 4 ? 96 : 768;
  constexpr int kTiny = sizeof(T) == 4 ? 23 : 53;
  if (dividend == 0 || divisor == 0) return {Limits<T>::quiet_NaN(), false};
  const T up = std::ldexp(a, kDivisionScale<T>);
  const T down = std::ldexp(a, -kDivisionScale<T>);
  if (biased_exponent(dividend) - biased_exponent(divisor) >= kWidestGap)
    return {a == divisor ? up : a, true};
  if (biased_exponent(divisor) == 0) return {up, false};
  const bool is_quotient_tiny = std::fabs(dividend / divisor) < Limits<T>::min();
  if (std::fabs(divisor) > 1 / Limits<T>::min())
    return {is_quotient_tiny && a != divisor ? a : down, is_quotient_tiny};
  if (is_quotient_tiny) return {a == dividend ? up : a, true};
  return {biased_exponent(dividend) <= kTiny ? up : a, false};
};
inline constexpr auto finish_division = []<class T>(T a, T b, T c, bool has_moved) -> T {
  if (!has_moved) return std::fma(a, b, c);
  if (std::fabs(c) >= 1) return std::ldexp(std::fma(a, b, c), kDivisionScale<T>);
  // The quotient is subnormal. A wider sum that is made odd where it is inexact rounds only once.
  using Wide = std::conditional_t<sizeof(T) == 4, double, __float128>;
  const Wide product = Wide{a} * b;
  const Wide sum = product + c;
  const Wide error = c - sum + product;
  auto bits = std::bit_cast<BitsOf<Wide>>(sum);
  if (error != 0 && bits % 2 == 0) bits += (error > 0) == (sum > 0) ? 1 : -1;
  return static_cast<T>(std::bit_cast<Wide>(bits) * std::ldexp(T{1}, -kDivisionScale<T>));
};
inline constexpr auto fix_division = []<class T>(T quotient, T divisor, T dividend) -> T {
  constexpr int kWidestGap = Limits<T>::digits - Limits<T>::min_exponent + 1;
  const T sign = std::copysign(T{1}, divisor) * std::copysign(T{1}, dividend);
  const bool is_ordinary =
      std::isfinite(divisor) && std::isfinite(dividend) && divisor != 0 && dividend != 0;
  if (!is_ordinary) return dividend / divisor;
  if (biased_exponent(divisor) - biased_exponent(dividend) > kWidestGap) return sign * 0;
  return std::copysign(std::isfinite(quotient) ? quotient : Limits<T>::infinity(), sign);
};

// 53 bits of 2 / pi, from where an angle's reduction needs them.
inline constexpr auto bits_of_two_over_pi = [](double angle, uint32_t segment) {
  constexpr uint64_t kBits[] = {
      0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
      0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
      0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
      0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b,
      0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};
  const auto word = [&](size_t at) -> __uint128_t { return at < std::size(kBits) ? kBits[at] : 0; };
  const int skipped = segment % 32 * 53 + std::max(0, biased_exponent(angle) - 1077);
  const auto bits = static_cast<uint64_t>(
      (word(skipped / 64) << 64 | word(skipped / 64 + 1)) << skipped % 64 >> 75);
  return std::ldexp(static_cast<double>(bits),
                    -53 - skipped + (biased_exponent(angle) >= 1968 ? 128 : 0));
};

// Toward zero, and no further than the type's limits. A NaN gives 0.
template <class To>
inline constexpr auto to_integer = [](double a) {
  const double within =
      std::clamp<double>(std::isnan(a) ? 0 : a, Limits<To>::min(), Limits<To>::max());
  return static_cast<To>(within);
};
inline constexpr auto to_integer_down = [](double a) { return to_integer<int32_t>(std::floor(a)); };
inline constexpr auto to_integer_half_up = [](double a) { return to_integer_down(a + 0.5); };
template <class To>
inline constexpr auto to_normalised = [](double a) {
  return to_integer<To>(::roundeven(std::clamp(a, -1.0, 1.0) * Limits<To>::max()));
};
template <int Byte>
inline constexpr auto from_byte =
    [](uint32_t a) { return static_cast<int32_t>(a >> 8 * Byte & 255); };
inline constexpr auto from_sixteenths = [](int32_t a) { return field(a, 0, 4) / 16.0; };
inline constexpr auto insert_as_byte = [](float a, uint32_t byte, uint32_t word) {
  return insert_bits(255U << byte % 4 * 8,
                     uint32_t{to_integer<uint8_t>(::roundeven(a))} << byte % 4 * 8, word);
};
inline constexpr auto to_half_toward_zero = [](double a) -> uint16_t {
  if (!std::isfinite(a)) return to_half(a);
  const double unit = std::ldexp(1, std::max(exponent(a), -13) - 11);
  return to_half(std::clamp(std::trunc(a / unit) * unit, -65504.0, 65504.0));
};

// gfx942's 8-bit floats have one NaN, in the place of -0, and no infinities.
constexpr uint32_t kSmallNan = 0x80;
template <int MantissaBits>
inline constexpr auto from_small = [](uint8_t bits) {
  constexpr int kBias = 64 >> MantissaBits;
  if (bits == kSmallNan) return Limits<float>::quiet_NaN();
  const int power = (bits & 127) >> MantissaBits;
  const int digits = (bits & low_bits(MantissaBits)) | int{power != 0} << MantissaBits;
  return std::ldexp(static_cast<float>(bits > 127 ? -digits : digits),
                    std::max(power, 1) - kBias - MantissaBits);
};
template <int MantissaBits>
inline constexpr auto from_small_pair = [](uint16_t pair) {
  return to_bits<F32>(from_small<MantissaBits>(pair)) |
         uint64_t{to_bits<F32>(from_small<MantissaBits>(pair >> 8))} << 32;
};
// To the nearest, or with random bits up or down.
template <int MantissaBits>
inline constexpr auto to_small = [](float a, auto... random) -> uint32_t {
  constexpr int kLeastPower = 2 - (64 >> MantissaBits);
  if (!std::isfinite(a)) return kSmallNan;
  const int power = a == 0 ? kLeastPower : std::max(exponent(a), kLeastPower);
  const double units = std::ldexp(double{std::fabs(a)}, MantissaBits + 1 - power);
  const double rounded =
      sizeof...(random) == 0 ? ::roundeven(units) : std::floor((units + ... + (random * 0x1p-32)));
  const uint32_t size = ((power - kLeastPower) << MantissaBits) + static_cast<uint32_t>(rounded);
  return size > 127 ? kSmallNan : size | (a < 0 && size != 0 ? 128 : 0);
};
template <int MantissaBits>
inline constexpr auto to_small_pair =
    [](float a, float b) { return to_small<MantissaBits>(a) | to_small<MantissaBits>(b) << 8; };

// Of a direction in a cube map: its face, two coordinates, and twice the major axis.
template <int Which>
inline constexpr auto cube = [](float x, float y, float z) {
  using Face = std::array<float, 4>;
  if (std::fabs(z) >= std::fabs(x) && std::fabs(z) >= std::fabs(y))
    return (z < 0 ? Face{5, -x, -y, 2 * z} : Face{4, x, -y, 2 * z})[Which];
  if (std::fabs(y) >= std::fabs(x))
    return (y < 0 ? Face{3, x, -z, 2 * y} : Face{2, x, z, 2 * y})[Which];
  return (x < 0 ? Face{1, z, -y, 2 * x} : Face{0, -z, -y, 2 * x})[Which];
};

// NOLINTEND(readability-identifier-naming)

}  // namespace hsarr::gpu::lane
