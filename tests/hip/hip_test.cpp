// Unmodified HIP and OpenMP programs, on the simulator and on the real runtime. HIP is slow to
// start, so each run holds many scenarios.
#include <gtest/gtest.h>
#include <hsarr/api/hsa.h>

#include "tests/support/standin.h"

namespace hsarr::test {
namespace {

constexpr bool kHip6 = HSA_API_TABLE_MAJOR_VERSION >= 2;

const Words kInThisRocm{"env", "LD_LIBRARY_PATH=" ROCM_LIB_DIR};

const Words kTransfers{"copies", "fills"};
const Words kOtherTransfers{"rectangles", "rectangle-fills", "stream-values", "arrays"};
const Words kLaunches{"launches", "managed", "stored-pointer", "indirect", "variables",
                      "streams",  "polling", "callbacks",      "threads",  "graph"};
const Words kTwoGpus{"two-gpus", "peer-copies"};

Words simulator(const Words& options) { return Words{hsarr(), "run"} + options + Words{"--"}; }

Outcome expect_passes(const Words& launcher, const Words& flags, const Words& scenarios) {
  Outcome outcome =
      run(kInThisRocm + launcher + Words{build_path("fixtures/programs/hip/hip_scenarios")} +
          flags + scenarios);
  EXPECT_EQ(outcome.status, 0) << outcome;
  for (const std::string& name : scenarios) {
    EXPECT_NE(outcome.out.find("ok   " + name + ": "), std::string::npos) << name;
  }
  return outcome;
}

void expect_simulated(const Words& launcher, const Words& scenarios) {
  EXPECT_EQ(expect_passes(launcher, {"--idle-kernels"}, scenarios).err, "");
}

TEST(Hip, ScenariosPassOnTheRealRuntime) {
  expect_passes(with_standin(2), {}, kTransfers + kOtherTransfers + kLaunches + kTwoGpus);
}

TEST(Hip, RunsOnTheDefaultMachine) {
  expect_simulated(simulator({}), kTransfers + kOtherTransfers + kLaunches +
                                      Words{"managed-copies", "many-launches"});
}

TEST(Hip, RunsOnTwoGpus) {
  expect_simulated(simulator({"--machine", "mi250x"}), kLaunches + kTwoGpus);
}

TEST(Hip, RunsInASeededOrder) {
  expect_simulated(simulator({"--seed", "7"}), kLaunches + Words{"stream-values"});
}

TEST(Hip, RunsWithItsWorkerThreads) {
  expect_simulated(Words{"AMD_DIRECT_DISPATCH=0"} + simulator({}), kLaunches);
}

TEST(Hip, RunsOnARadeon) {
  if (!kHip6) GTEST_SKIP() << "HIP 5.2 does not know gfx1101";
  expect_simulated(simulator({"--machine", "radeon"}), kLaunches + Words{"fills", "rectangles"});
}

// Debian's hipcc cannot compile a kernel for gfx942.
TEST(Hip, MovesDataOnTheMi300s) {
  if (!kHip6) GTEST_SKIP() << "HIP 5.2 does not know gfx942";
  expect_simulated(simulator({"--machine", "mi300a"}), kTransfers);
  expect_simulated(simulator({"--machine", "8xmi300x"}), {"fills", "rectangles", "peer-copies"});
}

TEST(OpenMp, OffloadsAndGetsItsDataBackUnchanged) {
  if (HAS_OPENMP == 0) GTEST_SKIP() << "this build has no OpenMP offloading";
  for (const auto& [machine, devices] : {std::pair{"mi210", "1"}, {"mi250x", "2"}}) {
    const Outcome outcome = run(kInThisRocm + Words{"OMP_TARGET_OFFLOAD=mandatory"} +
                                simulator({"--machine", machine}) +
                                Words{build_path("fixtures/programs/openmp/offload")});
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_EQ(outcome.err, "");
    EXPECT_EQ(outcome.out,
              "devices: " + std::string(devices) +
                  "\ncopied there and back: 8386560\nafter the target region: 8386560\n");
  }
}

}  // namespace
}  // namespace hsarr::test
