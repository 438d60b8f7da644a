// Holds instructions.def and the decoder to LLVM. Each row is written out as assembly, from its own
// types, in each form and with random registers, which must come back from LLVM's bytes.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <random>
#include <set>

#include "core/gpu/interpreter/step.h"
#include "tests/interpreter/assembler.h"

namespace hsarr::test {
namespace {

using gpu::Format;
using gpu::Place;
using gpu::Role;

struct Spelling {
  const gpu::Opcode* row;
  std::string text;
  std::array<int, 4> registers;  // of the sources and the result; -1 if it names none
};

class Speller {
 public:
  Speller(const gpu::Opcode& row, std::mt19937& random) : row_(row), name_(row.name) {
    // Each has a stretch of its own, so that none overlaps another.
    for (int i = 0; i < 4; ++i)
      numbers_[i] =
          is_vector() ? 64 * i + 2 * int(random() % 8) : 16 * (i + 1) + 4 * int(random() % 2);
    if (row.format == Format::smem) numbers_ = {16, -1, -1, 16};
    if (row.format == Format::memory && row.result.bytes != 0) numbers_[3] = numbers_[0];
  }

  // More than LLVM takes, since the table does not say which forms an opcode has.
  std::vector<Spelling> all() {
    if (row_.format == Format::memory) return memory();
    if (row_.format == Format::smem) return scalar_memory();
    if (row_.format == Format::ds) return lds();
    const std::string result = operand(3);
    Words rest;
    if (is_vector() && row_.result.role != Role::absent && row_.result.bytes == 0) rest = {"vcc"};
    if (is_vector() && row_.result.role == Role::with_flag) rest = {"vcc"};
    for (int i = 0; i < 3; ++i) rest.push_back(operand(i));
    const std::string text = join(Words{result} + rest);
    if (!is_vector() || row_.format >= Format::vop3) return {spelled(name_ + " " + text)};
    return {spelled(name_ + " " + text), spelled(name_ + "_e64 " + text),
            spelled(name_ + "_sdwa " + text + " src0_sel:BYTE_2"),
            spelled(name_ + "_dpp " + text + " row_shr:1"),
            spelled(name_ + "_dpp " + text + " row_newbcast:1")};
  }

 private:
  bool is_vector() const { return row_.format > Format::smem; }

  static std::string join(Words operands) {
    std::erase(operands, "");
    return fmt::format("{}", fmt::join(operands, ", "));
  }
  Spelling spelled(const std::string& text) const { return {&row_, text, named_}; }

  std::string operand(int index, int times = 1) {
    const gpu::OperandType type = index == 3 ? row_.result : row_.sources[index];
    if (index < 3 && type.role == Role::flag) return is_vector() ? "vcc" : "";
    if (type.role == Role::immediate) return "1";
    if (type.role == Role::literal) return "0x1234";
    if (type.bytes == 0 || type.role == Role::old_result) return "";
    const bool is_pair = name_.starts_with("v_pk_") && name_.ends_with("32");
    const int words = type.words() * times * (is_pair ? 2 : 1);
    const bool is_scalar = !is_vector() || type.role == Role::scalar;
    if (is_scalar && is_vector() && index < 3 && std::exchange(has_scalar_, true)) return "3";
    const int first = named_[index] = numbers_[index] % (is_scalar ? 96 : 256);
    const char file = is_scalar ? 's' : type.role == Role::accumulator ? 'a' : 'v';
    if (file == 'a') named_[index] += gpu::kFirstAccumulator;
    return fmt::format("{}[{}:{}]", file, first, first + words - 1);
  }

  std::string data() { return operand(0, row_.sources[1].bytes != 0 ? 2 : 1); }

  std::vector<Spelling> scalar_memory() {
    const std::string own = row_.sources[0].bytes != 0 ? data() : operand(3);
    return {spelled(name_ + " " + own), spelled(name_ + " " + own + ", s[4:5], 8"),
            spelled(name_ + " " + own + ", s[4:7], 8")};
  }

