// Memory that is locked twice at one address stays locked after one unlock, whichever was meant.
#include "tests/verdicts/verdicts.h"

namespace hsarr::test {
namespace {

using testing::HasSubstr;
using testing::Not;

using LockedTwice = VerdictTest;

// HIP makes the first kind: its handler thread unlocks after the program has registered anew.
TEST_F(LockedTwice, KernelsResultsComeBackAfterOneUnlock) {
  machine = machine + Words{"env", "KFD_STANDIN_KERNEL_US=2000"};
  for (const char* again : {"lock=2048", "lock=4096", "lock=8192", "extra-lock=2048",
                            "extra-lock=4096", "extra-lock=8192"}) {
    SCOPED_TRACE(again);
    const Words program =
        launch({"run=add_one:locked", again, "start=add_one:locked", "unlock", "run=add_one:host",
                "print=locked", "run=add_one:locked", "print=locked", "unlock"});
    EXPECT_EQ(record_well(program), "2 2\n3 3\n");
    const Outcome replayed = strict(program);
    EXPECT_EQ(replayed.out + replayed.err, "2 2\n3 3\n");
    EXPECT_EQ(replayed.status, 0);
    EXPECT_THAT(run({hsarr(), "dump", log}).out, Not(HasSubstr("arguments (0x")));
    EXPECT_THAT(run({hsarr(), "check", log}).out, Not(HasSubstr("locked#")));
  }
}

// The old lock saw the kernel's writes too, and this run has it no longer.
TEST_F(LockedTwice, AReplayMayUnlockSoonerThanTheRecordingDid) {
  const auto program = [](const char* first, const char* second) {
    return launch({"run=add_one:locked", first, second, "run=add_one:locked", "print=locked"});
  };
  ASSERT_EQ(record(program("lock=2048", "unlock"), {"--memory=all"}).status, 0);
  const Outcome replayed = strict(program("unlock", "lock=2048"));
  EXPECT_EQ(replayed.out + replayed.err, "2 2\n");
}

}  // namespace
}  // namespace hsarr::test
