// Gives an instruction's fields the meaning that gfx9.def has for its opcode.
#include <algorithm>
#include <utility>

#include "core/gpu/instruction.h"

namespace hsarr::gpu {
namespace {

using Kind = Operand::Kind;

constexpr uint32_t kFirstInteger = 0xa0;  // of the vector comparisons

struct Opcodes {
  Format format;
  uint16_t first;
  uint16_t last;
  Operation operation;
  std::string_view operands;
};

constexpr Opcodes kOpcodes[] = {
#define HSARR_OPCODES(format, first, last, operation, operands) \
  {Format::format, first, last, Operation::operation, operands},
#include "core/gpu/gfx9.def"
#undef HSARR_OPCODES
};

const Opcodes* find_opcodes(Format format, uint32_t opcode) {
  const Opcodes* found = std::ranges::partition_point(kOpcodes, [&](const Opcodes& run) {
    return std::pair(run.format, uint32_t{run.last}) < std::pair(format, opcode);
  });
  const bool is_known =
      found != std::end(kOpcodes) && found->format == format && found->first <= opcode;
  return is_known ? found : nullptr;
}

struct KnownFormula {
  std::pair<Format, uint32_t> opcode;
  Formula formula;
};

constexpr KnownFormula kFormulas[] = {
#define HSARR_FORMULA(format, opcode, formula) {{Format::format, opcode}, Formula::formula},
#include "core/gpu/gfx9_formulas.def"
#undef HSARR_FORMULA
};

Formula find_formula(Format format, uint32_t opcode) {
  const std::pair key(format, opcode);
  const KnownFormula* found = std::ranges::lower_bound(kFormulas, key, {}, &KnownFormula::opcode);
  return found != std::end(kFormulas) && found->opcode == key ? found->formula : Formula::none;
}

Operand registers(uint32_t first, uint32_t width) {
  const auto kept = static_cast<uint8_t>(std::min(width, kRegisterCount - first));
  return {Kind::registers, kept, static_cast<Register>(first), low_bits(uint64_t{32} * width)};
}

Operand constant(uint64_t value, uint8_t width) {
  return {Kind::constant, width, 0, low_bits(uint64_t{32} * width), value};
}

uint8_t width_of(char shape) {
  return shape == 'x' ? 16 : shape >= '1' && shape <= '8' ? shape - '0' : 1;
}

uint64_t mask_of(char shape) {
  switch (shape) {
    case 'b':
      return 0xff;
    case 'h':
      return 0xffff;
    case 't':
      return 0xffffff;
    case 'H':
      return 0xffff0000;
    default:
      return UINT64_MAX;
  }
}

class Decoder : Encoding {
 public:
  explicit Decoder(const Encoding& encoding) : Encoding(encoding) { result_.size = size; }

  std::optional<Instruction> decode() && {
    if (!decode_format()) return std::nullopt;
    if (reads_a_flag_) result_.formula = Formula::none;
    return result_;
  }

 private:
  bool decode_format() {
    if (format <= Format::sopp) return scalar();
    if (format == Format::smem) return scalar_memory();
    if (format == Format::vop3p) return packed_vector();
    if (format == Format::ds) return local_memory();
    if (format != Format::memory) return form == Form::wide ? wide_vector() : short_vector();
    if (form == Form::image) return image_memory();
    return form >= Form::buffer ? buffer_memory() : flat_memory();
  }

  Operand source(uint32_t code, uint8_t width) {
    if (code < kZeroCode || code >= kFirstVector) return registers(code, width);
    if (code < kMinusOneCode) return constant(code - kZeroCode, width);
    if (code <= kLastIntegerCode) return constant(~uint64_t{code - kMinusOneCode}, width);
    if (code == kLiteralCode) result_.size = 8;
    // How a literal is widened depends on its type.
    const bool is_integer =
        format <= Format::sopp || (format == Format::vopc && opcode >= kFirstInteger);
    if (code == kLiteralCode && (width == 1 || (is_integer && !bit(63))))
      return constant(bits(32, 32), width);
    if (code != kVcczCode && code != kSccCode) return {};
    result_.operation = Operation::compute;
    reads_a_flag_ = true;
    return code == kSccCode ? registers(kScc, 1) : registers(kVcc, 2);
  }

