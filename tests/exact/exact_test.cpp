// --exact, on programs whose output differs from run to run.
#include <gtest/gtest.h>

#include <set>

#include "core/base/symbol_versions.h"
#include "core/log/reader.h"
#include "tests/support/recording.h"

namespace hsarr::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;

const Words kExact{"--exact"};

class Exact : public RecordingTest {
 protected:
  std::string record_exactly(const Words& program) const {
    const Outcome recorded = record(program, kExact);
    EXPECT_EQ(recorded.status, 0) << recorded;
    EXPECT_THAT(recorded.err, testing::Not(HasSubstr("hsarr:")));
    return recorded.out;
  }

  void expect_replay(const Words& program, const Words& options, const std::string& out) const {
    const Outcome replayed = replay(program, options);
    EXPECT_EQ(replayed.status, 0) << replayed;
    EXPECT_EQ(replayed.err, "");
    EXPECT_EQ(replayed.out, out);
  }

  void expect_repeats(const Words& program) const {
    const std::string out = record_exactly(program);
    EXPECT_NE(out, "");
    expect_replay(program, kExact, out);
  }

  std::string departure(const std::string& how) const {
    // `env` stays outside: in a program with no sanitizer, a sanitized turns library may be called
    // before AddressSanitizer has started.
    const Words launcher{"env", "HSARR_WATCHDOG=" + watchdog, hsarr(), "replay", "--exact", log,
                         "--"};
    const Outcome replayed = run(launcher + hsa_scenario({"departs", how}));
    EXPECT_EQ(replayed.status, 120) << replayed;
    return replayed.err;
  }

  std::string watchdog = "10";
};

TEST_F(Exact, RepeatsASharedJobCounter) { expect_repeats(hsa_scenario({"racy-counter"})); }
TEST_F(Exact, RepeatsWorkThatDependsOnAFailedPoll) { expect_repeats(hsa_scenario({"racy-polls"})); }
TEST_F(Exact, RepeatsClocksAndTimestamps) { expect_repeats(hsa_scenario({"racy-clocks"})); }
TEST_F(Exact, RepeatsHandlers) { expect_repeats(hsa_scenario({"racy-handlers"})); }
TEST_F(Exact, RepeatsWhichSignalEndedAWait) { expect_repeats(hsa_scenario({"racy-wait-any"})); }
TEST_F(Exact, RepeatsLocksAndTimeouts) { expect_repeats(hsa_scenario({"racy-locks"})); }
TEST_F(Exact, RepeatsFutures) { expect_repeats(hsa_scenario({"racy-futures"})); }
TEST_F(Exact, RepeatsOpenMp) { expect_repeats(hsa_scenario({"racy-openmp"})); }
TEST_F(Exact, RepeatsSpinLoops) { expect_repeats(hsa_scenario({"racy-spin"})); }
TEST_F(Exact, RepeatsAReadThatBlocks) { expect_repeats(hsa_scenario({"racy-pipe"})); }

TEST_F(Exact, RepeatsEachPollOfAFoldedRecord) {
  expect_repeats(hsa_scenario({"racy-long-polls"}));
  std::set<std::string_view> folded;
  log::Reader reader(log);
  while (const log::Record* record = reader.next()) {
    if (record->repeat > 1) folded.insert(record->info().name);
  }
  EXPECT_THAT(folded, ElementsAre("hsa_signal_load_scacquire", "hsa_signal_wait_scacquire"));
}

TEST_F(Exact, RepeatsCallbacksExceptionsAndReopening) {
  for (const char* name : {"tour", "throw", "reopen"}) {
    const Words program = hsa_scenario({name});
    expect_replay(program, kExact, record_exactly(program));
  }
}

