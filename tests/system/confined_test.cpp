// Programs that have little address space, or run under Valgrind.
#include "tests/support/recording.h"

namespace hsarr::test {
namespace {

class Confined : public RecordingTest {
 protected:
  // Enough for the simulator's signals, the programs' memory and the stacks of a few threads.
  const Words limited{"sh", "-c", "ulimit -v 2000000; exec \"$@\"", "sh"};
  const Words valgrind{"valgrind", "-q", "--error-exitcode=9"};
};

TEST_F(Confined, PlayKeepsOnlyTheThreadsThatRanTogether) {
  ASSERT_EQ(record(hsa_scenario({"short-threads"})).status, 0);
  const Outcome played = run(limited + Words{hsarr(), "play", log});
  EXPECT_EQ(played.status, 0) << played;
  EXPECT_EQ(played.err, "");
}

TEST_F(Confined, AProgramRunsAndReplaysUnderALimitOrValgrind) {
  const Words program = hsa_scenario({"ramp"});
  ASSERT_EQ(record(program).out, "7 262\n");
  for (const Words& confinement : {limited, valgrind}) {
    const Outcome simulated = run(Words{hsarr(), "run", "--"} + confinement + program);
    EXPECT_EQ(simulated.status, 0) << simulated;
    const Outcome replayed = replay(confinement + program, {"--strict"});
    EXPECT_EQ(replayed.status, 0) << replayed;
    EXPECT_EQ(replayed.out + replayed.err, "7 262\n");
  }
}

}  // namespace
}  // namespace hsarr::test
