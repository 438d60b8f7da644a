// What has no equal on a host: lanes, modes, matrices, waiting, and each way to fail.
#include <gmock/gmock.h>

#include <numeric>
#include <set>
#include <thread>

#include "tests/interpreter/assembler.h"
#include "tests/interpreter/test_gpu.h"

namespace hsarr::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// The code finds the address of `data` in s[4:5], its lane's number in v0, and four times that in
// v1.
class Assembly : public testing::Test {
 protected:
  void use(const std::string& processor) { gpu.launch.processor = processor; }

  std::string code_of(const Words& lines) const {
    std::string code;
    for (const Assembled& one : assemble(gpu.launch.processor, lines)) {
      EXPECT_NE(one.bytes, "") << testing::PrintToString(lines);
      code += one.bytes;
    }
    return code;
  }

  void choose(const Words& lines) {
    gpu.choose_code(code_of(Words{"s_load_dwordx2 s[4:5], s[0:1], 0", "v_lshlrev_b32 v1, 2, v0"} +
                            lines + Words{"s_endpgm"}));
  }

  std::string run(const Words& lines, uint32_t grid = 64, uint16_t workgroup = 64) {
    choose(lines);
    return gpu.run(grid, workgroup, {address});
  }

  // Of v2, in all lanes.
  void expect_lanes(const Words& lines, const std::function<uint32_t(uint32_t)>& expected) {
    ASSERT_EQ(run(lines + Words{"s_mov_b64 exec, -1", "global_store_dword v1, v2, s[4:5]"}), "");
    for (uint32_t i = 0; i < 64; ++i)
      ASSERT_EQ(data[i], expected(i)) << lines.back() << ", lane " << i;
  }
  void expect_value(const Words& lines, uint32_t expected) {
    expect_lanes(lines, [&](uint32_t) { return expected; });
  }

  TestGpu gpu{"gfx90a"};
  std::vector<uint32_t> data = std::vector<uint32_t>(1024);
  uint64_t address = gpu.show(data);
};

TEST_F(Assembly, MovesDataBetweenLanes) {
  const auto dpp = [&](const std::string& how, const std::function<uint32_t(uint32_t)>& expected) {
    expect_lanes({"v_mov_b32 v2, 0x99", "v_mov_b32_dpp v2, v0 " + how}, expected);
  };
  dpp("quad_perm:[1,0,3,2]", [](uint32_t i) { return i ^ 1; });
  dpp("row_shr:3", [](uint32_t i) { return i % 16 < 3 ? 0x99 : i - 3; });
  dpp("row_shl:2 bound_ctrl:0", [](uint32_t i) { return i % 16 > 13 ? 0 : i + 2; });
  dpp("row_bcast:15 row_mask:0xa",
      [](uint32_t i) { return i / 16 % 2 == 0 ? 0x99 : i / 16 * 16 - 1; });
  dpp("wave_ror:1 bank_mask:0x1", [](uint32_t i) { return i % 16 > 3 ? 0x99 : (i + 63) % 64; });
  expect_lanes({"ds_swizzle_b32 v2, v0 offset:swizzle(SWAP,4)"}, [](uint32_t i) { return i ^ 4; });
  expect_lanes({"ds_bpermute_b32 v2, v1, v0 offset:8"}, [](uint32_t i) { return (i + 2) % 64; });
  expect_lanes({"ds_permute_b32 v2, v1, v0 offset:8"}, [](uint32_t i) { return (i + 62) % 64; });
  expect_lanes({"v_mbcnt_lo_u32_b32 v2, -1, 0", "v_mbcnt_hi_u32_b32 v2, 1, v2"},
               [](uint32_t i) { return std::min(i, 33U); });
  expect_lanes({"v_readlane_b32 s6, v1, 9", "v_writelane_b32 v2, s6, 40"},
               [](uint32_t i) { return i == 40 ? 36 : 0; });
}

