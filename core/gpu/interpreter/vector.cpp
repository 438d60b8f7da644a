#include "core/gpu/interpreter/vector.h"

#include "core/gpu/interpreter/core.h"

namespace hsarr::gpu {
namespace {

constexpr int kWidestOperand = 4;  // in words

uint64_t flags_for(const Wave& wave, const Step& step) {
  if (!step.reads_flags) return 0;
  const Register code = step.encoding.mask_from;
  return code < kZeroCode ? wave.pair(code) : wave.read(*place_of(code, U64::kData));
}

void write_flags(Wave& wave, const Step& step, uint64_t flags) {
  if (!step.writes_flags) return;
  wave.set_pair(step.encoding.mask_to, flags);
  if (step.opcode->result.role == Role::with_exec) wave.set_pair(kExec, flags);
}

// `index` is a source's, or 3 for the result.
Place indexed(const Wave& wave, Place place, int index) {
  const uint32_t m0 = wave.scalars[kM0];
  if (wave.indexes_registers && place.kind == Place::Kind::vector && (m0 >> (12 + index) & 1) != 0)
    place.number = (place.number + (m0 & 255)) % (2 * kFirstAccumulator);
  return place;
}

const Lanes* modified_source(const Step& step, int index, const Lanes* from, Lanes* spare) {
  const Modifiers& modifiers = step.modifiers;
  const OperandType type = step.opcode->sources[index];
  if (modifiers.parts[index] != Part::whole) {
    take_part(*spare, *from, modifiers.parts[index], (modifiers.extend_sign >> index & 1) != 0);
    from = spare;
  }
  const uint32_t sign = type.bytes == 2 ? 0x8000 : 0x80000000;
  const uint32_t cleared = (modifiers.absolute >> index & 1) * sign;
  const uint32_t flipped = (modifiers.negate >> index & 1) * sign;
  if ((cleared | flipped) == 0 || type.words() > 2) return from;
  const int top = type.words() - 1;
  if (top != 0) spare[0] = from[0];
  change_signs(spare[top], from[top], cleared, flipped);
  return spare;
}

void run_with_modifiers(Wave& wave, const Step& step) {
  uint64_t active = wave.exec();
  Lanes spare[3][kWidestOperand];
  Lanes permuted[kWidestOperand];
  std::array<const Lanes*, 3> from{};
  for (int i = 0; i < 3 && step.from[i].words != 0; ++i) {
    const bool is_result = step.opcode->sources[i].role == Role::old_result;
    if (step.from[i].words > 2) spare[i][2] = spare[i][3] = {};
    from[i] = wave.lanes_of(indexed(wave, step.from[i], is_result ? 3 : i), spare[i]);
    if (i == 0 && step.encoding.form == Form::dpp) {
      active = permute_by_dpp(step.encoding, from[0], step.from[0].words, active, permuted);
      from[0] = permuted;
    }
    from[i] = modified_source(step, i, from[i], spare[i]);
  }
  wave.core->obey_modes(wave, step.precision);
  Lanes result[kWidestOperand];
  const uint64_t flags = step.lanes(result, from[0], from[1], from[2], flags_for(wave, step));
  if (step.to.words != 0) {
    Lanes* const to = &wave.vectors[indexed(wave, step.to, 3).number];
    const Modifiers& modifiers = step.modifiers;
    if (modifiers.clamp || modifiers.scale != 0) finish_floats(wave, step, result);
    if (modifiers.result_part != Part::whole)
      write_part(*result, *to, modifiers.result_part, modifiers.rest);
    commit(to, result, step.to.words, active);
  }
  write_flags(wave, step, flags & active);
}

[[gnu::noinline]] void run_seldom(Wave& wave, const Step& step) { run_with_modifiers(wave, step); }

// Most instructions come here, so what the decoder knows of them is in the template.
template <int Sources, bool ComputesFloats, bool HasResult>
void run_plain(Wave& wave, const Step& step) {
  if (wave.indexes_registers) return run_seldom(wave, step);
  const uint64_t active = wave.exec();
  Lanes spare[Sources][2];
  const Lanes* from[3] = {};
#pragma GCC unroll 3
  for (int i = 0; i < Sources; ++i) from[i] = wave.lanes_of(step.from[i], spare[i]);
  if (ComputesFloats) wave.core->obey_modes(wave, step.precision);
  if (!HasResult)
    return write_flags(wave, step, step.lanes(nullptr, from[0], from[1], from[2], 0) & active);
  Lanes result[2];
  Lanes* const to = &wave.vectors[step.to.number];
  const bool is_in_place = step.may_write_in_place && active == kAllLanes;
  const uint64_t flags =
      step.lanes(is_in_place ? to : result, from[0], from[1], from[2], flags_for(wave, step));
  if (!is_in_place) commit(to, result, step.to.words, active);
  write_flags(wave, step, flags & active);
}

template <bool ComputesFloats>
const std::array<Handler, 3>& plain_handlers(const Step& step) {
  if (step.to.words == 0) return Versions<run_plain<2, ComputesFloats, false>>::kByUnit;
  if (step.from[1].words == 0) return Versions<run_plain<1, ComputesFloats, true>>::kByUnit;
  if (step.from[2].words == 0) return Versions<run_plain<2, ComputesFloats, true>>::kByUnit;
  return Versions<run_plain<3, ComputesFloats, true>>::kByUnit;
}

template <class T>
void finish_as(const Wave& wave, const Modifiers& modifiers, Lanes* result) {
  using Value = typename T::Value;
  constexpr Value kScales[] = {1, 2, 4, 0.5};
  const bool keeps_subnormals = (wave.mode >> (T::kData.bytes == 4 ? 5 : 7) & 1) != 0;
  const Value scale = wave.follows_ieee() || keeps_subnormals ? 1 : kScales[modifiers.scale];
  for (int i = 0; i < kLanes; ++i) {
    Value value = value_in<T>(result, i) * scale;
    if (modifiers.clamp && (value <= 0 || (std::isnan(value) && wave.clamps_nan_to_zero())))
      value = 0;
    if (modifiers.clamp && value > 1) value = 1;
    set_value_in<T>(result, i, value);
  }
}

}  // namespace

Handler vector_handler(const Step& step, VectorUnit unit) {
  const bool is_plain =
      step.modifiers == Modifiers{} && step.encoding.form != Form::dpp && step.to.words <= 2;
  const auto& versions = !is_plain                           ? Versions<run_with_modifiers>::kByUnit
                         : step.precision == Precision::none ? plain_handlers<false>(step)
                                                             : plain_handlers<true>(step);
  return versions[static_cast<size_t>(unit)];
}

[[gnu::noinline]] void finish_floats(const Wave& wave, const Step& step, Lanes* result) {
  const OperandType type = step.opcode->result;
  if (type.number == Number::two_halves) unsupported("clamps or scales a pair of halves");
  if (type.number != Number::real) return;
  const auto finish = type.bytes == 2   ? finish_as<F16>
                      : type.bytes == 4 ? finish_as<F32>
                                        : finish_as<F64>;
  finish(wave, step.modifiers, result);
}

void write_part(Lanes& result, const Lanes& old, Part part, Rest rest) {
  const bool is_half = part >= Part::low_half;
  const int first = static_cast<int>(part) % 4 * (is_half ? 16 : 8);
  const uint32_t kept = rest == Rest::kept ? ~((is_half ? 0xffffU : 0xffU) << first) : 0;
  take_part(result, result, is_half ? Part::low_half : Part::byte_0, rest == Rest::sign);
  for (int i = 0; i < kLanes; ++i) result.of[i] = result.of[i] << first | (old.of[i] & kept);
}

}  // namespace hsarr::gpu
