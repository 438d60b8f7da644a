// Vector instructions that compute each lane by itself. The handlers here fetch the sources, apply
// the modifiers and keep the active lanes; an instruction's own part is only its LaneFunction.
#pragma once

#include "core/gpu/interpreter/wave.h"

namespace hsarr::gpu {

Handler vector_handler(const Step& step, VectorUnit unit);

// Two results of 16 or 32 bits, from the halves of the sources that the instruction selects.
void run_packed(Wave& wave, const Step& step);
// Sources that are each a single or a half, as the instruction says.
void run_mixed(Wave& wave, const Step& step);
void run_mixed_high(Wave& wave, const Step& step);
// Two sources of two halves each, and a sum.
void run_dot(Wave& wave, const Step& step);

bool is_dpp_control(uint32_t control);
// Gives each lane the value that DPP chooses for it. Returns the lanes that are to be written.
uint64_t permute_by_dpp(const Encoding& encoding, const Lanes* from, int words, uint64_t active,
                        Lanes* to);

void read_lane(Wave& wave, const Step& step);
void read_first_lane(Wave& wave, const Step& step);
void write_lane(Wave& wave, const Step& step);
void swap_registers(Wave& wave, const Step& step);
void swizzle_lanes(Wave& wave, const Step& step);
void push_to_lanes(Wave& wave, const Step& step);
void pull_from_lanes(Wave& wave, const Step& step);

// What the handlers share.

template <class T>
typename T::Value value_in(const Lanes* from, int lane) {
  BitsOf<std::array<char, T::kData.bytes>> bits = from[0].of[lane];
  if constexpr (T::kData.words() > 1) {
    for (int word = 1; word < T::kData.words(); ++word)
      bits |= decltype(bits){from[word].of[lane]} << 32 * word;
  }
  return from_bits<T>(bits);
}

template <class T>
void set_value_in(Lanes* to, int lane, typename T::Value value) {
  const auto bits = to_bits<T>(value);
  for (int word = 0; word < T::kData.words(); ++word) to[word].of[lane] = bits >> 32 * word;
}

// Moves a part down to bit 0, and clears or fills the rest.
inline void take_part(Lanes& to, const Lanes& from, Part part, bool extends_sign) {
  const auto number = static_cast<int>(part);
  const int width = part == Part::whole ? 32 : part >= Part::low_half ? 16 : 8;
  const int above = 32 - width - (part == Part::whole ? 0 : number % 4 * width);
  const uint32_t kept = extends_sign ? UINT32_MAX : low_bits(width);
  for (int i = 0; i < kLanes; ++i)
    to.of[i] = static_cast<int32_t>(from.of[i] << above) >> (32 - width) & kept;
}

inline void change_signs(Lanes& to, const Lanes& from, uint32_t cleared, uint32_t flipped) {
  for (int i = 0; i < kLanes; ++i) to.of[i] = (from.of[i] & ~cleared) ^ flipped;
}

// Clamps and scales a float result, if the instruction asks for that.
void finish_floats(const Wave& wave, const Step& step, Lanes* result);
void write_part(Lanes& result, const Lanes& old, Part part, Rest rest);

}  // namespace hsarr::gpu
