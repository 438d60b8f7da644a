// hsarr search, and the line with which it ends.
#include <gtest/gtest.h>

#include "tests/support/recording.h"

namespace hsarr::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class Search : public RecordingTest {
 protected:
  static Outcome search(const Words& program, const Words& options = {}) {
    return run(Words{hsarr(), "search"} + options + Words{"--"} + program);
  }

  static Outcome under(const std::string& schedule, const Words& scenario) {
    return run(Words{hsarr(), "run", "--schedule", schedule, "--"} + hsa_scenario(scenario));
  }

  // Gives what the search printed.
  static std::string expect_found(const Outcome& found, int status, const std::string& symptom) {
    EXPECT_EQ(found.status, 1) << found;
    EXPECT_THAT(found.out, AllOf(HasSubstr(symptom), Not(HasSubstr("not ordered"))));
    for (int time = 0; time < 3 && found.status == 1; ++time) {
      const Outcome again = run({"bash", "-c", lines_of(found.out).back()});
      EXPECT_EQ(again.status, status) << again;
      EXPECT_THAT(again.out + again.err, HasSubstr(symptom));
    }
    return found.out;
  }

  static void expect_cleared(const Outcome& cleared) {
    EXPECT_EQ(cleared.status, 0) << cleared;
    EXPECT_THAT(cleared.out, AllOf(StartsWith("No race found"), Not(HasSubstr("not ordered"))));
    EXPECT_EQ(cleared.err, "");
  }

  static std::string expect_race(const std::string& name, int status, const std::string& symptom) {
    expect_cleared(search(hsa_scenario({name, "mended"}), {"--runs", "30"}));
    EXPECT_EQ(under("threads", {name}).status, 0);
    return expect_found(search(hsa_scenario({name})), status, symptom);
  }
};

TEST_F(Search, FindsALostUpdateAndNamesItsSteps) {
  EXPECT_THAT(expect_race("lost-update", 3, "a deposit is lost"),
              AllOf(HasSubstr("It has 1 departure"), ContainsRegex("\\* [0-9]+\\. main.1: start"),
                    ContainsRegex("instead of main: pthread_mutex_unlock of lock#[0-9]+ "
                                  "\\(returning\\), in scenario::deposit")));
}

TEST_F(Search, FindsOneMomentAmongHundredsThatAreAlike) {
  expect_found(search(hsa_scenario({"late-race"}), {"--runs", "30", "--strategy", "systematic"}), 3,
               "a deposit is lost");
}

TEST_F(Search, FindsAnInversionWithTheHandlerThread) {
  EXPECT_THAT(expect_race("handler-inversion", 120, "threads wait for one another"),
              AllOf(HasSubstr("(scenario::ledger), held by runtime\n    in scenario::take_both"),
                    HasSubstr("(scenario::books), held by main")));
}

TEST_F(Search, FindsALostWakeUp) {
  expect_race("lost-wake-up", 120, "main waits in pthread_cond_wait");
}

TEST_F(Search, MisuseFailsARunEvenIfRocrSurvivesIt) {
  expect_race("early-destroy", 120, "(barrier) still refers to signal#1");
}

TEST_F(Search, RandomPrioritiesFindItAndTheScheduleIsShortened) {
  EXPECT_THAT(
      expect_found(search(hsa_scenario({"lost-update"}), {"--seeds", "11-200"}), 3, "is lost"),
      ContainsRegex("It has [12] departure"));
  EXPECT_THAT(search(hsa_scenario({"lost-update", "mended"}), {"--seeds", "11-15"}).out,
              HasSubstr("5 random, with the seeds 11-15"));
}

TEST_F(Search, ASanitizersReportFailsARun) {
  if (!HAS_SANITIZERS) GTEST_SKIP() << "only GCC's build of the product has these programs";
  const std::string address = build_path("tests/search/under_address_sanitizer");
  expect_found(search({address}), 1, "heap-use-after-free");
  expect_cleared(search({address, "mended"}));
  const std::string thread = build_path("tests/search/under_thread_sanitizer");
  expect_found(search({thread}), 66, "ThreadSanitizer: data race");
  expect_cleared(search({thread, "mended"}));
}

TEST_F(Search, ASignalThatThreadSanitizerHoldsBackIsNoDeadlock) {
  if (!HAS_SANITIZERS) GTEST_SKIP() << "only GCC's build of the product has these programs";
  const std::string program = build_path("tests/search/under_thread_sanitizer");
  const Outcome outcome = search({program, "token"}, {"--runs", "2"});
  EXPECT_EQ(outcome.status, 0) << outcome;
}

TEST_F(Search, JobsDoNotChangeTheResult) {
  const Words program = hsa_scenario({"handler-inversion"});
  EXPECT_EQ(search(program, {"--jobs", "3"}).out, search(program).out);
}

TEST_F(Search, ClearsEveryKindOfLockAndWait) {
  for (const char* name : {"every-lock", "every-wait", "long-waits", "spins"}) {
    expect_cleared(
        search(hsa_scenario({name}), {"--runs", "30", "--tool", test_tool("counting_tool")}));
  }
}

