// Finds an instruction's fields by its format, and gives them the meaning that gfx9.def has for its
// opcode.
#include <algorithm>
#include <cstring>
#include <utility>

#include "core/gpu/instruction.h"

namespace hsarr::gpu {
namespace {

using Kind = Operand::Kind;

enum class Format : uint8_t {
  sop2,
  sopk,
  sop1,
  sopc,
  sopp,
  smem,
  vop2,
  vop1,
  vopc,
  vop3,
  vop3p,
  memory,
  ds
};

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

constexpr uint64_t low_bits(uint64_t count) {
  return count >= 64 ? UINT64_MAX : (uint64_t{1} << count) - 1;
}

// Codes of source operands, beyond those that are registers.
constexpr uint32_t kZeroCode = 128;
constexpr uint32_t kMinusOneCode = 193;
constexpr uint32_t kLastIntegerCode = 208;
constexpr uint32_t kSdwaCode = 249;
constexpr uint32_t kDppCode = 250;
constexpr uint32_t kVcczCode = 251;
constexpr uint32_t kSccCode = 253;
constexpr uint32_t kLiteralCode = 255;
constexpr uint32_t kNoScalarAddress = 0x7f;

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

class Decoder {
 public:
  explicit Decoder(std::string_view code) {
    std::memcpy(&words_, code.data(), std::min(code.size(), sizeof words_));
  }

  std::optional<Instruction> decode() && {
    return decode_format() ? std::optional(result_) : std::nullopt;
  }

 private:
  // Where the operands of an instruction are, as codes of source operands.
  struct Fields {
    uint32_t to = 0;
    std::array<uint32_t, 3> from{};
    uint32_t mask_to = kVcc;
    uint32_t mask_from = kVcc;
  };

  // The second word's bits count from 32.
  uint32_t bits(int first, int count) const { return words_ >> first & low_bits(count); }
  int64_t signed_bits(int first, int count) const {
    return static_cast<int64_t>(words_ << (64 - first - count)) >> (64 - count);
  }
  uint32_t vector_at(int first) const { return kFirstVector + bits(first, 8); }

  bool decode_format() {
    if (bits(31, 1) == 0) return short_vector();
    if (bits(30, 1) == 0) return scalar();
    result_.size = 8;
    switch (bits(26, 4)) {
      case 0x0:
        return scalar_memory();
      case 0x4:
        return bits(23, 3) == 7 ? packed_vector() : long_vector();
      case 0x6:
        return local_memory();
      case 0x7:
        return flat_memory();
      case 0x8:
        return buffer_memory(bits(18, 7));
      case 0xa:
        return buffer_memory(bits(15, 4));
      case 0xc:
        return image_memory();
      default:
        return false;
    }
  }

  Operand source(uint32_t code, uint8_t width) {
    if (code < kZeroCode || code >= kFirstVector) return registers(code, width);
    if (code < kMinusOneCode) return constant(code - kZeroCode, width);
    if (code <= kLastIntegerCode) return constant(~uint64_t{code - kMinusOneCode}, width);
    if (code == kLiteralCode) result_.size = 8;
    // How a literal is widened depends on its type.
    if (code == kLiteralCode && width == 1) return constant(bits(32, 32), 1);
    if (code != kVcczCode && code != kSccCode) return {};
    result_.operation = Operation::compute;
    return code == kSccCode ? registers(kScc, 1) : registers(kVcc, 2);
  }

  bool apply(Format format, uint32_t opcode, const Fields& fields) {
    const Opcodes* opcodes = find_opcodes(format, opcode);
    if (!opcodes) return false;
    result_.operation = opcodes->operation;
    const size_t middle = opcodes->operands.find('=');
    marks_ = opcodes->operands.substr(0, middle);
    size_t count = 0;
    for (const char shape : opcodes->operands.substr(middle + 1)) {
      if (shape == 'k') result_.size = 8;
      result_.from[count] = shape == 's'   ? registers(kScc, 1)
                            : shape == 'c' ? source(fields.mask_from, 2)
                            : shape == 'v' ? registers(kVcc, 2)
                            : shape == 'e' ? registers(kExec, 2)
                            : shape == 'k' ? Operand{}
                                           : source(fields.from[count], width_of(shape));
      result_.from[count++].mask &= mask_of(shape);
    }
    result_.formula = find_formula(format, opcode);
    result_.term_count = count;
    std::copy_n(result_.from.begin(), result_.terms.size(), result_.terms.begin());
    if (has_mark('r')) std::swap(result_.terms[0], result_.terms[1]);
    for (const char shape : marks_) {
      if (shape == 's') {
        result_.flag = registers(kScc, 1);
      } else if (shape == 'c' || shape == 'e') {
        result_.flag = registers(shape == 'c' ? fields.mask_to : kExec, 2);
      } else if (shape == '+') {
        result_.from[count] = result_.to;
      } else if (shape == '~') {
        result_.keeps_part = true;
      } else if (std::string_view("Sbh12348x").find(shape) != std::string_view::npos) {
        result_.to = registers(shape == 'S' ? fields.to % kZeroCode : fields.to, width_of(shape));
        result_.loaded_bytes = shape == 'b' ? 1 : shape == 'h' ? 2 : 0;
      }
    }
    return true;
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
    const Fields fields{bits(16, 7), {bits(0, 8), bits(8, 8)}};
    switch (bits(23, 7)) {
      case 0x7d:
        return apply(Format::sop1, bits(8, 8), fields);
      case 0x7e:
        return apply(Format::sopc, bits(16, 7), fields) && apply_marks();
      case 0x7f:
        result_.offset = 4 * signed_bits(0, 16);
        return apply(Format::sopp, bits(16, 7), {});
      default:
        break;
    }
    if (bits(28, 2) != 3) return apply(Format::sop2, bits(23, 7), fields) && apply_marks();
    if (!apply(Format::sopk, bits(23, 5), {fields.to, {kZeroCode, fields.to}})) return false;
    result_.terms[0].value = result_.from[0].value = signed_bits(0, 16);
    return true;
  }