  std::vector<Spelling> lds() {
    const Words sources{operand(0), operand(1)};
    if (name_.starts_with("ds_gws")) return {spelled(name_ + " v250 gds")};
    return {spelled(name_ + " " + join(Words{operand(3), "v250"} + sources)),
            spelled(name_ + " " + join(Words{operand(3)} + sources))};
  }

  std::vector<Spelling> memory() {
    const bool is_to_lds = name_.starts_with("load_lds");
    const std::string to = is_to_lds ? "" : operand(3);
    const std::string from = data();
    std::vector<Spelling> forms{spelled("buffer_" + name_)};
    for (const std::string returns : {"", " glc", " sc0"}) {
      if (returns.empty() != name_.starts_with("atomic")) {
        forms.insert(
            forms.end(),
            {spelled("flat_" + name_ + " " + join({to, "v[250:251]", from}) + returns),
             spelled("global_" + name_ + " " + join({to, "v[250:251]", from, "off"}) + returns),
             spelled("scratch_" + name_ + " " + join({to, "v250", from, "off"}) + returns),
             spelled("buffer_" + name_ + " " + (from.empty() ? to : from) + ", off, s[4:7], 0")});
      }
    }
    return forms;
  }

  const gpu::Opcode& row_;
  std::string name_;
  std::array<int, 4> numbers_{};
  std::array<int, 4> named_{-1, -1, -1, -1};
  bool has_scalar_ = false;
};

std::string mnemonic_of(const std::string& text) {
  std::string name = text.substr(0, text.find(' '));
  for (const std::string_view form : {"_e32", "_e64", "_sdwa", "_dpp"}) {
    if (name.ends_with(form)) name.resize(name.size() - form.size());
  }
  return name;
}

std::optional<gpu::Step> decoded(const std::string& bytes, const std::string& processor) {
  return gpu::decode_step(bytes, *gpu::find_processor(processor), gpu::best_vector_unit());
}

void expect_step(const Spelling& spelling, const std::string& bytes, const gpu::Step& step) {
  EXPECT_EQ(step.opcode, spelling.row) << spelling.text;
  EXPECT_EQ(step.size, bytes.size()) << spelling.text;
  for (int i = 0; i < 4; ++i) {
    const Place& place = i == 3 ? step.to : step.from[i];
    EXPECT_TRUE(spelling.registers[i] < 0 || place.number == spelling.registers[i])
        << spelling.text << ", operand " << i;
  }
  if (step.encoding.form != gpu::Form::sdwa || !step.lanes) return;
  EXPECT_EQ(static_cast<int>(step.modifiers.parts[0]), 2) << spelling.text;
}

void expect_rows_are_llvms(const std::string& processor) {
  std::mt19937 random(1);
  std::vector<Spelling> spellings;
  std::map<const gpu::Opcode*, std::string> unconfirmed;
  for (const gpu::Opcode& row : gpu::all_opcodes()) {
    if (!row.is_on(*gpu::find_processor(processor))) continue;
    for (const Spelling& spelling : Speller(row, random).all()) spellings.push_back(spelling);
    unconfirmed[&row] = spellings.back().text;
  }
  Words lines;
  for (const Spelling& spelling : spellings) lines.push_back(spelling.text);
  const std::vector<Assembled> assembled = assemble(processor, lines);
  Words encodings;
  for (const Assembled& one : assembled) encodings.push_back(one.bytes);
  std::map<std::string, std::string> texts = disassemble(processor, encodings);
  ASSERT_EQ(assembled.size(), spellings.size());
  for (size_t i = 0; i < spellings.size(); ++i) {
    if (encodings[i].empty()) continue;
    const std::optional<gpu::Step> step = decoded(encodings[i], processor);
    // With no operands, these forms say nothing more.
    if (!step && spellings[i].registers == std::array{-1, -1, -1, -1}) continue;
    EXPECT_TRUE(step) << spellings[i].text;
    if (!step) continue;
    expect_step(spellings[i], encodings[i], *step);
    // LLVM 15 reads gfx942's names of matrix instructions, but writes gfx90a's.
    const std::string name = mnemonic_of(texts[encodings[i]]);
    if (name == step->name() || name.starts_with("v_mfma")) unconfirmed.erase(spellings[i].row);
  }
  for (const auto& [row, text] : unconfirmed) ADD_FAILURE() << "LLVM does not confirm " << text;
}

TEST(InstructionTable, IsLlvmsForGfx90a) { expect_rows_are_llvms("gfx90a"); }
TEST(InstructionTable, IsLlvmsForGfx942) { expect_rows_are_llvms("gfx942"); }

// Compilers make other code for each, and have been known to get some wrong.
TEST(InstructionTable, EachVectorUnitComputesTheSame) {
  std::mt19937_64 random(1);
  for (const gpu::Opcode& row : gpu::all_opcodes()) {
    for (int round = 0; round < 8 && row.behaviour.lanes[0]; ++round) {
      gpu::Lanes from[12];
      for (gpu::Lanes& lanes : from) {
        // No part of a word is a NaN, whose bits may differ.
        for (uint32_t& word : lanes.of) word = (random() >> random() % 64) & 0xbfffbfff;
      }
      const uint64_t flags = random();
      const auto compute = [&](int unit) {
        std::array<gpu::Lanes, 4> to{};
        const uint64_t mask = row.behaviour.lanes[unit](to.data(), from, from + 4, from + 8, flags);
        return std::pair(mask, std::bit_cast<std::array<uint32_t, 256>>(to));
      };
      for (int unit = 1; unit <= static_cast<int>(gpu::best_vector_unit()); ++unit)
        EXPECT_TRUE(compute(unit) == compute(0)) << row.name << " on unit " << unit;
    }
  }
}

// Every opcode of every format, with each number of operands.
Words all_encodings() {
  struct Range {
    uint64_t base;
    int shift;
    uint64_t count;
    size_t size;
  };
  constexpr Range kRanges[] = {{0x80000000, 23, 96, 4},         {0xb0000000, 23, 29, 4},
                               {0xbe800000, 8, 256, 4},         {0xbf000000, 16, 128, 4},
                               {0xbf800000, 16, 128, 4},        {0xc0000000, 18, 256, 8},
                               {0xc0020000, 18, 256, 8},        {0x00000100, 25, 62, 4},
                               {0x7e000100, 9, 256, 4},         {0x7c000100, 17, 256, 4},
                               {0xd8000000, 17, 256, 8},        {0xd8010000, 17, 256, 8},
                               {0xe0000000, 18, 128, 8},        {0x7f0000dc008000, 18, 128, 8},
                               {0x100d0000000, 16, 1024, 8},    {0x4020100d0000000, 16, 1024, 8},
                               {0x18020100d3804000, 16, 128, 8}};
  Words all;
  for (const auto& [base, shift, count, size] : kRanges) {
    for (uint64_t opcode = 0; opcode < count; ++opcode) {
      const uint64_t words = base | opcode << shift;
      all.emplace_back(reinterpret_cast<const char*>(&words), size);
    }
  }
  return all;
}

// docs/execution.md has this list too.
TEST(InstructionTable, LacksOnlyWhatTheManualSays) {
  const auto is_listed = testing::ContainsRegex(
      "_format_|^s_(scratch|atc|dcache_discard|rfe|cbranch_._fork|cbranch_join|set(vskip|kill|halt)"
      "|sendmsghalt|endpgm_)|^ds_(gws_sema|condxchg)|^buffer_store_lds|^v_screen|^v_illegal");
  for (const std::string processor : {"gfx90a", "gfx942"}) {
    std::map<std::string, bool> is_known;
    for (const auto& [bytes, text] : disassemble(processor, all_encodings()))
      is_known[mnemonic_of(text)] |= decoded(bytes, processor).has_value();
    EXPECT_GT(is_known.size(), 900U);
    for (const auto& [name, known] : is_known)
      EXPECT_TRUE(known || testing::Value(name, is_listed)) << name << " on " << processor;
  }
}

}  // namespace
}  // namespace hsarr::test
