// HIP's kernels on the interpreter: on the real ROCr with `record --emulate`, and on the simulator.
#include <csignal>

#include "tests/support/recording.h"

namespace hsarr::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class HipExecution : public RecordingTest {
 protected:
  HipExecution() { machine = {"env", "LD_LIBRARY_PATH=" ROCM_LIB_DIR}; }

  static Words program(const std::string& scenario) {
    return {build_path("fixtures/programs/hip/hip_executing"), scenario};
  }
  Outcome simulate(const std::string& scenario, const Words& options) const {
    return run(machine + Words{hsarr(), "run"} + options + Words{"--"} + program(scenario));
  }
  std::vector<Outcome> in_each_way(const std::string& scenario) const {
    return {record(program(scenario), {"--emulate"}), simulate(scenario, {"--execute"}),
            simulate(scenario, {"--execute", "--seed", "5"})};
  }
  void expect_output(const std::string& scenario, const std::string& expected) const {
    for (const Outcome& outcome : in_each_way(scenario)) {
      EXPECT_EQ(outcome.status, 0) << outcome;
      EXPECT_EQ(outcome.out, expected);
      EXPECT_EQ(outcome.err, "");
    }
  }
};

TEST_F(HipExecution, ResultsAreRightAndReplayAndTheLogSaysThatItWasEmulated) {
  expect_output("squares", "357389824\n");
  const Outcome replayed =
      run(machine + Words{hsarr(), "replay", "--strict", log, "--"} + program("squares"));
  EXPECT_EQ(replayed.out + replayed.err, "357389824\n");
  EXPECT_EQ(dumped("emulated: no GPU").size(), 1U);
  EXPECT_EQ(simulate("squares", {}).out, "0\n");
}

TEST_F(HipExecution, AnExactRecordingCanBeEmulatedOnSeveralGpus) {
  const Outcome recorded = record(program("cooperate"), {"--emulate", "--gpus", "3", "--exact"});
  EXPECT_EQ(recorded.out + recorded.err, "1048576\n");
  EXPECT_THAT(dumped("gpu2"), testing::Not(testing::IsEmpty()));
  EXPECT_THAT(record(program("squares"), {"--gpus", "3"}), is_refusal(125, "--emulate"));
}

TEST_F(HipExecution, AKernelPrints) { expect_output("print", "lane 6 says 0.141\n0\n"); }
TEST_F(HipExecution, WorkgroupsCooperate) { expect_output("cooperate", "1048576\n"); }
TEST_F(HipExecution, AKernelWaitsForTheHost) { expect_output("converse", "42\n"); }

TEST_F(HipExecution, AnEndlessKernelIsInterrupted) {
  for (const Outcome& outcome : in_each_way("endless"))
    EXPECT_EQ(outcome.status, 128 + SIGINT) << outcome;
}

TEST_F(HipExecution, AStrayStoreIsAMemoryFault) {
  for (const Outcome& outcome : in_each_way("overrun")) {
    EXPECT_NE(outcome.status, 0);
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("overrun"), HasSubstr("lane 5 of wave 0"),
                                   HasSubstr("the nearest allocation")));
  }
}

TEST_F(HipExecution, ATrapIsAQueueError) {
  for (const Outcome& outcome : in_each_way("trap")) {
    EXPECT_NE(outcome.status, 0);
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("give_up"), HasSubstr("HSA_STATUS_ERROR_EXCEPTION")));
  }
}

}  // namespace
}  // namespace hsarr::test
