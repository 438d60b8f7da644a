// However a process ends, what it left undone is a divergence, and nothing else is said of it.
#include "tests/verdicts/verdicts.h"

namespace hsarr::test {
namespace {

using Endings = VerdictTest;

const Words kOnce{"run=add_one:host"};

Words in_a_child(const std::string& how, const Words& steps) {
  Words program = launch(steps);
  program.insert(program.begin() + 1, how);
  return program;
}

TEST_F(Endings, MissingWorkIsADivergence) {
  record_well(launch(kOnce + kOnce));
  for (const char* how : {"_exit", "quick_exit", "exec"}) {
    EXPECT_THAT(replay(launch(kOnce + Words{how})), ends_with(120, "missing work", "1 of the"))
        << how;
  }
  record_well(in_a_child("fork", kOnce + kOnce));
  EXPECT_THAT(replay(in_a_child("fork", kOnce + Words{"_exit"})), ends_with(120, "missing work"));
}

TEST_F(Endings, AHealthyProcessIsNotCalledDead) {
  for (const char* how : {"_exit", "quick_exit", "exec"}) {
    record_well(in_a_child("fork", kOnce + Words{how}));
    EXPECT_THAT(strict(in_a_child("fork", kOnce + Words{how})), is_silent_success()) << how;
    EXPECT_THAT(strict(in_a_child("fork", kOnce)), is_silent_success()) << how;
    EXPECT_THAT(run({hsarr(), "check", log}).out, testing::Not(testing::HasSubstr("died"))) << how;
  }
}

TEST_F(Endings, ADaemonIsRecordedWholeAndItsVerdictCounts) {
  record_well(in_a_child("daemon", kOnce));
  EXPECT_THAT(strict(in_a_child("daemon", kOnce)), is_silent_success());
  EXPECT_THAT(replay(in_a_child("daemon", kOnce + kOnce)), ends_with(120, "extra work"));
}

TEST_F(Endings, AVerdictNeedsNoTemporaryFolder) {
  record_well(in_a_child("fork", kOnce));
  const Words start{"env", "TMPDIR=" + folder / "absent", hsarr(), "replay", log, "--"};

  EXPECT_THAT(run(start + in_a_child("fork", kOnce)), is_silent_success());
  EXPECT_THAT(run(start + in_a_child("fork", kOnce + kOnce)), ends_with(120, "extra work"));
}

}  // namespace
}  // namespace hsarr::test
