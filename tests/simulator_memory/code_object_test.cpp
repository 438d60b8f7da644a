#include "core/code/code_object.h"

#include <elf.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <random>

#include "core/code/message_pack.h"
#include "tests/support/process.h"

namespace hsarr::code {
namespace {

using namespace std::string_view_literals;

std::string kernels_file() { return test::read_file(HSARR_TEST_KERNELS); }

const Symbol& symbol_named(const CodeObject& object, std::string_view name) {
  for (const Symbol& symbol : object.symbols) {
    if (symbol.name == name) return symbol;
  }
  throw std::out_of_range("no such symbol");
}

std::string complaint_about(std::string_view bytes) {
  try {
    read(bytes);
  } catch (const Malformed& error) {
    return error.what();
  }
  return "";
}

TEST(CodeObject, DescribesKernelsAndTheirArguments) {
  const CodeObject object = read(kernels_file());
  EXPECT_EQ(object.isa, "amdgcn-amd-amdhsa--gfx90a");
  EXPECT_EQ(object.version, 4U);
  EXPECT_EQ(object.kernels.size(), 5U);
  EXPECT_EQ(object.find_kernel("reverse_group.kd")->group_segment_size, 256U);
  EXPECT_EQ(object.find_kernel("marker"), nullptr);

  const Kernel& kernel = *object.find_kernel("apply_line");
  EXPECT_EQ(kernel.address, symbol_named(object, "apply_line.kd").address);
  EXPECT_GE(kernel.kernarg_size, 40U);
  std::string layout;
  for (const Argument& argument : kernel.arguments) {
    if (argument.is_hidden()) continue;
    layout += (argument.is_const ? "const " : "") + argument.value_kind + " " + argument.name +
              " " + std::to_string(argument.offset) + "+" + std::to_string(argument.size) + ";";
  }
  EXPECT_EQ(layout,
            "global_buffer out 0+8;const global_buffer in 8+8;by_value sign 16+1;"
            "by_value line 24+16;");
}

TEST(CodeObject, DescribesVariablesAndRelocations) {
  const CodeObject object = read(kernels_file());
  EXPECT_TRUE(symbol_named(object, "marker").writable);
  EXPECT_FALSE(symbol_named(object, "primes").writable);
  EXPECT_EQ(symbol_named(object, "zeroed").size, 4096U);
  ASSERT_EQ(object.relocations.size(), 1U);
  EXPECT_EQ(object.relocations[0].address, symbol_named(object, "marker_address").address);
  EXPECT_EQ(object.relocations[0].offset, symbol_named(object, "marker").address);

  const auto relocations = read(test::read_file(HSARR_TEST_EXTERNAL_KERNELS)).relocations;
  EXPECT_TRUE(std::any_of(relocations.begin(), relocations.end(), [](const Relocation& one) {
    return one.external == "outside" && one.offset == 4;
  }));
}

TEST(CodeObject, IsMeasuredFromItsHeader) {
  const std::string file = kernels_file();
  EXPECT_EQ(bytes_at((file + "trailing bytes").data()).size(), file.size());
  EXPECT_TRUE(bytes_at("no").empty());
}

TEST(CodeObject, SaysWhatIsWrong) {
  EXPECT_EQ(complaint_about(""), "it is not an ELF file");
  EXPECT_EQ(complaint_about(test::read_file("/bin/sh")), "it is not for amdgcn-amd-amdhsa");
  EXPECT_TRUE(complaint_about("__CLANG_OFFLOAD_BUNDLE__").starts_with("it is an offload bundle"));
  std::string file = kernels_file();
  file[EI_ABIVERSION] = 0;
  EXPECT_EQ(complaint_about(file), "hsarr reads code objects of versions 3 to 6 only");
}

TEST(CodeObject, RefusesEveryTruncation) {
  const std::string file = kernels_file();
  for (size_t size = 0; size < file.size(); size += 7) {
    EXPECT_NE(complaint_about(file.substr(0, size)), "") << size;
  }
}

TEST(CodeObject, DamageIsRefusedOrStaysWithinBounds) {
  const std::string file = kernels_file();
  std::mt19937_64 random(file.size());
  int refused = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string damaged = file;
    for (int i = 0; i < 4; ++i) {
      const uint64_t value = random() >> (random() % 64);
      std::memcpy(&damaged[random() % (file.size() - 8)], &value, 1 + random() % 8);
    }
    CodeObject object;
    try {
      object = read(damaged);
    } catch (const Malformed&) {
      ++refused;
    }
    for (const Segment& one : object.segments) {
      ASSERT_LE(one.file_offset + one.file_size, file.size());
      ASSERT_LE(one.address + one.file_size, object.image_size);
    }
    for (const Relocation& one : object.relocations) {
      ASSERT_LE(one.address + one.width, object.image_size);
    }
    for (const Kernel& one : object.kernels) ASSERT_LE(one.address + 64, object.image_size);
  }
  EXPECT_GT(refused, 0);
}

TEST(MessagePack, SkipsAnyValueAndAnyDepth) {
  const std::string nested = std::string(1'000'000, '\x91') + "\xc0\xcd\x01\x02";
  MessagePack deep(nested);
  deep.skip();
  EXPECT_EQ(deep.number(), 0x102U);

  MessagePack mixed(
      "\x82\xa1k\xca....\xd1..\xc4\x02..\xd9\x03"
      "end"sv);
  mixed.skip();
  EXPECT_EQ(mixed.text(), "end");
  EXPECT_THROW(MessagePack("\xdf\xff\xff\xff\xff"sv).skip(), Malformed);
}

TEST(Isa, CodeRunsWhereProcessorAndFeaturesAgree) {
  const std::string triple = "amdgcn-amd-amdhsa--";
  const std::string mi210 = triple + "gfx90a:sramecc+:xnack-";
  EXPECT_TRUE(runs_on(triple + "gfx90a", mi210));
  EXPECT_TRUE(runs_on(triple + "gfx90a:xnack-", mi210));
  EXPECT_FALSE(runs_on(triple + "gfx90a:xnack+", mi210));
  EXPECT_FALSE(runs_on(triple + "gfx908", mi210));
  EXPECT_TRUE(runs_on(triple + "gfx11-generic", triple + "gfx1100"));
  EXPECT_FALSE(runs_on(triple + "gfx11-generic", triple + "gfx1030"));
}

}  // namespace
}  // namespace hsarr::code
