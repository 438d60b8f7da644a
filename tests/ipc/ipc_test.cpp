// Memory and signals that two processes share: on the real ROCr, on the simulator, and in a replay.
#include <gmock/gmock.h>

#include "tests/support/standin.h"

namespace hsarr::test {
namespace {

using testing::HasSubstr;

constexpr const char* kSharedBytes =
    "the GPU owns it: 1\n"
    "the guest reads 77\n"
    "the owner reads 78\n"
    "after the owner's free it reads 79\n";
constexpr const char* kRefusals = "freed: 0x1001\nfreed and detached: 0x1001\n";
constexpr const char* kSharedSignals =
    "the guest's signal starts at 5\n"
    "the owner reads 80\n"
    "after the owner's destroy it is 9\n";

Words hsa(const Words& scenario) {
  return Words{build_path("fixtures/programs/hsa/hsa_scenarios")} + scenario;
}

Words simulator(const Words& options = {}) { return Words{hsarr(), "run"} + options + Words{"--"}; }

// ROCr shares through the driver's own handles or, from 6.3 on, through DMA-BUF descriptors.
Words real_rocr(bool by_dmabuf) {
  return Words{"env", by_dmabuf ? "HSA_ENABLE_IPC_MODE_LEGACY=0" : "HSA_ENABLE_IPC_MODE_LEGACY=1"} +
         with_standin();
}

void expect_prints(const Words& command, const std::string& expected) {
  const Outcome outcome = run(command);
  EXPECT_EQ(outcome.status, 0) << testing::PrintToString(command) << outcome;
  EXPECT_EQ(outcome.out, expected) << testing::PrintToString(command);
  EXPECT_EQ(outcome.err, "") << testing::PrintToString(command);
}

TEST(Ipc, MemoryIsSharedBothWaysAndOutlivesItsOwnersFree) {
  for (const Words& launcher : {real_rocr(false), real_rocr(true), simulator()}) {
    expect_prints(launcher + hsa({"ipc-memory"}), kSharedBytes);
    expect_prints(launcher + hsa({"ipc-memory", "small"}), kSharedBytes);
  }
}

// By DMA-BUF, ROCr waits for ever for the descriptor of a stale handle.
TEST(Ipc, AStaleHandleIsRefused) {
  for (const Words& launcher : {real_rocr(false), simulator()}) {
    expect_prints(launcher + hsa({"ipc-stale"}), kRefusals);
  }
}

TEST(Ipc, SignalsOrderWorkAcrossProcesses) {
  for (const Words& launcher :
       {real_rocr(false), real_rocr(true), simulator(), simulator({"--seed", "1"})}) {
    expect_prints(launcher + hsa({"ipc-signal"}), kSharedSignals);
  }
}

TEST(Ipc, WaitingForAnotherProcessIsNoDeadlock) {
  expect_prints(Words{"env", "HSARR_WATCHDOG=0.05"} + simulator() + hsa({"ipc-signal", "slow"}),
                kSharedSignals);
}

// ROCr crashes on this.
TEST(Ipc, TheSimulatorRefusesAMadeUpHandle) {
  const Outcome outcome =
      run(simulator() + Words{"env", "SCENARIO_GUEST=1"} + hsa({"ipc-memory"}), std::string(32, 0));
  EXPECT_THAT(outcome.out, HasSubstr("failed with 0x1001")) << outcome;
}

#if HAS_HIP
Words hip(const Words& arguments) {
  return Words{"env", "LD_LIBRARY_PATH=" ROCM_LIB_DIR,
               build_path("fixtures/programs/hip/hip_scenarios")} +
         arguments;
}

TEST(Ipc, HipOpensAnotherProcesssBuffer) {
  for (const Words& command :
       {with_standin() + hip({"ipc"}), simulator() + hip({"--idle-kernels", "ipc"})}) {
    const Outcome outcome = run(command);
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_THAT(outcome.out, HasSubstr("ok   ipc: what the owner copies back"));
  }
}
#endif

}  // namespace
}  // namespace hsarr::test
