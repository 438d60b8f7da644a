// Changed input gets the recorded results, so it must never pass in silence.
#include "tests/verdicts/verdicts.h"

namespace hsarr::test {
namespace {

class ChangedInput : public VerdictTest {
 protected:
  void expect_noticed(const Words& before, const std::string& setter, const std::string& kernel,
                      const Words& options = {}) const {
    SCOPED_TRACE(setter);
    const auto program = [&](const char* value) {
      return launch(before + Words{setter + value, kernel});
    };
    record_well(program("0"));
    EXPECT_THAT(strict(program("0"), options), is_silent_success());
    EXPECT_THAT(replay(program("1"), options), ends_with(0, "warning", "is not what was recorded"));
    EXPECT_THAT(strict(program("1"), options), ends_with(120, "is not what was recorded"));
  }
};

TEST_F(ChangedInput, IsNoticedHoweverItReachesTheDevice) {
  expect_noticed({}, "upload=", "run=add_one:device");
  expect_noticed({}, "host=", "run=add_one:host");
  expect_noticed({}, "device=", "run=add_one:device");
  expect_noticed({"run=add_one:device"}, "device=", "run=add_one:device");
  expect_noticed({}, "locked=", "run=calls:locked");
  expect_noticed({}, "&counter=", "run=write_ramp:host:01000000");
}

TEST_F(ChangedInput, IsNoticedWhileAnEarlierKernelRuns) {
  machine = machine + Words{"env", "KFD_STANDIN_KERNEL_US=20000"};
  expect_noticed({"start=add_one:device"}, "host=", "run=add_one:host", {"--paced"});
}

// The second number stands for the part of a thread that is further on than it was.
TEST_F(ChangedInput, IsNotAssumedOfAThreadedProgramsMemoryThatWasGoneAtItsEnd) {
  const auto program = [&](const char* other_part) {
    return launch({"idle", other_part, "run=calls:locked", "unmap"});
  };
  record_well(program("locked=1"));
  EXPECT_THAT(strict(program("locked=2")), is_silent_success());
}

TEST_F(ChangedInput, CanBeExcused) {
  record_well(launch({"upload=1"}));
  write_file(folder / "excuses", "input copy 4 bytes\n");
  EXPECT_THAT(strict(launch({"upload=2"}), {"--suppress", folder / "excuses"}),
              is_silent_success());
}

}  // namespace
}  // namespace hsarr::test