  bool apply_vector(Format format, uint32_t opcode, const Fields& fields) {
    if (!apply(format, opcode, fields)) return false;
    if (format != Format::vopc) return true;
    constexpr uint32_t kFirstInteger = 0xa0;
    if (opcode >= kFirstInteger && opcode % 8 == 2) result_.operation = Operation::equal;
    if (opcode >= kFirstInteger && opcode % 8 == 5) result_.operation = Operation::unequal;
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
    const uint32_t kind = bits(25, 6);
    const Format format = kind == 0x3f ? Format::vop1 : kind == 0x3e ? Format::vopc : Format::vop2;
    const uint32_t opcode = kind == 0x3f ? bits(9, 8) : kind == 0x3e ? bits(17, 8) : kind;
    Fields fields{vector_at(17), {bits(0, 9), vector_at(9)}};
    const bool is_sdwa = fields.from[0] == kSdwaCode;
    const bool is_dpp = fields.from[0] == kDppCode;
    if (is_sdwa || is_dpp) {
      result_.size = 8;
      fields.from[0] = vector_at(32);
    }
    if (is_sdwa && bits(55, 1) != 0) fields.from[0] -= kFirstVector;
    if (is_sdwa && bits(63, 1) != 0) fields.from[1] -= kFirstVector;
    if (is_sdwa && format == Format::vopc && bits(47, 1) != 0) fields.mask_to = bits(40, 7);
    if (!apply_vector(format, opcode, fields)) return false;
    if (is_sdwa) select_parts(format);
    if (is_dpp) {
      generalise();
      result_.keeps_part = true;
    }
    return apply_marks();
  }

  void select_parts(Format format) {
    result_.formula = Formula::none;
    constexpr uint64_t kParts[] = {0xff,   0xff00,     0xff0000,   0xff000000,
                                   0xffff, 0xffff0000, UINT32_MAX, UINT32_MAX};
    for (const int i : {0, 1}) {
      uint64_t& mask = result_.from[i].mask;
      const uint64_t part = kParts[bits(48 + 8 * i, 3)];
      mask = (part & 1) != 0 ? mask & part : part;
    }
    const bool extends_a_sign = bits(51, 1) != 0 || bits(59, 1) != 0;
    if (format == Format::vopc && !extends_a_sign) return;
    const bool copies = result_.operation == Operation::move ||
                        result_.operation == Operation::bit_or ||
                        result_.operation == Operation::pack;
    generalise();
    if (copies) result_.operation = Operation::pack;
    result_.keeps_part = format != Format::vopc && bits(43, 2) == 2;
  }

  bool long_vector() {
    const uint32_t opcode = bits(16, 10);
    const auto [format, first] = opcode < 0x100   ? std::pair(Format::vopc, 0U)
                                 : opcode < 0x140 ? std::pair(Format::vop2, 0x100U)
                                 : opcode < 0x1c0 ? std::pair(Format::vop1, 0x140U)
                                                  : std::pair(Format::vop3, 0U);
    const uint32_t mask_to = bits(format == Format::vopc ? 0 : 8, 7);
    const Fields fields{
        vector_at(0), {bits(32, 9), bits(41, 9), bits(50, 9)}, mask_to, bits(50, 9)};
    if (!apply_vector(format, opcode - first, fields)) return false;
    // The place of a second result holds modifiers in the instructions that have none.
    const uint32_t modifiers = has_mark('c') && format != Format::vopc ? 0 : bits(8, 7);
    if (modifiers != 0 || bits(15, 1) != 0 || bits(59, 5) != 0) generalise();
    for (const int i : {0, 1, 2}) {
      if ((modifiers >> (3 + i) & 1) != 0) result_.from[i].mask = low_bits(32);
    }
    return apply_marks();
  }

