// Where a kernel's code says that it writes. Too little would lose results in silence.
#include <fmt/format.h>
#include <hsarr/api/hsa.h>

#include <random>

#include "core/base/byte_ranges.h"
#include "core/code/module.h"
#include "tests/interpreter/test_gpu.h"
#include "tests/verdicts/verdicts.h"

namespace hsarr::test {
namespace {

constexpr std::array<uint64_t, 2> kPointers{0x7f12'3456'0000, 0x7f12'8000'0000};
constexpr std::array kDensities{"", " conditional", " dense"};
constexpr int64_t kFar = 1 << 24;

// `0:4..12 dense` for each range of stores, by argument; `0:any` if it reaches far.
std::string footprint_of(code::Module& module, const std::string& name) {
  hsa_kernel_dispatch_packet_t packet{};
  packet.workgroup_size_x = 64;
  packet.grid_size_x = 256;
  packet.workgroup_size_y = packet.workgroup_size_z = packet.grid_size_y = packet.grid_size_z = 1;
  const std::array<uint64_t, 3> arguments{kPointers[0], kPointers[1], 100};
  const std::array<uint32_t, 2> offsets{0, 8};
  const gpu::Footprint footprint = module.footprint(
      *module.object().find_kernel(name),
      {api::bytes_of(packet).substr(0, gpu::kShapeBytes), api::bytes_of(arguments), offsets});
  std::string text;
  for (const auto& [pointer, begin, end, density] : footprint.stores) {
    const uint64_t base = kPointers.at(pointer);
    text += end - begin > kFar ? fmt::format("{}:any ", pointer)
                               : fmt::format("{}:{}..{}{} ", pointer, int64_t(begin - base),
                                             int64_t(end - base), kDensities.at(size_t(density)));
  }
  for (const size_t pointer : footprint.stored_pointers) text += fmt::format("stores {} ", pointer);
  return text + (footprint.writes_through_loaded_pointers ? "indirect" : "only");
}

constexpr const char* kEverything = "0:any 1:any stores 0 stores 1 indirect";

TEST(Footprints, AreBoundedByTheGridByGuardsAndByLoops) {
  const std::pair<const char*, const char*> expected[] = {{"each", "0:0..1024 dense only"},
                                                          {"guarded", "0:0..800 dense only"},
                                                          {"otherwise", "0:100..256 dense only"},
                                                          {"after_guard", "0:0..1024 dense only"},
                                                          {"shifted", "0:200..712 dense only"},
                                                          {"backwards", "0:any only"},
                                                          {"strided", "0:0..102004 only"},
                                                          {"triples", "0:0..3072 dense only"},
                                                          {"reduce", "0:0..16 dense only"},
                                                          {"counter", "0:8..12 dense only"},
                                                          {"loop", "0:0..400 dense only"},
                                                          {"grid_stride", "0:0..2800 dense only"},
                                                          {"long_stride", "0:0..3600 dense only"},
                                                          {"unrolled", "0:0..3600 dense only"},
                                                          {"chunks", "0:0..2000 dense only"},
                                                          {"rows", "0:0..12000 dense only"},
                                                          {"pitched", "0:0..1612 only"},
                                                          {"count_down", "0:0..51200 dense only"},
                                                          {"interleaved", "0:0..804 only"},
                                                          {"flagged", "0:0..1024 conditional only"},
                                                          {"until", "0:0..400 conditional only"},
                                                          {"after_search", "0:0..1024 dense only"},
                                                          {"checked_scatter", "0:0..400 only"},
                                                          {"far_scatter", "0:any only"},
                                                          {"scatter", "0:any only"},
                                                          {"either", "0:0..1024 dense only"},
                                                          {"indirect", "indirect"},
                                                          {"publish", "0:0..8 dense stores 1 only"},
                                                          {"stub", kEverything}};
  for (const char* variant : {"footprints-gfx908", "footprints-gfx90a"}) {
    code::Module module(read_file(code_path(variant)));
    for (const auto& [name, footprint] : expected)
      EXPECT_EQ(footprint_of(module, name), footprint) << name << " in " << variant;
  }
}

// The interpreter is the judge. A byte is written if it changes from either of two values.
TEST(Footprints, HoldWhatKernelsWriteAndAreFullWhereTheyAreDense) {
  constexpr size_t kLead = 1024;
  std::mt19937 random(1);
  std::vector<unsigned char> memory(1 << 18);
  std::vector<int> inputs(4096);
  std::ranges::generate(inputs, [&] { return random() % 20; });
  size_t dense_ranges = 0;
  for (const char* variant : {"footprints-gfx90a", "footprints-unoptimised"}) {
    code::Module module(read_file(code_path(variant)));
    TestGpu device("gfx90a");
    device.load(code_path(variant));
    const uint64_t first = device.show(memory);
    const uint64_t second = device.show(inputs);
    for (int round = 0; round < 300; ++round) {
      const code::Kernel& kernel = module.kernels()[round % module.kernels().size()];
      if (kernel.name() == "indirect") continue;
      const auto size = static_cast<uint16_t>(16 << random() % 3);
      const auto grid = static_cast<uint32_t>(size * (1 + random() % 4));
      const std::vector<uint64_t> arguments{first + kLead, second, random() % 200};
      SCOPED_TRACE(fmt::format("{} in {}: {} by {}, count {}", kernel.name(), variant, grid, size,
                               arguments[2]));
      ByteSet written;
      for (const unsigned char before : {0xa5, 0x5a}) {
        std::ranges::fill(memory, before);
        device.choose(std::string(kernel.name()));
        ASSERT_EQ(device.run(grid, size, arguments), "");
        for (auto end = memory.begin(); end != memory.end();) {
          const auto begin =
              std::find_if(end, memory.end(), [&](auto byte) { return byte != before; });
          end = std::find(begin, memory.end(), before);
          written.add({first + (begin - memory.begin()), first + (end - memory.begin())});
        }
      }
      const std::array<uint32_t, 2> offsets{0, 8};
      const gpu::Footprint footprint = module.footprint(
          kernel, {api::bytes_of(device.launch.packet).substr(0, gpu::kShapeBytes),
                   {reinterpret_cast<const char*>(arguments.data()), 3 * sizeof(uint64_t)},
                   offsets});
      uint64_t claimed = 0;
      for (const auto& [pointer, begin, end, density] : footprint.stores) {
        if (pointer != 0) continue;
        claimed += written.count({begin, end});
        const bool is_dense = density == gpu::Density::dense;
        dense_ranges += is_dense ? 1 : 0;
        EXPECT_TRUE(!is_dense || written.count({begin, end}) == end - begin);
      }
      EXPECT_EQ(claimed, written.count(kAllBytes));
    }
  }
  EXPECT_GT(dense_ranges, 100U);
}

TEST(Footprints, OfUnoptimisedCodeStillHoldEveryStore) {
  code::Module module(read_file(code_path("footprints-unoptimised")));
  for (const char* name : {"each", "guarded", "reduce", "scatter", "either"})
    EXPECT_THAT(footprint_of(module, name), testing::HasSubstr("0:any")) << name;
  EXPECT_THAT(footprint_of(module, "indirect"), testing::EndsWith("indirect"));
  EXPECT_THAT(footprint_of(module, "publish"), testing::HasSubstr("stores 1"));
}

TEST(Footprints, OfCodeThatIsNotDecodedAreEverything) {
  code::Module module(read_file(code_path("footprints-gfx1030")));
  EXPECT_EQ(footprint_of(module, "each"), kEverything);
}

}  // namespace
}  // namespace hsarr::test
