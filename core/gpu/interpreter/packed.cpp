// The handlers of the packed format, whose modifiers choose among the halves of each source.
#include "core/gpu/interpreter/core.h"
#include "core/gpu/interpreter/vector.h"

namespace hsarr::gpu {
namespace {

bool has(uint8_t sources, int index) { return (sources >> index & 1) != 0; }
Part half(bool is_high) { return is_high ? Part::high_half : Part::low_half; }

// Here an opcode's types are those of one half.
void compute_halves(Wave& wave, const Step& step) {
  const Modifiers& modifiers = step.modifiers;
  const bool is_wide = step.opcode->result.bytes == 4;
  const bool only_moves = is_wide && step.opcode->result.number != Number::real;
  Lanes spare[3][2];
  std::array<const Lanes*, 3> whole{};
  for (int i = 0; i < 3; ++i) {
    Place place = step.from[i];
    if (is_wide) place.words *= 2;
    whole[i] = wave.lanes_of(place, spare[i]);
  }
  wave.core->obey_modes(wave, step.precision);
  Lanes result[2];
  for (const int side : {0, 1}) {
    const uint8_t high = side == 0 || only_moves ? modifiers.high_for_low : modifiers.high_for_high;
    Lanes own[3];
    std::array<const Lanes*, 3> from{};
    for (int i = 0; i < 3 && step.from[i].words != 0; ++i) {
      from[i] = whole[i];
      if (has(high, i) && !is_wide) take_part(own[i], *whole[i], Part::high_half, false);
      if (has(high, i)) from[i] = is_wide ? whole[i] + 1 : &own[i];
      if (!has(side == 0 ? modifiers.negate : modifiers.negate_high, i)) continue;
      change_signs(own[i], *from[i], 0, is_wide ? 0x80000000 : 0x8000);
      from[i] = &own[i];
    }
    step.lanes(&result[side], from[only_moves ? side : 0], from[1], from[2], 0);
    if (modifiers.clamp) finish_floats(wave, step, &result[side]);
  }
  for (int i = 0; i < kLanes && !is_wide; ++i) result[0].of[i] |= result[1].of[i] << 16;
  commit(&wave.vectors[step.to.number], result, is_wide ? 2 : 1, wave.exec());
}

void run_mixed_into(Wave& wave, const Step& step, Part part) {
  const Modifiers& modifiers = step.modifiers;
  wave.core->obey_modes(wave, Precision::other);
  Lanes own[3];
  for (int i = 0; i < 3; ++i) {
    const bool is_half = has(modifiers.high_for_high, i);
    const Place place = is_half ? *place_of(step.encoding.from[i], F16::kData) : step.from[i];
    take_part(own[i], wave.word_of(place, own[i]),
              is_half ? half(has(modifiers.high_for_low, i)) : Part::whole, false);
    for (int lane = 0; lane < kLanes && is_half; ++lane)
      own[i].of[lane] = to_bits<F32>(static_cast<float>(from_half(own[i].of[lane])));
    change_signs(own[i], own[i], has(modifiers.negate_high, i) ? 0x80000000 : 0,
                 has(modifiers.negate, i) ? 0x80000000 : 0);
  }
  wave.core->obey_modes(wave, step.precision);
  Lanes result;
  step.lanes(&result, &own[0], &own[1], &own[2], 0);
  if (modifiers.clamp) finish_floats(wave, step, &result);
  Lanes& to = wave.vectors[step.to.number];
  if (part != Part::whole) write_part(result, to, part, Rest::kept);
  commit(&to, &result, 1, wave.exec());
}

}  // namespace

void run_packed(Wave& wave, const Step& step) { wave.core->call<compute_halves>(wave, step); }

void run_mixed(Wave& wave, const Step& step) {
  wave.core->call<run_mixed_into>(wave, step,
                                  step.opcode->result.bytes == 2 ? Part::low_half : Part::whole);
}

void run_mixed_high(Wave& wave, const Step& step) {
  wave.core->call<run_mixed_into>(wave, step, Part::high_half);
}

void run_dot(Wave& wave, const Step& step) {
  const Modifiers& modifiers = step.modifiers;
  Lanes own[3];
  for (int i = 0; i < 3; ++i) {
    const Lanes& from = wave.word_of(step.from[i], own[i]);
    const int low = i < 2 && has(modifiers.high_for_low, i) ? 16 : 0;
    const int high = i < 2 && !has(modifiers.high_for_high, i) ? 16 : 0;
    const uint32_t flipped = !has(modifiers.negate, i) ? 0 : i < 2 ? 0x8000 : 0x80000000;
    for (int lane = 0; lane < kLanes; ++lane)
      own[i].of[lane] = (from.of[lane] >> low & 0xffff) | (from.of[lane] << high & 0xffff0000);
    change_signs(own[i], own[i], 0,
                 flipped | (i < 2 && has(modifiers.negate_high, i) ? 0x80000000 : 0));
  }
  wave.core->obey_modes(wave, step.precision);
  Lanes result;
  step.lanes(&result, &own[0], &own[1], &own[2], 0);
  if (modifiers.clamp) finish_floats(wave, step, &result);
  commit(&wave.vectors[step.to.number], &result, 1, wave.exec());
}

}  // namespace hsarr::gpu
