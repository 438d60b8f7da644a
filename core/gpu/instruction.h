// A machine instruction, reduced to how data and control flow through it.
//
// This is what an analysis of a kernel needs, and it is the same for every processor: which bits of
// which registers are read, which registers are written, and the few operations whose results are
// worth predicting. Where the decoder is not exact, it reports more reads and fewer whole writes.
#pragma once

#include "core/gpu/encoding.h"

namespace hsarr::gpu {

// Accumulator registers are not followed.
constexpr Register kScc = 128;
constexpr Register kRegisterCount = 512;
// A function gets its arguments, and gives its results, in this many vector registers.
constexpr Register kPassedInRegisters = 32;

struct Operand {
  enum class Kind : uint8_t { none, registers, constant };

  Kind kind = Kind::none;  // also for a constant that is of no interest, such as a float
  uint8_t width = 0;       // in 32-bit words
  Register first = 0;
  uint64_t mask = UINT64_MAX;  // of the first two words, the bits that are read
  uint64_t value = 0;          // of a constant

  bool is_register(Register number) const { return kind == Kind::registers && first == number; }
  bool is_vector() const {
    return kind == Kind::registers && first >= kFirstVector && first < kRegisterCount;
  }
  // Of registers.
  Operand word(int at) const { return {kind, 1, static_cast<Register>(first + at), UINT32_MAX}; }
};

enum class Operation : uint8_t {
  compute,     // any bit of the result may depend on any bit that is read
  arithmetic,  // a bit of the result depends on no higher bit
  add,         // the same, for a plain sum of two, and perhaps a carry
  pack,        // rearranges what is read, and computes nothing
  permute,     // the bytes of from[0] and from[1] that from[2] selects
  move,        // the bits of from[0] that are read, shifted down to bit 0
  bit_and,
  bit_and_not,
  bit_or,
  bit_xor,
  select,  // from[2] ? from[0] : from[1]
  equal,
  unequal,
  below,       // from[0] < from[1] + offset, without signs
  compare,     // in any other way
  mask_lanes,  // saves EXEC, and leaves only the lanes of from[0] in it
  read_lane,   // lane from[1] of from[0]
  write_lane,  // from[0] to lane from[1]
  load,        // from the address from[0] + from[1] + offset, which from[2] may also move
  store,       // from[3], and in LDS from[2] too, to such an address. It may also have a result.
  indexed,     // reads and writes registers that it chooses as it runs
  // These end a basic block. A branch goes `offset` bytes past its own end.
  branch,
  branch_if_zero,
  branch_unless_zero,
  jump,  // to the address in from[0]
  end,
  // This one comes back.
  call,
};

// What an instruction makes of its terms, a, b and c, where that helps to bound an address. A term
// that it lacks is 0.
enum class Formula : uint8_t {
  none,
  cache,           // it looks like a store, and only maintains a cache
  matrix,          // it looks like a store, and only multiplies matrices
  add,             // a + b + c
  add_with_carry,  // the same, where c is a carry, and so is the flag
  subtract,
  subtract_with_borrow,  // a - b - c, likewise
  multiply,              // a * b + c
  signed_multiply,
  multiply_high,
  signed_multiply_high,
  minimum,
  signed_minimum,
  maximum,
  signed_maximum,
  shift_left,  // (a << b) + c
  shift_right,
  signed_shift_right,
  shift_then_or,     // a << b | c
  add_then_shift,    // (a + b) << c
  shift_pair_right,  // (a << 32 | b) >> c
  extract,           // c bits of a, from bit b on
  sign_extend,       // the bits of from[0] that are read, if no other source is left
  or_three,
  and_then_or,  // a & b | c
  // These also serve for masks. Where EXEC is saved, it is their result.
  bit_and,
  bit_or,
  bit_xor,
  and_not,
  or_not,
  neither,
  bit_not,
  // The steps of a division.
  to_float,
  reciprocal,
  float_multiply,
  to_unsigned,
  // Of a with b.
  compare,
  signed_compare,
};

inline bool has_signs(Formula formula) {
  using enum Formula;
  return formula == signed_multiply || formula == signed_multiply_high ||
         formula == signed_minimum || formula == signed_maximum || formula == signed_shift_right ||
         formula == signed_compare;
}
inline bool is_logic(Formula formula) {
  return formula >= Formula::bit_and && formula <= Formula::bit_not;
}

// Where a store puts its data.
enum class Space : uint8_t {
  global,
  local,    // where the host cannot see it: the stack, LDS or an accumulator register
  generic,  // either
};

struct Instruction {
  uint8_t size = 4;  // in bytes
  Operation operation = Operation::compute;
  Operand to;
  Operand flag;  // a second result: a condition, a carry or the mask of lanes
  std::array<Operand, 4> from;
  bool keeps_part = false;              // some of `to` may keep its value
  bool keeps_only_other_lanes = false;  // because they may be masked
  Space space = Space::global;
  uint8_t loaded_bytes = 0;  // if it loads less than a word
  int64_t offset = 0;
  // If set, the result is at most from[0], shifted left by this, plus from[2].
  std::optional<uint8_t> shift;
  // Of a plain shift of from[0] whose count, from[1], is in a register.
  enum class Direction : uint8_t { none, left, right } direction = Direction::none;
  Formula formula = Formula::none;
  // The sources in the formula's order, and not narrowed to the fields that constants select.
  std::array<Operand, 3> terms;
  uint8_t term_count = 0;
  uint8_t outcomes = 0;  // the Relations for which a comparison holds

  // Into a scalar register, so every lane gets what one had.
  bool reads_a_lane() const { return from[0].is_vector() && to.width == 1 && !to.is_vector(); }
};

// Whether decode() knows the instructions of a processor, such as "gfx90a".
bool can_decode(std::string_view processor);

// The first instruction of `code`, or nothing if it is not known or is cut short.
std::optional<Instruction> decode(std::string_view code, std::string_view processor);

}  // namespace hsarr::gpu