  bool apply() {
    const Opcodes* opcodes = find_opcodes(format, opcode);
    if (!opcodes) return false;
    result_.operation = opcodes->operation;
    const size_t middle = opcodes->operands.find('=');
    marks_ = opcodes->operands.substr(0, middle);
    size_t count = 0;
    for (const char shape : opcodes->operands.substr(middle + 1)) {
      if (shape == 'k') result_.size = 8;
      result_.from[count] = shape == 's'   ? registers(kScc, 1)
                            : shape == 'c' ? source(mask_from, 2)
                            : shape == 'v' ? registers(kVcc, 2)
                            : shape == 'e' ? registers(kExec, 2)
                            : shape == 'k' ? Operand{}
                                           : source(from[count], width_of(shape));
      result_.from[count++].mask &= mask_of(shape);
    }
    result_.formula = find_formula(format, opcode);
    result_.term_count = count;
    reverses_terms_ = has_mark('r');
    set_terms();
    for (const char shape : marks_) {
      if (shape == 's') {
        result_.flag = registers(kScc, 1);
      } else if (shape == 'c' || shape == 'e') {
        result_.flag = registers(shape == 'c' ? mask_to : kExec, 2);
      } else if (shape == '+') {
        result_.from[count] = result_.to;
      } else if (shape == '~') {
        result_.keeps_part = true;
      } else if (std::string_view("Sbh12348x").find(shape) != std::string_view::npos) {
        result_.to = registers(shape == 'S' ? to % kZeroCode : to, width_of(shape));
        result_.loaded_bytes = shape == 'b' ? 1 : shape == 'h' ? 2 : 0;
      }
    }
    return true;
  }

  void set_terms() {
    std::copy_n(result_.from.begin(), result_.terms.size(), result_.terms.begin());
    if (reverses_terms_) std::swap(result_.terms[0], result_.terms[1]);
  }

  void set_comparison(uint8_t outcomes, bool is_signed) {
    result_.formula = is_signed ? Formula::signed_compare : Formula::compare;
    result_.outcomes = outcomes;
  }

  // They come as six with signs and six without, and then tests of a bit and of two words.
  void set_scalar_comparison(uint32_t number) {
    constexpr uint8_t kOutcomes[] = {kEqual, kLess | kGreater, kGreater, kGreater | kEqual,
                                     kLess,  kLess | kEqual};
    if (number < 12) set_comparison(kOutcomes[number % 6], number < 6);
    if (format != Format::sopc || number < 12 || result_.operation == Operation::compare ||
        result_.operation == Operation::indexed)
      return;
    set_comparison(kOutcomes[number % 2], false);
    set_terms();
  }

  bool has_mark(char mark) const { return marks_.find(mark) != std::string_view::npos; }

  // Last of all: narrows the first source to the field that constants select.
  bool apply_marks() {
    auto& [value, first, second, unused] = result_.from;
    if (has_mark('r')) std::swap(value, first);
    if (!has_mark('<') && !has_mark('>') && !has_mark('%') && !has_mark('?')) return true;
    const bool is_vector_field = has_mark('%') && result_.to.first >= kFirstVector;
    if (first.kind != Kind::constant || (is_vector_field && second.kind != Kind::constant) ||
        (value.mask & 1) == 0) {
      const bool is_plain =
          (value.mask & 1) != 0 && second.width == 0 && result_.operation != Operation::compute;
      if (is_plain && has_mark('<')) result_.direction = Instruction::Direction::left;
      if (is_plain && has_mark('>')) result_.direction = Instruction::Direction::right;
      result_.operation = has_mark('?') ? Operation::compare : Operation::compute;
      return true;
    }
    const uint64_t shift = first.value & (value.mask == 0xffff ? 15 : value.width == 2 ? 63 : 31);
    const uint64_t length = is_vector_field ? second.value & 31
                            : has_mark('%') ? first.value >> 16 & 127
                            : has_mark('?') ? 1
                                            : 64;
    value.mask &=
        has_mark('<') ? low_bits(uint64_t{32} * value.width) >> shift : low_bits(length) << shift;
    if (has_mark('<') && result_.operation != Operation::compute) result_.shift = shift;
    first = has_mark('?') ? constant(0, 1) : Operand{};
    return true;
  }

