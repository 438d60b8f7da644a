// Layouts of HIP's own kernels that no HIP in CI dispatches, and whose names others have taken.
#include "core/code/transfer.h"

#include <gtest/gtest.h>

namespace hsarr::code {
namespace {

struct Given {
  uint32_t size;
  uint64_t value;
};

Transfer decode(const std::string& name, const std::vector<Given>& arguments) {
  Kernel kernel;
  kernel.symbol = "__amd_rocclr_" + name + ".kd";
  std::vector<uint64_t> words;
  for (const auto& [size, value] : arguments) {
    kernel.arguments.push_back({"", "by_value", static_cast<uint32_t>(8 * words.size()), size});
    words.push_back(value);
  }
  TransferDecoder* decoder = find_transfer_decoder(kernel);
  return decoder ? decoder({kernel, reinterpret_cast<const char*>(words.data())}) : Transfer{};
}

TEST(Hip61, CopiesBytesBetweenOffsets) {
  const Transfer copy =
      decode("copyBuffer",
             {{8, 1000}, {8, 2000}, {8, 3}, {8, 5}, {8, 35}, {4, 3}, {4, 16}, {8, 2037}, {4, 256}});
  EXPECT_EQ(copy.from.address, 1003U);
  EXPECT_EQ(copy.to.address, 2005U);
  EXPECT_EQ(copy.extent, Box{35});
}

TEST(Hip61, FillsFromAnOffsetInElementsToAnAddress) {
  const Transfer fill = decode(
      "fillBufferAligned",
      {{8, 0}, {8, 0}, {8, 0}, {8, 0}, {8, 1024}, {8, 500}, {4, 2}, {8, 3}, {8, 1200}, {4, 256}});
  EXPECT_EQ(fill.to.address, 1072U);
  EXPECT_EQ(fill.extent, Box{128});
  EXPECT_EQ(fill.from.address, 500U);
  EXPECT_EQ(fill.pattern_size, 32U);
}

}  // namespace
}  // namespace hsarr::code