TEST_F(Search, SaysWhetherItWasExhaustive) {
  const Words program = hsa_scenario({"lost-update", "mended"});
  EXPECT_THAT(search(program, {"--preemptions", "99"}).out,
              ContainsRegex("all [0-9]+ schedules pass"));
  EXPECT_THAT(search(program, {"--preemptions", "1", "--strategy", "systematic"}).out,
              AllOf(HasSubstr("not exhaustive"), HasSubstr("all with at most 1 preemption.")));
  EXPECT_THAT(search(hsa_scenario({"waits-on-a-pipe"}), {"--runs", "5"}).out,
              AllOf(HasSubstr("not exhaustive"), HasSubstr("main slept in a system call")));
}

TEST_F(Search, DeadlocksNeedNoWaiting) {
  const auto deadlock = [](const std::string& name) {
    const Outcome stuck = under("threads", {name});
    EXPECT_EQ(stuck.status, 120) << stuck;
    return stuck.err;
  };
  EXPECT_THAT(deadlock("exit-with-lock"), HasSubstr("(scenario::books), held by main"));
  EXPECT_THAT(deadlock("shut-down-with-lock"), HasSubstr("main waits in hsa_shut_down"));
  EXPECT_THAT(deadlock("embrace"), HasSubstr("(scenario::ledger), held by main.2"));
  EXPECT_THAT(deadlock("waits-for-ever"), HasSubstr("only wait in loops"));
}

TEST_F(Search, WatchdogReportsThemWithoutASearch) {
  const auto deadlock = [](const std::string& name) {
    const Outcome stuck =
        run(Words{"env", "HSARR_WATCHDOG=0.2", hsarr(), "run", "--"} + hsa_scenario({name}));
    EXPECT_EQ(stuck.status, 120) << stuck;
    return stuck.err;
  };
  EXPECT_THAT(deadlock("exit-with-lock"), HasSubstr("(scenario::books), which it holds itself"));
  EXPECT_THAT(
      deadlock("shut-down-with-lock"),
      AllOf(HasSubstr("in a callback, waits for the mutex"), HasSubstr("waits in hsa_shut_down")));
  EXPECT_THAT(deadlock("embrace"), AllOf(HasSubstr("(scenario::books), which thread"),
                                         HasSubstr("(scenario::ledger), which thread")));
}

TEST_F(Search, RefusesAScheduleAtItsFirstStepThatDoesNotFit) {
  const Words scenario{"lost-update"};
  EXPECT_THAT(
      under("threads;4:main.1@strat;5:nobody", scenario),
      is_refusal(125, "'main.1@strat' is not ready at step 4", "did you mean 'main.1@start'"));
  EXPECT_THAT(under("threads;999:main@x", scenario), is_refusal(125, "steps, not 999"));
  EXPECT_THAT(under("threads;x", scenario), is_refusal(125, "bad --schedule at 'x'"));
  EXPECT_THAT(under("", scenario), is_refusal(125, "bad --schedule"));
  EXPECT_THAT(under("1:queue#1 packet 0 (dispatch)", scenario), is_refusal(125, "HSARR_SCHEDULE"));
  EXPECT_EQ(under("\xef\xbb\xbf Threads ; 4 : main.1@start \r\n", scenario).status, 0);
}

TEST_F(Search, RefusesWhatItCannotSearch) {
  EXPECT_THAT(search({"true"}), is_refusal(125, "never used HSA"));
  EXPECT_THAT(search({"./absent"}), is_refusal(127, "cannot run './absent'"));
  EXPECT_THAT(search({"true"}, {"--tool", "absent.so"}), is_refusal(125, "no tool library"));
  EXPECT_THAT(search({"true"}, {"--seeds", "9-3"}), is_refusal(125, "bad --seeds '9-3'"));
  EXPECT_THAT(search({"true"}, {"--runs", "0"}), is_refusal(125, "--runs"));
}

TEST_F(Search, LastLineCarriesTheEnvironmentThroughAScript) {
  const Words script{"sh", "-c", "[ \"$MY_MODE\" = \"it's\non\" ] && \"$0\" lost-update",
                     hsa_scenario({})[0]};
  const Outcome found =
      run(Words{"env", "MY_MODE=it's\non", "MY_TOKEN=hush", hsarr(), "search", "--"} + script);
  EXPECT_THAT(expect_found(found, 3, "a deposit is lost"), Not(HasSubstr("hush")));
}

TEST_F(Search, AHangIsAFailure) {
  const Outcome hung = search({"sh", "-c", "\"$0\" lost-update; sleep 100", hsa_scenario({})[0]},
                              {"--timeout", "1"});
  EXPECT_EQ(hung.status, 1) << hung;
  EXPECT_THAT(hung.out, HasSubstr("It hung for 1 second"));
}

TEST_F(Search, FindsARaceInAHipProgramOnALog) {
  if (!HAS_HIP) GTEST_SKIP() << "there is no HIP";
  const std::string program = build_path("fixtures/programs/hip/hip_scenarios");
  ASSERT_EQ(record({program, "lost-sum-mended"}).status, 0);
  EXPECT_THAT(
      expect_found(search({program, "lost-sum"}, {"--log", log, "--jobs", "2"}), 1, "total"),
      HasSubstr(" replay --schedule "));
  expect_cleared(search({program, "lost-sum-mended"}, {"--log", log, "--runs", "4"}));
}

}  // namespace
}  // namespace hsarr::test