  bool scalar() {
    if (format == Format::sopp) result_.offset = 4 * signed_bits(0, 16);
    if (format == Format::sopp || format == Format::sop1) return apply();
    if (format != Format::sopk) {
      if (!apply() || !apply_marks()) return false;
      if (format == Format::sopc) set_scalar_comparison(opcode);
      constexpr uint32_t kShiftByOneAndAdd = 0x2e;
      if (format == Format::sop2 && opcode >= kShiftByOneAndAdd &&
          result_.formula == Formula::shift_left) {
        result_.terms = {result_.from[0], constant(opcode - kShiftByOneAndAdd + 1, 1),
                         result_.from[1]};
        result_.term_count = 3;
      }
      return true;
    }
    from = {kZeroCode, to};
    if (!apply()) return false;
    result_.from[0].value = signed_bits(0, 16);
    constexpr uint32_t kFirstComparison = 2;
    set_scalar_comparison(opcode - kFirstComparison);
    reverses_terms_ = true;
    set_terms();
    if (result_.formula == Formula::compare) result_.terms[1].mask = low_bits(16);
    return true;
  }

  bool apply_vector() {
    if (!apply()) return false;
    if (format != Format::vopc) return true;
    if (opcode >= kFirstInteger && opcode % 8 == 2) result_.operation = Operation::equal;
    if (opcode >= kFirstInteger && opcode % 8 == 5) result_.operation = Operation::unequal;
    if (opcode >= 0xc0) set_comparison(opcode % 8, (opcode & 8) == 0);
    // Less, at most, greater and at least, for 32 and 64 bits.
    const uint32_t order = opcode >= 0xc0 && (opcode & 8) != 0 ? opcode % 8 : 0;
    if (order == 1 || order == 3 || order == 4 || order == 6) result_.operation = Operation::below;
    if (order == 3 || order == 6) result_.offset = 1;
    if (order == 4 || order == 6) marks_ = "cr";
    if ((opcode < 0x20 ? opcode & 1 : opcode & 0x10) != 0) result_.to = registers(kExec, 2);
    return true;
  }

  // With a modifier, an operation is no longer what its name says.
  void generalise() {
    result_.formula = Formula::none;
    const bool compares = result_.operation >= Operation::equal;
    if (result_.operation <= Operation::compare) {
      result_.operation = compares ? Operation::compare : Operation::compute;
    }
  }

  bool short_vector() {
    if (!apply_vector()) return false;
    if (form == Form::sdwa) select_parts();
    if (form == Form::dpp) {
      generalise();
      result_.keeps_part = true;
    }
    return apply_marks();
  }

  void select_parts() {
    const bool has_whole_result = format == Format::vopc || (bits(40, 3) == 6 && bits(45, 3) == 0);
    const bool is_unmodified = has_whole_result && bits(51, 3) == 0 && bits(59, 3) == 0;
    const Formula formula =
        is_unmodified && !has_signs(result_.formula) ? result_.formula : Formula::none;
    constexpr uint64_t kParts[] = {0xff,   0xff00,     0xff0000,   0xff000000,
                                   0xffff, 0xffff0000, UINT32_MAX, UINT32_MAX};
    for (const int i : {0, 1}) {
      uint64_t& mask = result_.from[i].mask;
      const uint64_t part = kParts[bits(48 + 8 * i, 3)];
      mask = (part & 1) != 0 ? mask & part : part;
    }
    set_terms();
    result_.formula = formula;
    const bool extends_a_sign = bit(51) || bit(59);
    if (format == Format::vopc && !extends_a_sign) return;
    const bool copies = result_.operation == Operation::move ||
                        result_.operation == Operation::bit_or ||
                        result_.operation == Operation::pack;
    generalise();
    result_.formula = formula;
    if (copies) result_.operation = Operation::pack;
    result_.keeps_part = format != Format::vopc && bits(43, 2) == 2;
  }

  bool wide_vector() {
    if (!apply_vector()) return false;
    // The place of a second result holds modifiers in the instructions that have none.
    const uint32_t modifiers = has_mark('c') && format != Format::vopc ? 0 : bits(8, 7);
    if (modifiers != 0 || bit(15) || bits(59, 5) != 0) generalise();
    for (const int i : {0, 1, 2}) {
      if ((modifiers >> (3 + i) & 1) != 0) result_.from[i].mask = low_bits(32);
    }
    return apply_marks();
  }

