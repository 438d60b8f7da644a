// The files through which rocm-smi and amd-smi find GPUs, as a program that never starts the
// runtime sees them.
#include <gmock/gmock.h>

#include "tests/support/standin.h"

namespace hsarr::test {
namespace {

// What those tools do: list the cards, and read each one's address from its link.
Words list_cards() {
  return {"sh", "-ec", R"sh(
    cat /sys/module/amdgpu/initstate
    for card in /sys/class/drm/card*; do
      readlink "$card" | grep -o '....:..:..\..'
      ls "$card/device/drm"
      cat "$card/device/vendor" "$card/device/device" "$card/device/product_name"
      test ! -e "$card/device/hwmon" && test ! -e "$card/device/mem_info_vram_used"
    done
    stat -c '%F %t:%T' /dev/dri/renderD129)sh"};
}

constexpr const char* kTwoStandinCards =
    "live\n"
    "0000:01:00.0\ncard0\nrenderD128\n0x1002\n0x740f\nStand-in GPU\n"
    "0000:02:00.0\ncard1\nrenderD129\n0x1002\n0x740f\nStand-in GPU\n"
    "character special file e2:81\n";

TEST(Cards, AreTheStandinsOverIt) {
  const Outcome outcome = run(with_standin(2) + list_cards());
  EXPECT_EQ(outcome.out, kTwoStandinCards) << outcome;
}

TEST(Cards, AreTheMachinesOnTheSimulator) {
  const TemporaryFolder folder;
  write_file(folder / "machine", run(with_standin(2) + Words{"rocminfo"}).out);
  const Outcome outcome =
      run(Words{hsarr(), "run", "--machine", folder / "machine", "--"} + list_cards());
  EXPECT_EQ(outcome.out, kTwoStandinCards) << outcome;
}

TEST(Cards, AreTheLogsInAReplay) {
  const TemporaryFolder folder;
  const std::string log = folder / "log.hsarr";
  const Words program = Words{"sh", "-c", R"(rocminfo >/dev/null && "$@")", "sh"} + list_cards();
  ASSERT_EQ(run(with_standin(2) + Words{hsarr(), "record", "-o", log, "--"} + program).status, 0);
  const Outcome outcome = run(Words{hsarr(), "replay", log, "--"} + program);
  EXPECT_EQ(outcome.out, kTwoStandinCards) << outcome;
}

}  // namespace
}  // namespace hsarr::test
