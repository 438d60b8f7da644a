#include <gtest/gtest.h>
#include <hsarr/api/hsa.h>
#include <hsarr/api/value.h>

namespace hsarr::api {
namespace {

TEST(Value, NamesEnumeratorsAndFallsBackToNumbers) {
  EXPECT_EQ(enum_name(Type::status, HSA_STATUS_ERROR_INVALID_AGENT),
            "HSA_STATUS_ERROR_INVALID_AGENT");
  EXPECT_EQ(enum_name(Type::status, 0x7777), "0x7777");
  EXPECT_EQ(to_text(decode_word(Type::i32, to_word(-2))), "-2");
}

TEST(Value, DecodesAPacketByItsHeader) {
  hsa_barrier_and_packet_t barrier{.header = HSA_PACKET_TYPE_BARRIER_OR};
  barrier.dep_signal[1].handle = 0x40;
  barrier.completion_signal.handle = 0x80;
  const Namer namer = [](Type, Word handle) { return handle == 0x40 ? "signal#1" : ""; };
  EXPECT_EQ(to_text(decode(Type::packet, bytes_of(barrier), namer)),
            "{type=HSA_PACKET_TYPE_BARRIER_OR, header=0x5, dep_signal=[null, signal#1, null, null, "
            "null], completion_signal=0x80}");
}

TEST(Value, TextStaysTextOnATerminal) {
  EXPECT_EQ(printable("a\x1b[31m\n\xc2\x9b é € \xff\xed\xa0\x80"),
            "a\\x1b[31m\\x0a\\xc2\\x9b é € \\xff\\xed\\xa0\\x80");
}

TEST(Attributes, AreWrittenNoFurtherThanRocrWrites) {
  std::string buffer(64, '?');
  write_attribute(*find_attribute(Domain::agent, HSA_AGENT_INFO_NAME), "gfx90a", buffer.data());
  EXPECT_EQ(buffer, "gfx90a" + std::string(57, '\0') + "?");

  buffer.assign(6, '?');
  const AttributeInfo& name = *find_attribute(Domain::symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME);
  write_attribute(name, "k.kd", buffer.data());
  EXPECT_EQ(buffer, "k.kd??");
  EXPECT_EQ(read_attribute(name, buffer.data(), 4), "k.kd");
}

}  // namespace
}  // namespace hsarr::api
