#include "core/gpu/interpreter/step.h"

#include <algorithm>
#include <vector>

#include "core/gpu/interpreter/device.h"
#include "core/gpu/interpreter/vector.h"

namespace hsarr::gpu {
namespace {

// The opcodes from 0x26 to 0x3f are of one kind for buffers, and of another for the other forms.
bool fits_form(const Opcode& opcode, Form form) {
  const bool is_shared = opcode.number < 0x26 || opcode.number > 0x3f;
  return opcode.format != Format::memory || is_shared ||
         (form == Form::buffer) == (opcode.result.bytes == 0);
}

const Opcode* find_opcode(const Encoding& encoding, Processor processor) {
  const auto key_of = [](const Opcode* opcode) {
    return std::pair(opcode->format, opcode->number);
  };
  // Never destroyed, since kernels may run during exit.
  static const auto& sorted = *[&] {
    auto* rows = new std::vector<const Opcode*>;
    for (const Opcode& opcode : all_opcodes()) rows->push_back(&opcode);
    std::ranges::sort(*rows, {}, key_of);
    return rows;
  }();
  const std::pair key(encoding.format, encoding.opcode);
  for (auto row = std::ranges::lower_bound(sorted, key, {}, key_of);
       row != sorted.end() && key_of(*row) == key; ++row) {
    if ((*row)->is_on(processor) && fits_form(**row, encoding.form)) return *row;
  }
  return nullptr;
}

bool is_float(OperandType type) { return type.number >= Number::real; }
bool is_single(OperandType type) { return type.number == Number::real && type.bytes == 4; }

uint64_t float_constant(uint32_t code, OperandType type) {
  struct Constant {
    uint16_t half;
    float single;
    double wide;
  };
  // The last is 1 / 2 pi, which the hardware cuts short.
  constexpr Constant kConstants[] = {
      {0x3800, 0.5, 0.5}, {0xb800, -0.5, -0.5}, {0x3c00, 1, 1},
      {0xbc00, -1, -1},   {0x4000, 2, 2},       {0xc000, -2, -2},
      {0x4400, 4, 4},     {0xc400, -4, -4},     {0x3118, 0x1.45f306p-3, 0x1.45f306dc9c882p-3}};
  const Constant& constant = kConstants[code - kFirstFloatCode];
  if (type.bytes == 8) return to_bits<F64>(constant.wide);
  return is_float(type) && !is_single(type) ? constant.half : to_bits<F32>(constant.single);
}

Precision precision_of(const Opcode& opcode, Processor processor) {
  const auto is_other = [](OperandType type) { return is_float(type) && !is_single(type); };
  const auto& sources = opcode.sources;
  if (sources[0].number == Number::two_halves && processor == Processor::gfx90a)
    return Precision::flushed;
  if (is_other(opcode.result)) return Precision::other;
  if (std::ranges::any_of(sources, is_other))
    return is_single(opcode.result) ? Precision::to_single : Precision::other;
  return is_single(opcode.result) || is_single(sources[0]) ? Precision::single : Precision::none;
}

class StepDecoder {
 public:
  StepDecoder(Step& step, Processor processor)
      : step_(step), encoding_(step.encoding), opcode_(*step.opcode), processor_(processor) {}

  bool decode(VectorUnit unit) {
    const Behaviour& behaviour = opcode_.behaviour;
    step_.run = behaviour.run;
    step_.lanes = behaviour.lanes[static_cast<size_t>(unit)];
    step_.size = encoding_.size;
    if (!has_known_form() || !find_places()) return false;
    if (encoding_.format < Format::vop2 || encoding_.format > Format::vop3p) return true;
    step_.precision = precision_of(opcode_, processor_);
    if (!step_.lanes) return encoding_.form == Form::plain || !has_modifiers();
    if (!find_modifiers()) return false;
    if (step_.modifiers.clamp && !is_float(opcode_.result) && step_.to.words != 0)
      step_.lanes = behaviour.saturating;
    if (!step_.run) step_.run = vector_handler(step_, unit);
    return step_.lanes != nullptr;
  }

 private:
  bool is_packed() const { return encoding_.format == Format::vop3p; }
  bool has_modifiers() const { return encoding_.form != Form::wide || encoding_.bits(59, 5) != 0; }

  // Of the global data share, only the barrier is simulated.
  bool has_known_form() const {
    if (encoding_.format != Format::ds) return encoding_.form <= Form::buffer;
    return encoding_.bit(16) == std::string_view(opcode_.name).starts_with("ds_gws");
  }