TEST_F(Assembly, ObeysModifiersAndModes) {
  expect_value({"v_mov_b32 v2, 0x11223344", "v_mov_b32 v3, 0xfe00",
                "v_add_u32_sdwa v2, sext(v3), v2 dst_sel:BYTE_2 dst_unused:UNUSED_PRESERVE "
                "src0_sel:BYTE_1 src1_sel:BYTE_0"},
               0x11423344);
  expect_value({"v_add_f32 v2, 2.0, |-4.0| clamp"}, 0x3f800000);
  expect_value({"v_mov_b32 v3, 0x40003c00", "v_fma_f16 v2, v3, v3, v3 op_sel:[1,1,0,1]"},
               0x45000000);
  const auto in_mode = [](const std::string& mode, const std::string& value,
                          const std::string& line) {
    return Words{"v_mov_b32 v3, " + value, "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 8), " + mode,
                 line};
  };
  expect_value(in_mode("0xf0", "1", "v_add_f32 v2, 1.0, v3"), 0x3f800000);
  expect_value(in_mode("0xf1", "1", "v_add_f32 v2, 1.0, v3"), 0x3f800001);
  expect_value(in_mode("0xc0", "1", "v_add_f32 v2, v3, v3"), 0);
  expect_value(in_mode("0xc0", "1", "v_add_f16 v2, v3, v3"), 2);
  expect_value(in_mode("0x30", "1", "v_add_f16 v2, v3, v3"), 0);
  expect_value(in_mode("0xf4", "1", "v_add_f16 v2, 1.0, v3"), 0x3c01);
  expect_value(in_mode("0xf0", "0x7bff", "v_add_f16 v2, v3, v3"), 0x7c00);
  expect_value(in_mode("0xfc", "0x7bff", "v_add_f16 v2, v3, v3"), 0x7bff);
  use("gfx942");
  expect_value({"v_mov_b32 v3, 0x43700000", "v_cvt_pk_fp8_f32 v2, v3, -0.5"}, 0xb87f);
  expect_value({"v_cvt_f32_bf8 v2, 0x7f"}, 0x47600000);
}

// A is its row's number plus the depth, and B its column's.
TEST_F(Assembly, MultipliesMatrices) {
  expect_lanes(
      {"v_and_b32 v3, 15, v0", "v_lshrrev_b32 v4, 4, v0", "v_add_u32 v4, v3, v4",
       "v_cvt_f32_u32 v3, v3", "v_cvt_f32_u32 v4, v4", "v_mfma_f32_16x16x4f32 a[0:3], v4, v3, 1.0",
       "v_accvgpr_read_b32 v2, a3", "v_cvt_u32_f32 v2, v2"},
      [](uint32_t i) { return (4 * (i / 16 * 4 + 3) + 6) * (i % 16) + 1; });
}

TEST_F(Assembly, ReadsZerosBeyondABufferOrTheLds) {
  std::iota(data.begin(), data.end(), 1);
  expect_lanes({"s_mov_b32 s6, 40", "s_mov_b32 s7, 0x20000",
                "buffer_load_dwordx2 v[2:3], v1, s[4:7], 4 offen"},
               [](uint32_t i) { return i < 9 ? i + 2 : 0; });
  expect_lanes({"ds_write_b32 v1, v0 offset:1000", "ds_read_b32 v2, v1 offset:1000"},
               [](uint32_t i) { return i < 6 ? i : 0; });
}

TEST_F(Assembly, NoLoadOrStoreNeedsToBeAligned) {
  for (const std::string space : {"global", "scratch"}) {
    const std::string base = space == "global" ? "s[4:5]" : "off";
    expect_lanes({space == "global" ? "v_mul_u32_u24 v3, 17, v0" : "v_and_b32 v3, 7, v0",
                  "v_mov_b32 v7, v0", space + "_store_dwordx4 v3, v[4:7], " + base,
                  space + "_load_dwordx4 v[8:11], v3, " + base, "v_mov_b32 v2, v11"},
                 [](uint32_t i) { return i; });
  }
}

TEST_F(Assembly, PreloadsArguments) {
  use("gfx942");
  gpu.choose_code(
      code_of(Words(64, "s_trap 2") +
              Words{"v_mov_b32 v1, s4", "global_store_dword v0, v1, s[2:3]", "s_endpgm"}),
      {{13, 0x8}, {14, 0x1030000}});
  EXPECT_EQ(gpu.run(1, 1, {0, address, 42}), "");
  EXPECT_EQ(data[0], 42U);
}

TEST_F(Assembly, NumbersWorkItemsInThreeDimensions) {
  choose({"v_mov_b32 v2, 0", "global_atomic_add v2, v0, s[4:5]"});
  EXPECT_EQ(gpu.finish(*gpu.start({5, 7, 3}, {5, 4, 3}, {address})), "");
  EXPECT_EQ(data[0], 21 * 10 + (15 * (6 + 3) << 10) + (35 * 3 << 20));
}

