// Where a GFX9 instruction has its opcode and its operands. What they mean is left to the analysis
// (instruction.h) and to the interpreter.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace hsarr::gpu {

// Scalar registers have the numbers of the instruction set, and these are also codes of operands.
using Register = uint16_t;
constexpr Register kVcc = 106;
constexpr Register kM0 = 124;
constexpr Register kExec = 126;
constexpr Register kFirstVector = 256;

// The codes between the scalar and the vector registers.
constexpr uint32_t kZeroCode = 128;
constexpr uint32_t kMinusOneCode = 193;
constexpr uint32_t kLastIntegerCode = 208;
constexpr uint32_t kFirstApertureCode = 235;
constexpr uint32_t kFirstFloatCode = 240;
constexpr uint32_t kVcczCode = 251;
constexpr uint32_t kExeczCode = 252;
constexpr uint32_t kSccCode = 253;
constexpr uint32_t kLiteralCode = 255;
constexpr uint32_t kNoScalarAddress = 0x7f;

// Each has opcodes of its own.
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

// The ways to write an opcode of one format.
enum class Form : uint8_t {
  plain,
  // Of vector instructions.
  wide,
  sdwa,
  dpp,
  // Of memory instructions.
  flat,
  scratch,
  global,
  buffer,
  typed_buffer,
  image,
};

// A relation is the set of these in which it holds, as the opcodes of comparisons have it.
enum Relation : uint8_t { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

constexpr uint64_t low_bits(uint64_t count) {
  return count >= 64 ? UINT64_MAX : (uint64_t{1} << count) - 1;
}

struct Encoding {
  // The second word's bits count from 32.
  uint32_t bits(int first, int count) const { return words >> first & low_bits(count); }
  bool bit(int at) const { return bits(at, 1) != 0; }
  int64_t signed_bits(int first, int count) const {
    return static_cast<int64_t>(words << (64 - first - count)) >> (64 - count);
  }
  Register vector_at(int first) const { return kFirstVector + bits(first, 8); }

  uint64_t words = 0;
  Format format = Format::sopp;
  Form form = Form::plain;
  uint8_t size = 4;  // in bytes, without a literal
  uint16_t opcode = 0;
  // As codes of operands, whether or not the opcode has them. The sources of a memory instruction
  // are its data.
  Register to = 0;
  std::array<Register, 3> from{};
  Register mask_to = kVcc;
  Register mask_from = kVcc;
};

// Of the first instruction of `code`. Nothing if it has no known format, or is cut short.
std::optional<Encoding> read_encoding(std::string_view code);

}  // namespace hsarr::gpu