  // `index` is a source's, or 3 for the result.
  bool is_in_accumulators(OperandType type, int index) const {
    if (encoding_.format == Format::memory) return encoding_.bit(55);
    if (encoding_.format == Format::ds) return encoding_.bit(25);
    const bool is_matrix = is_packed() && !step_.lanes;
    if (!is_matrix) return type.role == Role::accumulator;
    return index < 2 ? encoding_.bit(59 + index) : type.bytes > 4 && encoding_.bit(15);
  }

  bool find_place(Place& place, uint32_t code, OperandType type, int index) {
    if (code == kLiteralCode && encoding_.size != 4) return false;
    if (code == kLiteralCode) step_.size = 8;
    const std::optional<Place> found = place_of(code, type, encoding_.bits(32, 32));
    if (!found) return false;
    place = *found;
    if (place.kind == Place::Kind::vector && is_in_accumulators(type, index))
      place.number += kFirstAccumulator;
    return true;
  }

  bool find_source(int index, int& fields_used) {
    const OperandType type = opcode_.sources[index];
    if (type.role == Role::flag || type.role == Role::vcc) step_.reads_flags = true;
    if (type.role == Role::vcc) encoding_.mask_from = kVcc;
    if (type.bytes == 0) return true;
    Place& place = step_.from[index];
    if (type.role == Role::immediate) {
      place = {Place::Kind::constant, 1, 0, encoding_.bits(0, 16)};
      return true;
    }
    if (type.role == Role::literal) return find_place(place, kLiteralCode, type, index);
    if (type.role == Role::old_result) return find_place(place, encoding_.to, type, index);
    // A comparison's second operand lies right after its first.
    const bool is_one_field =
        encoding_.format == Format::smem || encoding_.format == Format::memory;
    const uint32_t code =
        is_one_field ? encoding_.from[0] + index * type.words() : encoding_.from[fields_used++];
    return find_place(place, code, type, index);
  }

  bool find_places() {
    int fields_used = 0;
    for (int i = 0; i < 4; ++i) {
      if (!find_source(i, fields_used)) return false;
    }
    const OperandType result = opcode_.result;
    step_.writes_flags = result.role == Role::flag || result.role == Role::with_flag ||
                         result.role == Role::with_exec;
    const Register mask = encoding_.mask_from;
    if (step_.reads_flags && (mask >= kLiteralCode || !place_of(mask, U64::kData))) return false;
    if (result.bytes == 0) return true;
    const uint32_t code = result.role == Role::scalar ? encoding_.to % kZeroCode : encoding_.to;
    if (!find_place(step_.to, code, result, 3)) return false;
    step_.may_write_in_place = std::ranges::none_of(step_.from, [&](const Place& from) {
      return from.kind == Place::Kind::vector && from.number < step_.to.number + step_.to.words &&
             step_.to.number < from.number + from.words;
    });
    return true;
  }

  void find_wide_modifiers(Modifiers& modifiers) const {
    // Older opcodes know nothing of halves, and clear the rest of the register.
    constexpr uint16_t kFirstToSelectHalves = 0x1f1;
    modifiers.negate = encoding_.bits(61, 3);
    modifiers.scale = encoding_.bits(59, 2);
    modifiers.clamp = encoding_.bit(15);
    if (opcode_.result.role == Role::with_flag) return;  // whose register is named in these bits
    modifiers.absolute = encoding_.bits(8, 3);
    if (encoding_.format != Format::vop3 || encoding_.opcode < kFirstToSelectHalves) return;
    for (int i = 0; i < 3; ++i) {
      if (opcode_.sources[i].bytes == 2 && encoding_.bit(11 + i))
        modifiers.parts[i] = Part::high_half;
    }
    if (opcode_.result.bytes > 2) return;
    modifiers.rest = Rest::kept;
    modifiers.result_part = opcode_.result.bytes == 1 ? static_cast<Part>(encoding_.bits(13, 2))
                            : encoding_.bit(14)       ? Part::high_half
                                                      : Part::low_half;
  }

