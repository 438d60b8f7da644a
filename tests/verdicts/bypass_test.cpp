// Ways to the device that pass by the usual calls.
#include <filesystem>

#include "tests/verdicts/verdicts.h"

namespace hsarr::test {
namespace {

using Bypasses = VerdictTest;

TEST_F(Bypasses, ADoorbellThatIsRungByAPlainStoreIsFollowed) {
  const auto program = [](const char* how, const char* input, const char* base) {
    return launch({"plain", input, "run=add_one:host", "start=add_one:host", how,
                   std::string("run=write_ramp:device:") + base, "print=host", "run=add_one:host",
                   "run=add_one:device", "print=host", "print=device"});
  };
  for (const char* how : {"plain", "call"}) {
    SCOPED_TRACE(how);
    const std::string printed = "3 2\n4 3\n6 7\n";
    EXPECT_EQ(record_well(program(how, "host=1", "05000000")), printed);
    const Outcome replayed = strict(program(how, "host=1", "05000000"));
    EXPECT_THAT(replayed, is_silent_success());
    EXPECT_EQ(replayed.out, printed);
    EXPECT_THAT(replay(program(how, "host=1", "06000000")), ends_with(120, "argument 2"));
    EXPECT_THAT(strict(program(how, "host=2", "05000000")),
                ends_with(120, "not what was recorded"));
  }
}

TEST_F(Bypasses, APlainStoreAfterCallsBringsItsResultsAndAGap) {
  const Words program = launch({"run=add_one:host", "plain", "run=add_one:host", "print=host"});
  EXPECT_EQ(record_well(program), "2 2\n");
  const Outcome replayed = replay(program);
  EXPECT_EQ(replayed.out, "2 2\n");
  EXPECT_THAT(replayed, ends_with(0, "gap", "plain store"));
}

TEST_F(Bypasses, ARuntimeIsFoundByItsPathAndUnderAnotherName) {
  const std::string copy = folder / "libprivate.so";
  std::filesystem::copy_file(HSARR_HSA_LIBRARY, copy);
  for (const std::string& path : {std::string(HSARR_HSA_LIBRARY), copy}) {
    const Words program{build_path("tests/verdicts/open_runtime"), path};
    EXPECT_EQ(expect_faithful_replay(program), "2 agents\n") << path;
  }
  EXPECT_EQ(
      replay({build_path("tests/verdicts/open_runtime"), "/absent/libhsa-runtime64.so.1"}).out,
      "2 agents\n");
}

}  // namespace
}  // namespace hsarr::test
