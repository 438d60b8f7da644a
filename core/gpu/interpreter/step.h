// An instruction, decoded once into all that running it needs.
#pragma once

#include <span>
#include <string>

#include "core/gpu/encoding.h"
#include "core/gpu/interpreter/lanes.h"
#include "core/gpu/interpreter/types.h"

namespace hsarr::gpu {

struct Step;
class Wave;

enum class Processor : uint8_t { gfx90a = 1, gfx942 = 2 };
// Nothing if its code cannot be executed.
std::optional<Processor> find_processor(std::string_view name);

using Handler = void (*)(Wave&, const Step&);
// Computes all 64 lanes, and gives their flags. `flags` are those that the instruction reads.
using LaneFunction = uint64_t (*)(Lanes* to, const Lanes* a, const Lanes* b, const Lanes* c,
                                  uint64_t flags);

struct Behaviour {
  Handler run = nullptr;                // null if it has no effect, or only `lanes`
  std::array<LaneFunction, 3> lanes{};  // by vector unit
  LaneFunction saturating = nullptr;    // for an integer result that is clamped
  bool ends_block = false;
};

// A row of instructions.def.
struct Opcode {
  bool is_on(Processor processor) const { return (processors & static_cast<int>(processor)) != 0; }

  Format format;
  uint16_t number;
  uint8_t processors;
  const char* name;
  OperandType result;
  std::array<OperandType, 4> sources;
  Behaviour behaviour;
};
std::span<const Opcode> all_opcodes();

// Accumulator registers follow the vector registers.
constexpr uint16_t kFirstAccumulator = 256;

struct Place {
  enum class Kind : uint8_t { absent, vector, scalar, constant, condition };

  Kind kind = Kind::absent;
  uint8_t words = 0;
  uint16_t number = 0;  // of the first register, or a condition's code
  uint64_t value = 0;   // of a constant
};

// As SDWA numbers them.
enum class Part : uint8_t { byte_0, low_half = 4, high_half, whole };
// What becomes of the rest of a register when a part is written.
enum class Rest : uint8_t { zeros, sign, kept };

struct Modifiers {
  bool operator==(const Modifiers&) const = default;

  // A bit for each source.
  uint8_t negate = 0;
  uint8_t absolute = 0;
  uint8_t extend_sign = 0;
  std::array<Part, 3> parts{Part::whole, Part::whole, Part::whole};
  Part result_part = Part::whole;
  Rest rest = Rest::zeros;
  uint8_t scale = 0;  // by 1, 2, 4 or a half
  bool clamp = false;
  // Of a packed instruction: the sources that give their high half to the low result and to the
  // high one, and those that are negated for the high one.
  uint8_t high_for_low = 0;
  uint8_t high_for_high = 0;
  uint8_t negate_high = 0;
};

// Which of a wave's modes of rounding and flushing an instruction obeys.
enum class Precision : uint8_t { none, single, other, to_single, flushed };

struct Step {
  uint64_t end() const { return address + size; }
  std::string name() const;

  Handler run = nullptr;
  LaneFunction lanes = nullptr;
  Place to;
  std::array<Place, 3> from;
  Precision precision = Precision::none;
  bool reads_flags = false;
  bool writes_flags = false;
  bool may_write_in_place = false;  // no source shares a register with the result
  uint8_t size = 0;                 // with any literal
  Modifiers modifiers;
  Encoding encoding;
  const Opcode* opcode = nullptr;
  uint64_t address = 0;
};

// The first instruction of `code`. Nothing if it is not known, or is cut short. No register that a
// step names lies outside a wave's files.
std::optional<Step> decode_step(std::string_view code, Processor processor, VectorUnit unit);

// What an operand's code stands for. Nothing if it is reserved.
std::optional<Place> place_of(uint32_t code, OperandType type, uint32_t literal = 0);

}  // namespace hsarr::gpu