  bool packed_vector() {
    if (!apply()) return false;
    auto& sources = result_.from;
    if (result_.operation == Operation::store) return accumulate();
    const uint32_t for_low = bits(11, 3);
    const uint32_t for_high = bits(59, 2) | bits(14, 1) << 2;
    const bool is_mixed = opcode >= 0x20 && opcode <= 0x22;
    const bool is_move = result_.operation == Operation::pack;
    if (is_move && from[0] == from[1] && for_low == 2 && sources[0].kind == Kind::registers) {
      result_.operation = Operation::move;
      sources[1] = {};
      return true;
    }
    for (const int i : {0, 1, 2}) {
      const uint64_t half = sources[i].width == 2 ? 32 : 16;
      const uint64_t low = low_bits(half) << half * (for_low >> i & 1);
      const uint64_t high = low_bits(half) << half * (for_high >> i & 1);
      if (is_move || (is_mixed && (for_high >> i & 1) != 0)) {
        sources[i].mask = low;
      } else if (sources[i].mask != low_bits(32)) {
        sources[i].mask = low | high;
      }
    }
    return true;
  }

  // What goes into a matrix counts as stored, and operands are taken at their widest.
  bool accumulate() {
    if (result_.from[0].width != 0 || opcode == 0x59) {
      result_.from = {Operand{}, {}, {}, result_.from[0]};
      result_.space = Space::local;
      return true;
    }
    result_.from = {source(from[0], 8), source(from[1], 8), registers(to, 16), source(from[2], 32)};
    result_.formula = Formula::matrix;
    result_.to = registers(to, 32);
    result_.keeps_part = true;
    return true;
  }

  bool scalar_memory() {
    from = {static_cast<Register>(2 * bits(0, 6)), from[0]};
    if (!apply()) return false;
    result_.from[3] = std::exchange(result_.from[1], {});
    if (result_.operation == Operation::compute) return true;
    if (bit(17)) result_.offset = signed_bits(32, 21);
    if (bit(14) || !bit(17)) {
      result_.from[1] = registers(bits(bit(14) ? 57 : 32, 7), 1);
    }
    return true;
  }

  // Moves the data to its place, and makes room for the address.
  bool apply_memory(bool is_to_lds) {
    if (!apply()) return false;
    result_.from[3] = std::exchange(result_.from[0], {});
    // The result may be in an accumulator register.
    result_.keeps_part |= is_to_lds || bit(55);
    return true;
  }

  bool flat_memory() {
    const uint32_t base = form == Form::flat ? kNoScalarAddress : bits(48, 7);
    if (!apply_memory(bit(13))) return false;
    result_.space = form == Form::global    ? Space::global
                    : form == Form::scratch ? Space::local
                                            : Space::generic;
    result_.offset = signed_bits(0, 13);
    const uint32_t width = form == Form::scratch ? 1 : 2;
    result_.from[0] = registers(base == kNoScalarAddress ? vector_at(32) : base, width);
    if (base != kNoScalarAddress && (form == Form::global || bit(13))) {
      result_.from[1] = registers(vector_at(32), 1);
    }
    return true;
  }

  bool buffer_memory() {
    if (!apply_memory(bit(16))) return false;
    result_.space = Space::generic;
    result_.offset = bits(0, 12);
    result_.from[0] = registers(4 * bits(48, 5), 4);
    if (bits(12, 2) != 0) result_.from[1] = registers(vector_at(32), bits(12, 1) + bits(13, 1));
    result_.from[2] = source(bits(56, 8), 1);
    return true;
  }

  bool image_memory() {
    constexpr uint32_t kFirstWithSampler = 0x20;
    result_.operation = Operation::store;
    result_.to = registers(vector_at(40), 5);
    result_.keeps_part = true;
    result_.from = {registers(4 * bits(48, 5), 8), registers(vector_at(32), 12),
                    opcode >= kFirstWithSampler ? registers(4 * bits(53, 5), 4) : Operand{},
                    registers(vector_at(40), 4)};
    return true;
  }

  bool local_memory() {
    if (!apply()) return false;
    result_.from = {registers(vector_at(32), 1), {}, result_.from[1], result_.from[0]};
    result_.space = Space::local;
    result_.keeps_part |= bit(25);
    return true;
  }

  std::string_view marks_;
  bool reverses_terms_ = false;
  bool reads_a_flag_ = false;  // as a number
  Instruction result_;
};

}  // namespace

bool can_decode(std::string_view processor) { return processor.starts_with("gfx9"); }

std::optional<Instruction> decode(std::string_view code, std::string_view processor) {
  const std::optional<Encoding> encoding = read_encoding(code);
  if (!can_decode(processor) || !encoding) return std::nullopt;
  const std::optional<Instruction> instruction = Decoder(*encoding).decode();
  return instruction && instruction->size <= code.size() ? instruction : std::nullopt;
}

}  // namespace hsarr::gpu
