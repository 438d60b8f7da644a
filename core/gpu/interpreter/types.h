// The types of operands, as instructions.def writes them. Each is a C++ type, from which a family's
// template learns how to turn bits into a value and back, and also data, for the decoder.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

namespace hsarr::gpu {

enum class Number : uint8_t { natural, integer, real, two_halves };

enum class Role : uint8_t {
  absent,
  field,        // the instruction names it
  scalar,       // the same, for a scalar operand of a vector instruction
  accumulator,  // and for an accumulator register
  flag,         // SCC, or for a vector instruction a mask of lanes
  // Sources only.
  old_result,
  immediate,
  literal,
  vcc,
  lane,  // its number
  // Results only.
  with_flag,  // the function gives both
  tested,     // SCC says whether it is nonzero
  with_exec,  // a mask that also goes to EXEC
};

struct OperandType {
  constexpr int words() const { return (bytes + 3) / 4; }

  uint8_t bytes = 0;
  Number number = Number::natural;
  Role role = Role::absent;
};

template <class T, uint8_t Bytes, Number Kind, Role Use = Role::field>
struct Type {
  using Value = T;
  static constexpr OperandType kData{Bytes, Kind, Use};
};

using U8 = Type<uint8_t, 1, Number::natural>;
using U16 = Type<uint16_t, 2, Number::natural>;
using U24 = Type<uint32_t, 3, Number::natural>;
using U32 = Type<uint32_t, 4, Number::natural>;
using U64 = Type<uint64_t, 8, Number::natural>;
using U128 = Type<__uint128_t, 16, Number::natural>;
using I8 = Type<int8_t, 1, Number::integer>;
using I16 = Type<int16_t, 2, Number::integer>;
using I24 = Type<int32_t, 3, Number::integer>;
using I32 = Type<int32_t, 4, Number::integer>;
using I64 = Type<int64_t, 8, Number::integer>;
// A double holds any sum or product of halves exactly, so a result is rounded only once.
using F16 = Type<double, 2, Number::real>;
using F16Bits = Type<uint16_t, 2, Number::real>;
using F16Pair = Type<uint32_t, 4, Number::two_halves>;
using F32 = Type<float, 4, Number::real>;
using F64 = Type<double, 8, Number::real>;
template <int Count>
using Words = Type<void*, 4 * Count, Number::natural>;

using None = Type<void*, 0, Number::natural, Role::absent>;
using Flag = Type<bool, 0, Number::natural, Role::flag>;
using FlagAndExec = Type<bool, 0, Number::natural, Role::with_exec>;
using Vcc = Type<bool, 0, Number::natural, Role::vcc>;
using LaneNumber = Type<uint32_t, 0, Number::natural, Role::lane>;

template <class T, Role Use>
using InRole = Type<typename T::Value, T::kData.bytes, T::kData.number, Use>;
template <class T>
using Scalar = InRole<T, Role::scalar>;
template <class T>
using Accumulator = InRole<T, Role::accumulator>;
template <class T>
using Old = InRole<T, Role::old_result>;
template <class T>
using Immediate = InRole<T, Role::immediate>;
template <class T>
using Literal = InRole<T, Role::literal>;
template <class T>
using WithFlag = InRole<T, Role::with_flag>;
template <class T>
using Tested = InRole<T, Role::tested>;

template <class T>
struct Flagged {
  T value;
  uint32_t flag;  // 0 or 1; with a bool, compilers do not vectorise
};

// These two put a half's subnormal numbers on a double's, and round by adding. So the host's modes
// of flushing and rounding hold for halves too.
constexpr double kHalfScale = 0x1p1008;
constexpr uint64_t kDoubleExponent = uint64_t{0x7ff} << 52;

inline double from_half(uint64_t half) {
  const uint64_t moved = (half & 0x7fff) << 42;
  const auto scaled = std::bit_cast<uint64_t>(std::bit_cast<double>(moved) * kHalfScale);
  const uint64_t special = (half & 0x7c00) == 0x7c00 ? kDoubleExponent : 0;
  return std::bit_cast<double>(scaled | special | (half & 0x8000) << 48);
}

inline uint32_t to_half(double value) {
  const auto bits = std::bit_cast<uint64_t>(value);
  const auto power = std::bit_cast<double>(bits & kDoubleExponent);
  const double unit = power < 0x1p-14 ? 0x1p-14 : power > 0x1p16 ? 0x1p16 : power;
  const double coarse = std::copysign(unit * 0x1p42, value);
  const double rounded = value + coarse - coarse;
  // Too large a number becomes infinity or the largest half, as it does among doubles.
  const double overflowed = std::fabs(rounded * kHalfScale);
  const double fitting = overflowed > 0x1.ffcp1023 ? 0x1p16 : std::fabs(rounded);
  const double size = overflowed == 0x1.fffffffffffffp1023 ? 0x1.ffcp15 : fitting;
  const uint64_t moved = std::bit_cast<uint64_t>(size * (1 / kHalfScale));
  return ((std::isnan(value) ? bits | uint64_t{1} << 51 : moved) >> 42 & 0x7fff) |
         (bits >> 48 & 0x8000);
}

template <class T>
constexpr bool kIsHalf = T::kData.bytes == 2 && std::is_floating_point_v<typename T::Value>;

template <class T>
using BitsOf = std::conditional_t<(sizeof(T) > 8), __uint128_t,
                                  std::conditional_t<(sizeof(T) > 4), uint64_t, uint32_t>>;

// Any bits beyond the type's are ignored.
template <class T, class Bits>
typename T::Value from_bits(Bits bits) {
  using Value = typename T::Value;
  if constexpr (kIsHalf<T>) {
    return from_half(bits);
  } else if constexpr (std::is_floating_point_v<Value>) {
    return std::bit_cast<Value>(static_cast<BitsOf<Value>>(bits));
  } else if constexpr (T::kData.bytes == 3) {
    return static_cast<Value>(bits << 8) >> 8;
  } else {
    return static_cast<Value>(bits);
  }
}

// Any bits beyond the type's are zero.
template <class T>
auto to_bits(typename T::Value value) {
  using Value = typename T::Value;
  if constexpr (kIsHalf<T>) {
    return to_half(value);
  } else if constexpr (sizeof value < 4) {
    return static_cast<uint32_t>(value) & ((1U << 8 * sizeof value) - 1);
  } else {
    return std::bit_cast<BitsOf<Value>>(value);
  }
}

}  // namespace hsarr::gpu