  bool find_sdwa_modifiers(Modifiers& modifiers) const {
    for (const int i : {0, 1}) {
      modifiers.parts[i] = static_cast<Part>(encoding_.bits(48 + 8 * i, 3));
      modifiers.extend_sign |= encoding_.bits(51 + 8 * i, 1) << i;
      modifiers.negate |= encoding_.bits(52 + 8 * i, 1) << i;
      modifiers.absolute |= encoding_.bits(53 + 8 * i, 1) << i;
    }
    if (encoding_.format != Format::vopc && opcode_.result.bytes <= 4) {
      modifiers.result_part = static_cast<Part>(encoding_.bits(40, 3));
      modifiers.rest = static_cast<Rest>(encoding_.bits(43, 2));
      modifiers.clamp = encoding_.bit(45);
      modifiers.scale = encoding_.bits(46, 2);
    }
    return std::max({modifiers.parts[0], modifiers.parts[1], modifiers.result_part}) <=
               Part::whole &&
           modifiers.rest <= Rest::kept && opcode_.sources[0].bytes <= 4;
  }

  bool find_modifiers() {
    Modifiers& modifiers = step_.modifiers;
    if (encoding_.form == Form::sdwa) return find_sdwa_modifiers(modifiers);
    if (encoding_.form == Form::wide) find_wide_modifiers(modifiers);
    if (encoding_.form == Form::dpp) {
      modifiers.negate = encoding_.bits(52, 1) | encoding_.bits(54, 1) << 1;
      modifiers.absolute = encoding_.bits(53, 1) | encoding_.bits(55, 1) << 1;
      return !step_.run && is_dpp_control(encoding_.bits(40, 9));
    }
    if (is_packed() && step_.run) {
      modifiers = {
          .negate = static_cast<uint8_t>(encoding_.bits(61, 3)),
          .clamp = encoding_.bit(15),
          .high_for_low = static_cast<uint8_t>(encoding_.bits(11, 3)),
          .high_for_high = static_cast<uint8_t>(encoding_.bits(59, 2) | encoding_.bits(14, 1) << 2),
          .negate_high = static_cast<uint8_t>(encoding_.bits(8, 3))};
    }
    return true;
  }

  Step& step_;
  Encoding& encoding_;
  const Opcode& opcode_;
  Processor processor_;
};

}  // namespace

std::optional<Processor> find_processor(std::string_view name) {
  if (name == "gfx90a") return Processor::gfx90a;
  if (name == "gfx942") return Processor::gfx942;
  return std::nullopt;
}

std::optional<Place> place_of(uint32_t code, OperandType type, uint32_t literal) {
  constexpr uint32_t kLastFloatCode = 248;
  const auto place = [&](Place::Kind kind, uint32_t number, uint64_t value = 0) {
    return Place{kind, static_cast<uint8_t>(type.words()), static_cast<uint16_t>(number), value};
  };
  const auto constant = [&](uint64_t value) { return place(Place::Kind::constant, 0, value); };
  if (code >= kFirstVector) return place(Place::Kind::vector, code - kFirstVector);
  if (code < kZeroCode) return place(Place::Kind::scalar, code);
  if (code < kMinusOneCode) return constant(code - kZeroCode);
  if (code <= kLastIntegerCode) return constant(~uint64_t{code - kMinusOneCode});
  if (const uint32_t bound = code - kFirstApertureCode; bound < 4)
    return constant((bound < 2 ? kLdsAperture : kScratchAperture) + bound % 2 * UINT32_MAX);
  if (code >= kFirstFloatCode && code <= kLastFloatCode)
    return constant(float_constant(code, type));
  if (code >= kVcczCode && code <= kSccCode) return place(Place::Kind::condition, code);
  if (code != kLiteralCode) return std::nullopt;
  if (type.bytes == 8 && type.number == Number::real) return constant(uint64_t{literal} << 32);
  return type.number == Number::integer ? constant(static_cast<int32_t>(literal))
                                        : constant(literal);
}

std::string Step::name() const {
  if (!opcode) return {};
  if (encoding.format != Format::memory) return opcode->name;
  constexpr const char* kPrefixes[] = {"flat_", "scratch_", "global_", "buffer_"};
  return kPrefixes[static_cast<int>(encoding.form) - static_cast<int>(Form::flat)] +
         std::string(opcode->name);
}

std::optional<Step> decode_step(std::string_view code, Processor processor, VectorUnit unit) {
  const std::optional<Encoding> encoding = read_encoding(code);
  if (!encoding) return std::nullopt;
  Step step{.encoding = *encoding};
  step.opcode = find_opcode(step.encoding, processor);
  if (!step.opcode || !StepDecoder(step, processor).decode(unit) || step.size > code.size())
    return std::nullopt;
  return step;
}

}  // namespace hsarr::gpu
