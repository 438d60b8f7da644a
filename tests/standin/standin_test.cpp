// The with-standin script. What the stand-in does for the runtime is tested in tests/conformance.
#include "tests/support/standin.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <csignal>

namespace hsarr::test {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string script() { return with_standin().front(); }

auto gpus_listed(const Outcome& rocminfo) {
  const Words lines = lines_of(rocminfo.out);
  return std::count_if(lines.begin(), lines.end(), [](const std::string& line) {
    return line.find("Stand-in GPU") != std::string::npos;
  });
}

TEST(Standin, RocminfoSeesTheGpusAskedFor) {
  for (const int gpus : {1, 2, 8}) {
    const Outcome outcome = run(with_standin(gpus) + Words{"rocminfo"});
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_EQ(gpus_listed(outcome), gpus);
  }
}

TEST(Standin, ASmallBarHidesGpuMemoryFromTheCpu) {
  const Words bank = {"sed", "-n", "1p",
                      "/sys/devices/virtual/kfd/kfd/topology/nodes/1/mem_banks/0/properties"};
  EXPECT_EQ(run(with_standin() + bank).out, "heap_type 1\n");
  EXPECT_EQ(run(Words{script(), "--small-bar", "--"} + bank).out, "heap_type 2\n");
}

TEST(Standin, ProcessesDoNotShareADriver) {
  const Outcome outcome =
      run(with_standin() + Words{"sh", "-c", "rocminfo & rocminfo & rocminfo; wait"});
  EXPECT_EQ(outcome.err, "");
  EXPECT_EQ(gpus_listed(outcome), 3);
}

TEST(Standin, PassesOnInputStatusAndSignals) {
  const Outcome outcome = run(with_standin() + Words{"sh", "-c", "cat; exit 7"}, "some input");
  EXPECT_EQ(outcome.out, "some input");
  EXPECT_EQ(outcome.status, 7);
  EXPECT_EQ(run(with_standin() + Words{"sh", "-c", "kill $$"}).status, 128 + SIGTERM);
  EXPECT_EQ(run(with_standin() + Words{"no-such-program"}).status, 127);
}

TEST(Standin, KeepsTheUsersPreloadAndHoldsNothingUntilTheDriverIsOpened) {
  const Outcome maps = run(Words{"env", "LD_PRELOAD=libanl.so.1"} + with_standin() +
                           Words{"cat", "/proc/self/maps"});
  EXPECT_THAT(maps.out, HasSubstr("libanl"));
  EXPECT_THAT(maps.out, HasSubstr("libhsarr-standin.so"));
  EXPECT_THAT(maps.out, Not(HasSubstr("memfd:")));
}

TEST(Standin, WorksFromAFolderWithSpacesAndLeavesNothingBehind) {
  const TemporaryFolder folder;
  const std::string copy = folder / "a 'b' c";
  ASSERT_EQ(run({"mkdir", copy}).status, 0);
  ASSERT_EQ(run({"env", "-C", build_path(""), "cp", "-RL", "--parents", "lib/hsarr/shims",
                 "lib/hsarr/libhsarr-standin.so", "fixtures/kfd_standin/with-standin",
                 "fixtures/kfd_standin/settings", copy})
                .status,
            0);
  const std::string before = run({"find", folder.path()}).out;
  const Outcome outcome = run({"env", "-C", folder.path(), "TMPDIR=" + folder.path(),
                               copy + "/fixtures/kfd_standin/with-standin", "--", "rocminfo"});
  EXPECT_EQ(gpus_listed(outcome), 1) << outcome;
  EXPECT_EQ(run({"find", folder.path()}).out, before);
}

TEST(Standin, ARingThatALowerOneOverwritesIsNotLost) {
  const Words program{build_path("fixtures/programs/hsa/hsa_scenarios"), "rings-reversed"};
  EXPECT_EQ(run(Words{"env", "KFD_STANDIN_POLL_US=20000"} + with_standin() + program).status, 0);
}

TEST(Standin, RefusesBadOptions) {
  for (const Words& options : {Words{}, Words{"--gpus"}, Words{"--gpus", "9", "--", "true"},
                               Words{"--gpus", "two", "--", "true"}, Words{"--fast", "true"}}) {
    const Outcome outcome = run(Words{script()} + options);
    EXPECT_EQ(outcome.status, 125);
    EXPECT_THAT(outcome.err, HasSubstr("with-standin --help"));
  }
}

}  // namespace
}  // namespace hsarr::test
