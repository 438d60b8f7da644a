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

class IpcReplay : public testing::Test {
 protected:
  Outcome record(const Words& program, bool by_dmabuf = false, const Words& mode = {}) const {
    Outcome outcome = run(real_rocr(by_dmabuf) + Words{hsarr(), "record", "-o", log_} + mode +
                          Words{"--"} + program);
    EXPECT_EQ(outcome.status, 0) << outcome;
    return outcome;
  }
  Words replay(const Words& mode) const {
    return Words{hsarr(), "replay"} + mode + Words{log_, "--"};
  }

  // A guest that reads a handle which no process here made, and then is given every turn.
  Outcome replay_guest_alone(const Words& mode) const {
    return run(Words{"env", "SCENARIO_GUEST=1", hsarr(), "replay"} + mode +
                   Words{log_ + ".1", "--"} + hsa({"ipc-memory"}),
               std::string(64, '0'));
  }

 private:
  TemporaryFolder folder_;
  std::string log_ = folder_ / "log.hsarr";
};

TEST_F(IpcReplay, BothProcessesGetTheRecordedResults) {
  for (const bool by_dmabuf : {false, true}) {
    record(hsa({"ipc-memory"}), by_dmabuf);
    expect_prints(replay({"--strict"}) + hsa({"ipc-memory"}), kSharedBytes);
    record(hsa({"ipc-signal"}), by_dmabuf);
    expect_prints(replay({"--strict"}) + hsa({"ipc-signal"}), kSharedSignals);
  }
}

TEST_F(IpcReplay, AStaleHandleIsRefusedAgain) {
  record(hsa({"ipc-stale"}));
  expect_prints(replay({"--strict"}) + hsa({"ipc-stale"}), kRefusals);
}

TEST_F(IpcReplay, ExactReplayTakesAnotherHandle) {
  record(hsa({"ipc-memory"}), false, {"--exact"});
  expect_prints(replay({"--exact"}) + hsa({"ipc-memory"}), kSharedBytes);
}

TEST_F(IpcReplay, WithoutTheExporterThePagesAreBlankAndThatIsSaid) {
  record(hsa({"ipc-memory"}));
  const Outcome lenient = replay_guest_alone({});
  EXPECT_EQ(lenient.status, 0) << lenient;
  EXPECT_THAT(lenient.out, HasSubstr("after the owner's free it reads"));
  EXPECT_THAT(lenient.err, testing::ContainsRegex("hsarr: warning: .*blank"));
  EXPECT_EQ(replay_guest_alone({"--strict"}).status, 120);
}

#if HAS_HIP
Words hip(const Words& arguments) {
  return Words{"env", "LD_LIBRARY_PATH=" ROCM_LIB_DIR,
               build_path("fixtures/programs/hip/hip_scenarios")} +
         arguments;
}

TEST(Ipc, HipOpensABufferOfAnotherProcess) {
  for (const Words& command :
       {with_standin() + hip({"ipc"}), simulator() + hip({"--idle-kernels", "ipc"})}) {
    const Outcome outcome = run(command);
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_THAT(outcome.out, HasSubstr("ok   ipc: what the owner copies back"));
  }
}

// The owner reads with its CPU what the guest's kernel wrote.
TEST_F(IpcReplay, AKernelsWritesReachTheOtherProcess) {
  const Outcome recorded = record(hip({"ipc"}));
  expect_prints(replay({"--strict"}) + hip({"ipc"}), recorded.out);
}
#endif

}  // namespace
}  // namespace hsarr::test
