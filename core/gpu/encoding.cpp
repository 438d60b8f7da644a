#include "core/gpu/encoding.h"

#include <algorithm>
#include <cstring>

namespace hsarr::gpu {
namespace {

constexpr uint32_t kSdwaCode = 249;
constexpr uint32_t kDppCode = 250;

void set_fields(Encoding& encoding, Format format, uint32_t opcode, uint32_t to,
                const std::array<uint32_t, 3>& from) {
  encoding.format = format;
  encoding.opcode = opcode;
  encoding.to = to;
  std::ranges::copy(from, encoding.from.begin());
}

void read_scalar(Encoding& e) {
  const uint32_t to = e.bits(16, 7);
  const std::array from{e.bits(0, 8), e.bits(8, 8), 0U};
  switch (e.bits(23, 7)) {
    case 0x7d:
      return set_fields(e, Format::sop1, e.bits(8, 8), to, from);
    case 0x7e:
      return set_fields(e, Format::sopc, e.bits(16, 7), to, from);
    case 0x7f:
      return set_fields(e, Format::sopp, e.bits(16, 7), 0, {});
    default:
      if (e.bits(28, 2) == 3) return set_fields(e, Format::sopk, e.bits(23, 5), to, {to});
      return set_fields(e, Format::sop2, e.bits(23, 7), to, from);
  }
}

void read_short_vector(Encoding& e) {
  const uint32_t kind = e.bits(25, 6);
  const Format format = kind == 0x3f ? Format::vop1 : kind == 0x3e ? Format::vopc : Format::vop2;
  const uint32_t opcode = kind == 0x3f ? e.bits(9, 8) : kind == 0x3e ? e.bits(17, 8) : kind;
  set_fields(e, format, opcode, e.vector_at(17), {e.bits(0, 9), e.vector_at(9)});
  if (e.from[0] != kSdwaCode && e.from[0] != kDppCode) return;
  e.form = e.from[0] == kSdwaCode ? Form::sdwa : Form::dpp;
  e.size = 8;
  e.from[0] = e.vector_at(32);
  if (e.form == Form::dpp) return;
  if (e.bit(55)) e.from[0] -= kFirstVector;
  if (e.bit(63)) e.from[1] -= kFirstVector;
  if (format == Format::vopc && e.bit(47)) e.mask_to = e.bits(40, 7);
}

void read_wide_vector(Encoding& e) {
  const uint32_t opcode = e.bits(16, 10);
  const auto [format, first] = opcode < 0x100   ? std::pair(Format::vopc, 0U)
                               : opcode < 0x140 ? std::pair(Format::vop2, 0x100U)
                               : opcode < 0x1c0 ? std::pair(Format::vop1, 0x140U)
                               : opcode < 0x380 ? std::pair(Format::vop3, 0U)
                                                : std::pair(Format::vop3p, 0x380U);
  set_fields(e, format, opcode - first, e.vector_at(0),
             {e.bits(32, 9), e.bits(41, 9), e.bits(50, 9)});
  e.form = format == Format::vop3p ? Form::plain : Form::wide;
  e.mask_to = e.bits(format == Format::vopc ? 0 : 8, 7);
  e.mask_from = e.from[2];
}

bool read_two_words(Encoding& e) {
  e.size = 8;
  const auto memory = [&](Form form, uint32_t opcode, int to) {
    e.form = form;
    set_fields(e, Format::memory, opcode, e.vector_at(to), {e.vector_at(40)});
    return true;
  };
  switch (e.bits(26, 4)) {
    case 0x0:
      set_fields(e, Format::smem, e.bits(18, 8), e.bits(6, 7), {e.bits(6, 7)});
      return true;
    case 0x4:
      read_wide_vector(e);
      return true;
    case 0x6:
      set_fields(e, Format::ds, e.bits(17, 8), e.vector_at(56), {e.vector_at(40), e.vector_at(48)});
      return true;
    case 0x7: {
      constexpr Form kSegments[] = {Form::flat, Form::scratch, Form::global};
      return e.bits(14, 2) != 3 && memory(kSegments[e.bits(14, 2)], e.bits(18, 7), 56);
    }
    case 0x8:
      return memory(Form::buffer, e.bits(18, 7), 40);
    case 0xa:
      return memory(Form::typed_buffer, e.bits(15, 4), 40);
    case 0xc:
      return memory(Form::image, e.bits(18, 7), 40);
    default:
      return false;
  }
}

}  // namespace

std::optional<Encoding> read_encoding(std::string_view code) {
  Encoding encoding;
  if (code.size() < encoding.size) return std::nullopt;
  std::memcpy(&encoding.words, code.data(), std::min(code.size(), sizeof encoding.words));
  if (!encoding.bit(31)) {
    read_short_vector(encoding);
  } else if (!encoding.bit(30)) {
    read_scalar(encoding);
  } else if (!read_two_words(encoding)) {
    return std::nullopt;
  }
  return encoding.size <= code.size() ? std::optional(encoding) : std::nullopt;
}

}  // namespace hsarr::gpu
