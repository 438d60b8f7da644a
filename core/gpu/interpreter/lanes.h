// A vector register, and the loops over its 64 lanes that every family shares.
//
// They are plain loops for the compiler to vectorise. Versions<> compiles a function, with all that
// it calls, once for each vector unit, and an instruction is given its version when it is decoded.
#pragma once

#include <emmintrin.h>

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

namespace hsarr::gpu {

constexpr int kLanes = 64;
constexpr uint64_t kAllLanes = UINT64_MAX;

// A wider value lies in consecutive ones, from its low word on.
struct alignas(64) Lanes {
  uint32_t of[kLanes];
};

enum class VectorUnit : uint8_t { sse2, avx2, avx512 };
VectorUnit best_vector_unit();

template <auto Function>
struct Versions;
template <class Result, class... Params, Result (*Function)(Params...)>
struct Versions<Function> {
  [[gnu::flatten, gnu::target("avx2,fma,bmi,bmi2,popcnt")]] static Result with_avx2(
      Params... params) {
    return Function(params...);
  }
  [[gnu::flatten,
    gnu::target("avx512f,avx512vl,avx512bw,avx512dq,fma,bmi,bmi2,popcnt")]] static Result
  with_avx512(Params... params) {
    return Function(params...);
  }
  static constexpr std::array kByUnit{Function, &with_avx2, &with_avx512};
};

// Each lane's bit in its half of a mask.
inline constexpr Lanes kLaneBits = [] {
  Lanes bits{};
  for (int i = 0; i < kLanes; ++i) bits.of[i] = uint32_t{1} << i % 32;
  return bits;
}();

inline void broadcast(Lanes& to, uint32_t value) {
  for (uint32_t& lane : to.of) lane = value;
}

// Makes the lanes of a mask nonzero, and the rest zero.
inline void spread(Lanes& to, uint64_t mask) {
  for (int half = 0; half < kLanes; half += 32) {
    const auto bits = static_cast<uint32_t>(mask >> half);
    for (int i = 0; i < 32; ++i) to.of[half + i] = bits & kLaneBits.of[i];
  }
}

// The other way, from lanes that are all ones or zero.
inline uint64_t mask_of(const Lanes& flags) {
  const auto* const quads = reinterpret_cast<const __m128i*>(flags.of);
  uint64_t mask = 0;
#pragma GCC unroll 4
  for (int i = 0; i < kLanes / 4; i += 4) {
    const __m128i bytes = _mm_packs_epi16(_mm_packs_epi32(quads[i], quads[i + 1]),
                                          _mm_packs_epi32(quads[i + 2], quads[i + 3]));
    mask |= static_cast<uint64_t>(_mm_movemask_epi8(bytes)) << 4 * i;
  }
  return mask;
}

// A copy whose size the compiler knows might become a string instruction, which is slow to start.
inline void copy_lanes(void* to, const void* from) {
#pragma GCC unroll 4
  for (size_t at = 0; at < sizeof(Lanes); at += 64)
    std::memcpy(static_cast<char*>(to) + at, static_cast<const char*>(from) + at, 64);
}

// Whether each lane has `step` more than the one before.
inline bool is_run(const Lanes& lanes, uint32_t step) {
  uint32_t apart = 0;
  for (uint32_t i = 0; i < kLanes; ++i) apart |= lanes.of[i] ^ (lanes.of[0] + i * step);
  return apart == 0;
}

// Copies the active lanes of some registers.
inline void commit(Lanes* __restrict to, const Lanes* __restrict from, int words, uint64_t active) {
  for (int word = 0; word < words; ++word) {
    if (active == kAllLanes) {
      copy_lanes(&to[word], &from[word]);
      continue;
    }
    for (int half = 0; half < kLanes; half += 32) {
      const auto bits = static_cast<uint32_t>(active >> half);
      for (int i = 0; i < 32; ++i) {
        const uint32_t kept = (bits & kLaneBits.of[i]) == 0 ? UINT32_MAX : 0;
        uint32_t& lane = to[word].of[half + i];
        lane = (lane & kept) | (from[word].of[half + i] & ~kept);
      }
    }
  }
}

template <class Visit>
void for_each_lane(uint64_t active, const Visit& visit) {
  if (active == kAllLanes) {
    for (int i = 0; i < kLanes; ++i) visit(i);
    return;
  }
  for (; active != 0; active &= active - 1) visit(std::countr_zero(active));
}

}  // namespace hsarr::gpu
