// Where a kernel's code says that it writes. Too little would lose results in silence.
#include <fmt/format.h>
#include <hsarr/api/hsa.h>

#include "core/code/module.h"
#include "tests/verdicts/verdicts.h"

namespace hsarr::test {
namespace {

constexpr std::array<uint64_t, 2> kPointers{0x7f12'3456'0000, 0x7f12'8000'0000};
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
  for (const auto& [pointer, begin, end, is_dense] : footprint.stores) {
    const uint64_t base = kPointers.at(pointer);
    text += end - begin > kFar ? fmt::format("{}:any ", pointer)
                               : fmt::format("{}:{}..{}{} ", pointer, int64_t(begin - base),
                                             int64_t(end - base), is_dense ? " dense" : "");
  }
  for (const size_t pointer : footprint.stored_pointers) text += fmt::format("stores {} ", pointer);
  return text + (footprint.writes_through_loaded_pointers ? "indirect" : "only");
}

constexpr const char* kEverything = "0:any 1:any stores 0 stores 1 indirect";

TEST(Footprints, AreBoundedByTheGridAndByGuards) {
  const std::pair<const char*, const char*> expected[] = {{"each", "0:0..1024 dense only"},
                                                          {"guarded", "0:0..800 dense only"},
                                                          {"otherwise", "0:0..256 dense only"},
                                                          {"after_guard", "0:0..1024 dense only"},
                                                          {"shifted", "0:200..712 dense only"},
                                                          {"backwards", "0:any only"},
                                                          {"strided", "0:0..102004 only"},
                                                          {"triples", "0:0..3072 dense only"},
                                                          {"reduce", "0:0..16 dense only"},
                                                          {"counter", "0:8..12 dense only"},
                                                          {"loop", "0:any only"},
                                                          {"scatter", "0:any only"},
                                                          {"either", "0:any 1:any only"},
                                                          {"indirect", "indirect"},
                                                          {"publish", "0:0..8 dense stores 1 only"},
                                                          {"stub", kEverything}};
  for (const char* variant : {"footprints-gfx908", "footprints-gfx90a"}) {
    code::Module module(read_file(code_path(variant)));
    for (const auto& [name, footprint] : expected)
      EXPECT_EQ(footprint_of(module, name), footprint) << name << " in " << variant;
  }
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
