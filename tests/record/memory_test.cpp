// What the host saw comes back, on machines as awkward as real ones, and nothing else is read or
// logged.
#include <unistd.h>

#include <filesystem>

#include "core/log/reader.h"
#include "tests/support/recording.h"

namespace hsarr::test {
namespace {

using testing::HasSubstr;

class RecordedMemory : public RecordingTest {
 protected:
  void add_to_machine(const std::string& option) { machine.insert(machine.begin() + 1, option); }

  static int kibibytes_touched(const Outcome& outcome) {
    constexpr std::string_view kLead = "the CPU touched ";
    const size_t at = outcome.err.rfind(kLead);
    return at == std::string::npos ? -1 : std::stoi(outcome.err.substr(at + kLead.size()));
  }
};

TEST_F(RecordedMemory, ARecordingReadsOnlyTheDevicePagesThatTheProgramDoes) {
  add_to_machine("--count-reads");
  const Words program = hsa_scenario({"large-allocation"});
  const int live = kibibytes_touched(run(machine + program));
  ASSERT_GT(live, 0);
  const Outcome recorded = record(program);
  EXPECT_EQ(recorded.out, "0\n1\n2\n3\n4\n5\n");
  EXPECT_THAT(kibibytes_touched(recorded),
              testing::AllOf(testing::Ge(live), testing::Le(live + 256)));
  const Outcome replayed = replay(program);
  EXPECT_EQ(replayed.out + replayed.err, recorded.out);
}

TEST_F(RecordedMemory, UploadedDataIsNotInTheLog) {
  for (const char* mode : {"--memory=args", "--memory=all"}) {
    EXPECT_EQ(expect_faithful_replay(hsa_scenario({"upload-after-free"}), {mode}), "0\n1\n");
    EXPECT_LT(std::filesystem::file_size(log), 200'000U) << mode;
  }
}

TEST_F(RecordedMemory, TheProgramKeepsItsOwnFaultsAndMasks) {
  const Words program = hsa_scenario({"own-faults"});
  EXPECT_EQ(expect_faithful_replay(program), run(machine + program).out);
  const Words crashing = hsa_scenario({"own-faults", "crash"});
  const Outcome live =
      run(machine + Words{"sh", "-c", R"(ulimit -c 0; "$@"; exit $?)", "sh"} + crashing);
  EXPECT_THAT(live.out, testing::EndsWith("8\n9, blocked 1\n"));
  const Outcome recorded = record(crashing);
  EXPECT_EQ(recorded.out, live.out);
  EXPECT_EQ(recorded.status, live.status);
}

TEST_F(RecordedMemory, TheHostsWriteBesideARunningKernelHappensOnce) {
  EXPECT_EQ(expect_faithful_replay(hsa_scenario({"meddle"})), "1\n");
  EXPECT_EQ(expect_faithful_replay(hsa_scenario({"meddle"}), {"--memory=all"}), "1\n");
}

TEST_F(RecordedMemory, CopiesThatEndTogetherHideNoneOfTheNextKernelsResults) {
  EXPECT_EQ(expect_faithful_replay(hsa_scenario({"copies-before-a-kernel"})),
            "1048576\n1048576\n1048576\n");
}

TEST_F(RecordedMemory, AKernelMayStartBeforeItsDoorbell) {
  add_to_machine("--early-start");
  EXPECT_EQ(expect_faithful_replay(hsa_scenario({"ramp", "slow-ring"})), "7 262\n");
}

TEST_F(RecordedMemory, ASignalHandlerCallsHsaWhereverItInterrupts) {
  const Words program = hsa_scenario({"timer"});
  EXPECT_EQ(expect_faithful_replay(program), "2001000, sampled\n");
  const Outcome simulated = run(Words{hsarr(), "run", "--"} + program);
  EXPECT_EQ(simulated.out + simulated.err, "0, sampled\n");
}

class HipMemory : public RecordedMemory {
 protected:
  void SetUp() override {
    if (access(hip({})[0].c_str(), X_OK) != 0) GTEST_SKIP() << "HIP is not installed";
  }

  static Words hip(const Words& scenarios) {
    return Words{build_path("fixtures/programs/hip/hip_scenarios")} + scenarios;
  }
};

TEST_F(HipMemory, TheHostWorksOnOneHalfWhileAKernelHasTheOther) {
  machine = machine + Words{"env", "KFD_STANDIN_KERNEL_US=300"};
  expect_faithful_replay(hip({"double-buffer", "same-again", "looping-flag"}));
}

TEST_F(HipMemory, AHeldKernelDoesNotBringBackWhatWasOverwrittenSince) {
  machine = machine + Words{"env", "KFD_STANDIN_KERNEL_US=50000"};
  for (const char* scenario : {"overtaken", "overtaken-by-callback", "overtaken-with-threads"})
    expect_faithful_replay(hip({scenario}));
}

TEST_F(HipMemory, ThreadsAndCallbacksMayComeInAnotherOrder) {
  machine = machine + Words{"env", "KFD_STANDIN_KERNEL_US=20000"};
  for (const char* scenario :
       {"order-behind-in-the-queue", "order-same-step", "order-split-by-data",
        "order-set-back-around-a-wait", "order-cleared-counter", "order-written-once",
        "order-busy-between-launches", "order-slow-write", "order-slow-before-a-launch",
        "order-later-value-by-chance", "order-set-back-with-no-call", "order-filled-beside"}) {
    const Outcome recorded = record(hip({scenario}));
    ASSERT_EQ(recorded.status, 0) << recorded;
    const Outcome replayed = replay(Words{"env", "OTHER_ORDER=1"} + hip({scenario}));
    EXPECT_EQ(replayed.out + replayed.err, recorded.out);
  }
}

TEST_F(HipMemory, AWordThatMatchesItsOldValueByChanceIsNotRestoredInSilence) {
  machine = machine + Words{"env", "KFD_STANDIN_KERNEL_US=20000"};
  const Words program = hip({"order-same-by-chance"});
  expect_faithful_replay(program);
  EXPECT_THAT(replay(Words{"env", "OTHER_ORDER=1"} + program).err,
              HasSubstr("results may be wrong: the word at offset 12 of "));
}

TEST_F(HipMemory, AWordThatWasSetBackBeforeTheKernelsLaunchIsNotRestoredInSilence) {
  machine = machine + Words{"env", "KFD_STANDIN_KERNEL_US=20000"};
  const Words program = hip({"order-set-back-before-the-kernel"});
  expect_faithful_replay(program);
  EXPECT_THAT(replay(Words{"env", "OTHER_ORDER=1"} + program).err,
              HasSubstr("results may be wrong: the word at offset 8 of "));
}

TEST_F(HipMemory, AThreadThatWaitsSoonerForItsOwnKernelIsBehind) {
  machine = machine + Words{"env", "KFD_STANDIN_KERNEL_US=20000"};
  const Words program = hip({"order-wait-before-a-launch"});
  expect_faithful_replay(program);
  EXPECT_THAT(replay(Words{"env", "OTHER_ORDER=1"} + program).err,
              HasSubstr("a thread is behind where it was when that kernel ended"));
}

// On a busy machine the kernel may be let go at another point, and the replay is then right.
TEST_F(HipMemory, AWriteOfTheHostsIsNotRestoredInSilence) {
  machine = machine + Words{"env", "KFD_STANDIN_KERNEL_US=20000"};
  for (const char* scenario :
       {"order-set-back-unseen", "order-set-back-before-a-launch", "order-late-write"}) {
    const Outcome recorded = record(hip({scenario}));
    ASSERT_EQ(recorded.status, 0) << recorded;
    const Outcome replayed = replay(Words{"env", "OTHER_ORDER=1"} + hip({scenario}));
    EXPECT_THAT(replayed,
                testing::AnyOf(testing::Field(&Outcome::out, recorded.out),
                               testing::Field(&Outcome::err, HasSubstr("results may be wrong"))));
  }
}

TEST_F(HipMemory, AHostWriteThatIsFoundBetweenCallsIsNotMadeTwice) {
  machine = machine + Words{"env", "KFD_STANDIN_KERNEL_US=20000"};
  const Words program = hip({"found-in-a-copy"});
  const std::string recorded = expect_faithful_replay(program, {"--exact"});
  const Outcome exact = run(Words{hsarr(), "replay", "--exact", log, "--"} + program);
  EXPECT_EQ(exact.out + exact.err, recorded);
}

TEST_F(HipMemory, APointerToAnAllocationThatHadToMoveIsTheSameInput) {
  const Outcome recorded = record(hip({"table-on-host"}));
  ASSERT_EQ(recorded.status, 0) << recorded;
  log::Reader reader(log);
  uint64_t target = 0;
  while (const log::Record* record = reader.next()) {
    if (const auto claim = record->as<log::event::Claim>(); claim && claim->end > sizeof(void*))
      target = claim->region;
  }
  ASSERT_NE(target, 0);
  const Outcome moved =
      replay(Words{"env", "OCCUPY=" + std::to_string(target)} + hip({"table-on-host"}));
  EXPECT_EQ(moved.out + moved.err, recorded.out);
}

TEST_F(HipMemory, WordsThatStreamsWriteComeInTheirTurn) {
  const Words program = hip({"word-reset", "word-by-chance", "words-before-a-kernel",
                             "word-announces", "word-orders", "word-on-device"});
  const std::string recorded = expect_faithful_replay(program);
  const Outcome hurried = replay(Words{"env", "HURRY=1"} + program);
  EXPECT_EQ(hurried.out + hurried.err, recorded);
}

TEST_F(HipMemory, AStreamsWordThatALooseKernelMayHaveChangedIsAGap) {
  const Outcome recorded = record(hip({"word-reset-loose"}));
  ASSERT_EQ(recorded.status, 0) << recorded;
  EXPECT_THAT(replay(hip({"word-reset-loose"})).err,
              HasSubstr("results may be wrong: a word that a stream wrote was then changed"));
}

TEST_F(HipMemory, FineGrainedMemoryInAHiveIsRecorded) {
  add_to_machine("--hive");
  expect_faithful_replay(hip({"fine-grained"}));
}

TEST_F(HipMemory, DeviceMemoryIsWatchedWithoutProtectionKeysToo) {
  add_to_machine("--hive");
  expect_faithful_replay(hip({"no-keys", "fine-grained", "double-buffer", "refill"}));
}

TEST_F(HipMemory, AFirstTouchIsSeenWhileAnotherThreadCopiesToItsPage) {
  expect_faithful_replay(hip({"no-keys", "touch-while-copying"}));
}

TEST_F(HipMemory, OrdinaryMemoryIsAGapHoweverAKernelGetsItsAddress) {
  add_to_machine("--unified");
  const Outcome recorded = record(hip({"ordinary"}));
  ASSERT_EQ(recorded.status, 0) << recorded;
  const Outcome replayed = replay(hip({"ordinary"}));
  for (const std::string kernel :
       {"write_ramp was", "write_ramp_in_struct was", "write_indirect may"})
    EXPECT_THAT(replayed.err, HasSubstr("gap, so results may be wrong: kernel " + kernel));
}

// A cut loses some threads' chunks, and with them what the other threads wait for.
TEST_F(HipMemory, ACutLogPlaysToItsEnd) {
  const Outcome recorded =
      record({build_path("fixtures/programs/hip/hip_random"), "--direct", "1", "2"});
  ASSERT_EQ(recorded.status, 0) << recorded;
  const uintmax_t whole = std::filesystem::file_size(log);
  for (const uintmax_t percent : {95, 80, 60}) {
    std::filesystem::resize_file(log, whole * percent / 100);
    const Outcome played = run({hsarr(), "play", log});
    EXPECT_EQ(played.status, 0) << percent << "%: " << played;
  }
}

// Four on each machine and in each mode. `./dev soak` runs thousands.
TEST_F(HipMemory, RandomProgramsReplayRight) {
  const Outcome outcome = run({source_path("tests/random/run"), build_path(""), "4"});
  EXPECT_EQ(outcome.status, 0) << outcome;
}

}  // namespace
}  // namespace hsarr::test