  bool packed_vector() {
    const uint32_t opcode = bits(16, 7);
    const Fields fields{vector_at(0), {bits(32, 9), bits(41, 9), bits(50, 9)}};
    if (!apply(Format::vop3p, opcode, fields)) return false;
    auto& from = result_.from;
    if (result_.operation == Operation::store) return accumulate(fields);
    const uint32_t for_low = bits(11, 3);
    const uint32_t for_high = bits(59, 2) | bits(14, 1) << 2;
    const bool is_mixed = opcode >= 0x20 && opcode <= 0x22;
    const bool is_move = result_.operation == Operation::pack;
    if (is_move && fields.from[0] == fields.from[1] && for_low == 2 &&
        from[0].kind == Kind::registers) {
      result_.operation = Operation::move;
      from[1] = {};
      return true;
    }
    for (const int i : {0, 1, 2}) {
      const uint64_t half = from[i].width == 2 ? 32 : 16;
      const uint64_t low = low_bits(half) << half * (for_low >> i & 1);
      const uint64_t high = low_bits(half) << half * (for_high >> i & 1);
      if (is_move || (is_mixed && (for_high >> i & 1) != 0)) {
        from[i].mask = low;
      } else if (from[i].mask != low_bits(32)) {
        from[i].mask = low | high;
      }
    }
    return true;
  }

  // What goes into a matrix counts as stored, and operands are taken at their widest.
  bool accumulate(const Fields& fields) {
    if (result_.from[0].width != 0 || bits(16, 7) == 0x59) {
      result_.from = {Operand{}, {}, {}, result_.from[0]};
      result_.space = Space::local;
      return true;
    }
    result_.from = {source(fields.from[0], 8), source(fields.from[1], 8), registers(fields.to, 16),
                    source(fields.from[2], 32)};
    result_.formula = Formula::matrix;
    result_.to = registers(fields.to, 32);
    result_.keeps_part = true;
    return true;
  }

  bool scalar_memory() {
    if (!apply(Format::smem, bits(18, 8), {bits(6, 7), {2 * bits(0, 6), bits(6, 7)}})) return false;
    result_.from[3] = std::exchange(result_.from[1], {});
    if (result_.operation == Operation::compute) return true;
    if (bits(17, 1) != 0) result_.offset = signed_bits(32, 21);
    if (bits(14, 1) != 0 || bits(17, 1) == 0) {
      result_.from[1] = registers(bits(bits(14, 1) != 0 ? 57 : 32, 7), 1);
    }
    return true;
  }

  // Moves the data to its place, and makes room for the address.
  bool apply_memory(uint32_t opcode, uint32_t to, uint32_t data, bool is_to_lds) {
    if (!apply(Format::memory, opcode, {to, {data}})) return false;
    result_.from[3] = std::exchange(result_.from[0], {});
    // The result may be in an accumulator register.
    result_.keeps_part |= is_to_lds || bits(55, 1) != 0;
    return true;
  }

  bool flat_memory() {
    enum Segment : uint8_t { kFlat, kScratch, kGlobal };
    const uint32_t segment = bits(14, 2);
    const uint32_t base = segment == kFlat ? kNoScalarAddress : bits(48, 7);
    if (!apply_memory(bits(18, 7), vector_at(56), vector_at(40), bits(13, 1) != 0)) return false;
    result_.space = segment == kGlobal    ? Space::global
                    : segment == kScratch ? Space::local
                                          : Space::generic;
    result_.offset = signed_bits(0, 13);
    const uint32_t width = segment == kScratch ? 1 : 2;
    result_.from[0] = registers(base == kNoScalarAddress ? vector_at(32) : base, width);
    if (base != kNoScalarAddress && (segment == kGlobal || bits(13, 1) != 0)) {
      result_.from[1] = registers(vector_at(32), 1);
    }
    return true;
  }

  bool buffer_memory(uint32_t opcode) {
    if (!apply_memory(opcode, vector_at(40), vector_at(40), bits(16, 1) != 0)) return false;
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
                    bits(18, 7) >= kFirstWithSampler ? registers(4 * bits(53, 5), 4) : Operand{},
                    registers(vector_at(40), 4)};
    return true;
  }

  bool local_memory() {
    if (!apply(Format::ds, bits(17, 8), {vector_at(56), {vector_at(40), vector_at(48)}})) {
      return false;
    }
    result_.from = {registers(vector_at(32), 1), {}, result_.from[1], result_.from[0]};
    result_.space = Space::local;
    result_.keeps_part |= bits(25, 1) != 0;
    return true;
  }

  uint64_t words_ = 0;
  std::string_view marks_;
  Instruction result_;
};

}  // namespace

bool can_decode(std::string_view processor) { return processor.starts_with("gfx9"); }

std::optional<Instruction> decode(std::string_view code, std::string_view processor) {
  if (!can_decode(processor) || code.size() < 4) return std::nullopt;
  const std::optional<Instruction> instruction = Decoder(code).decode();
  return instruction && instruction->size <= code.size() ? instruction : std::nullopt;
}

}  // namespace hsarr::gpu