TEST_F(Exact, AToolsLocksClocksAndDelaysDoNotChangeTheTurns) {
  const Words program = hsa_scenario({"racy-markers"});
  const Words with_tool = kExact + Words{"--tool", test_tool("busy_tool")};
  expect_replay(program, with_tool, record_exactly(program));

  machine = machine + Words{"env", "HSA_TOOLS_LIB=" + test_tool("busy_tool")};
  const std::string out = record_exactly(program);
  expect_replay(program, with_tool, out);
  expect_replay(program, kExact, out);
}

TEST_F(Exact, AnExactLogAlsoReplaysByDefault) {
  const Words program = hsa_scenario({"handler"});
  expect_replay(program, {}, record_exactly(program));
}

TEST_F(Exact, RefusesAnOrdinaryLogBeforeTheProgramStarts) {
  ASSERT_EQ(record(hsa_scenario({"handler"})).status, 0);
  const Outcome replayed = replay({"echo", "started"}, kExact);
  EXPECT_THAT(replayed, is_refusal(125, "not recorded with --exact", "hsarr record --exact -o"));
  EXPECT_EQ(replayed.out, "");
}

TEST_F(Exact, ReportsEachKindOfDivergence) {
  record_exactly(hsa_scenario({"departs"}));
  EXPECT_THAT(departure("value"),
              AllOf(ContainsRegex("divergence at call [0-9]+, on thread main.1\n"),
                    HasSubstr("expected: hsa_signal_store_relaxed(signal=signal#1, value=2)"),
                    HasSubstr("actual:   hsa_signal_store_relaxed(signal=signal#1, value=5)"),
                    HasSubstr("value is 5, and was 2"), HasSubstr("hsa_signal_store_screlease("),
                    HasSubstr("record it again")));
  EXPECT_THAT(departure("object"), HasSubstr("signal is signal#2, and was signal#1"));
  EXPECT_THAT(departure("extra"), HasSubstr("actual:   hsa_signal_load_relaxed("));
  EXPECT_THAT(departure("missing"), HasSubstr("a call is missing"));
}

TEST_F(Exact, AStallSaysWhoWaitsForWhat) {
  record_exactly(hsa_scenario({"departs"}));
  watchdog = "1";
  EXPECT_THAT(departure("stall"),
              AllOf(HasSubstr("stalled before call"),
                    HasSubstr("thread main is waiting in an HSA call, and waits for its turn"),
                    HasSubstr("thread main.1 is blocked in a system call, and has the turn")));
}

// A comparison of outputs proves something only if they differ when nothing makes them repeat.
TEST_F(Exact, TheDefaultReplayOfTheSameLogDoesNotRepeatTheClocks) {
  const Words program = hsa_scenario({"racy-clocks"});
  const std::string out = record_exactly(program);
  EXPECT_NE(replay(program).out, out);
}

TEST(ExactHooks, TakeTheCurrentConditionVariablesWhereDlsymGivesTheOld) {
  for (const char* name : {"pthread_cond_wait", "pthread_cond_timedwait"}) {
    void* const old = dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5");
    void* const current = dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
    ASSERT_NE(old, current);
    EXPECT_EQ(current_version(old, name), current);
    int wrapper = 0;
    EXPECT_EQ(current_version(&wrapper, name), &wrapper);
  }
}

class ExactHip : public Exact {
 protected:
  void SetUp() override {
    if (HAS_HIP == 0) GTEST_SKIP() << "this build has no HIP";
  }

  static Words program(const std::string& variable) {
    return {"env",       std::string("LD_LIBRARY_PATH=") + ROCM_LIB_DIR,
            variable,    build_path("fixtures/programs/hip/hip_scenarios"),
            "racy-jobs", "racy-polls",
            "streams",   "polling",
            "callbacks", "threads"};
  }
};

TEST_F(ExactHip, RepeatsThreadsPollsAndCallbacks) {
  expect_repeats(program("AMD_DIRECT_DISPATCH=1"));
}
TEST_F(ExactHip, RepeatsHipsOwnWorkerThreads) { expect_repeats(program("AMD_DIRECT_DISPATCH=0")); }

}  // namespace
}  // namespace hsarr::test