// Each waits for the one after it, with no s_sleep, so all must be resident.
TEST_F(Assembly, WorkgroupsWaitForEachOtherAndForTheHost) {
  choose({"v_lshlrev_b32 v1, 2, s2", "global_load_dword v2, v1, s[4:5] offset:4 glc",
          "v_cmp_eq_u32 vcc, 0, v2", "s_cbranch_vccnz -4", "global_store_dword v1, v2, s[4:5]"});
  const auto execution = gpu.start({100 * 64, 1, 1}, {64, 1, 1}, {address});
  EXPECT_EQ(gpu.finish(*execution, 20), "unfinished");
  data[100] = 7;
  gpu::Cores cores;
  cores.add(execution);
  cores.start_threads(2);
  while (!execution->is_over()) std::this_thread::yield();
  EXPECT_EQ(data[0], 7U);
}

// Each waits for the one before it, as in a look-back scan, and adds one.
TEST_F(Assembly, AChainOfWorkgroupsOnTwoThreadsEnds) {
  choose({"v_lshlrev_b32 v1, 2, s2", "s_sleep 1", "global_load_dword v2, v1, s[4:5] glc",
          "v_cmp_eq_u32 vcc, 0, v2", "s_cbranch_vccnz -5", "v_add_u32 v2, 1, v2",
          "global_store_dword v1, v2, s[4:5] offset:4"});
  data[0] = 1;
  const auto execution = gpu.start({1000 * 64, 1, 1}, {64, 1, 1}, {address});
  gpu::Cores cores;
  cores.add(execution);
  cores.start_threads(2);
  while (!execution->is_over()) std::this_thread::yield();
  EXPECT_EQ(data[1000], 1001U);
}

TEST_F(Assembly, TheGlobalBarrierWaitsForAllWaves) {
  EXPECT_EQ(run({"v_mov_b32 v2, 1", "global_atomic_add v1, v2, s[4:5]", "v_mov_b32 v4, 19",
                 "ds_gws_barrier v4 gds", "global_load_dword v2, v1, s[4:5]",
                 "global_atomic_add v1, v2, s[4:5] offset:256"},
                20 * 64),
            "");
  EXPECT_EQ(data[64], 20U * 20);
}

TEST_F(Assembly, ASeedRepeatsTheOrderOfWaves) {
  const auto order_under = [&](uint64_t seed) {
    std::ranges::fill(data, 0);
    gpu.launch.seed = seed;
    // Each wave takes a number.
    EXPECT_EQ(run({"s_mov_b64 exec, 1", "v_mov_b32 v2, 0", "v_mov_b32 v3, 4",
                   "global_atomic_add v2, v2, v3, s[4:5] glc", "v_add_u32 v3, s2, v0",
                   "global_store_dword v2, v3, s[4:5] offset:4"},
                  2048, 256),
              "");
    return data;
  };
  EXPECT_EQ(order_under(1), order_under(1));
  EXPECT_EQ((std::set{order_under(1), order_under(2), order_under(3)}).size(), 3U);
}

TEST_F(Assembly, NamesEachFailure) {
  EXPECT_THAT(run({"global_store_dword v1, v0, s[4:5] offset:4000"}),
              AllOf(HasSubstr("k+0xc (global_store_dword, dc708fa0 00040001), lane 24 of wave 0"),
                    HasSubstr("where there is no memory")));
  EXPECT_THAT(run({"global_store_dword v1, v0, s[0:1]"}), HasSubstr("may only be read"));
  EXPECT_THAT(run({"scratch_load_dword v2, v1, off"}), HasSubstr("lane 16 of wave 0"));
  EXPECT_THAT(run({"global_atomic_add v0, v0, s[4:5]"}), HasSubstr("not aligned"));
  EXPECT_THAT(run({"s_setpc_b64 s[8:9]"}), HasSubstr("jumps to 0x0"));
  EXPECT_THAT(run({"s_trap 2"}), HasSubstr("traps"));
  EXPECT_THAT(run({"s_sethalt 1"}),
              HasSubstr("k+0xc (bf8d0001) has an instruction that is not known"));
  EXPECT_EQ(run({"s_branch 1", "s_sethalt 1"}), "");
  gpu.choose_code(code_of({"s_endpgm"}), {{0, 2048}});
  EXPECT_THAT(gpu.run(1, 1, {}), HasSubstr("needs 2048 bytes of LDS"));
  use("gfx908");
  EXPECT_THAT(run({}), HasSubstr("k+0x0 (c0060100) is for gfx908"));
}

TEST_F(Assembly, CodeThatIsReplacedIsDecodedAgain) {
  expect_value({"v_mov_b32 v2, 1"}, 1);
  expect_value({"v_mov_b32 v2, 2"}, 2);
}

}  // namespace
}  // namespace hsarr::test
