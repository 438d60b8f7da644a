// Which release the simulator presents, and which tools it refuses.
#include <hsarr/api/release.h>

#include <filesystem>

#include "tests/support/recording.h"

namespace hsarr::test {
namespace {

using api::Release;
using testing::AllOf;
using testing::HasSubstr;

class PresentedRelease : public RecordingTest {
 protected:
  static std::string tool(const std::string& kind) {
    return build_path("tests/system/librelease_tool_" + kind + ".so");
  }
  static std::string printed_for(Release release) {
    const api::ReleaseInfo& info = api::info(release);
    return std::to_string(info.root_major) + "." + std::to_string(info.root_step) + " with " +
           std::to_string(info.amd_slots) + "\n";
  }
  static std::string name_of(Release release) { return std::string(api::info(release).name); }

  Outcome simulate(const Words& options, const Words& prefix = {}) const {
    return run(Words{hsarr(), "run"} + options + Words{"--"} + prefix + program);
  }
  // The simulator plays the other ROCm.
  void record_on(Release release) {
    machine = {hsarr(), "run", "--rocm", name_of(release), "--"};
    ASSERT_EQ(record(program).status, 0);
  }
  // A folder in which the loader would find the ROCr of ROCm 6.4.
  std::string install_rocr() const {
    std::filesystem::copy(build_path("tests/system/librelease_rocr.so"),
                          folder / "libhsa-runtime64.so.1");
    return folder.path();
  }

  const Words program{build_path("tests/system/release_user")};
  const Release own = api::kReleaseOfHeaders;
  // Its AMD table has moved slots against ours.
  const Release other = own < Release::rocm5_7 ? Release::rocm6_3 : Release::rocm5_2;
};

TEST_F(PresentedRelease, IsTheOneThatIsNamed) {
  EXPECT_EQ(simulate({"--rocm", "5.2.3", "--tool", tool("plain")}).out, "1.0 with 48\n");
  EXPECT_EQ(simulate({"--rocm", "6.0.2", "--tool", tool("plain")}).out, "2.0 with 67\n");
  EXPECT_EQ(simulate({"--tool", tool("plain")}, {"env", "HSARR_ROCM=7.2"}).out, "3.1 with 76\n");
  for (const Outcome& refused :
       {simulate({"--rocm", "4.5"}), simulate({}, {"env", "HSARR_ROCM=4.5"})}) {
    EXPECT_EQ(refused.status, 125);
    EXPECT_THAT(refused.err, AllOf(HasSubstr("'4.5' is no ROCm release"), HasSubstr("6.4, 7.0")));
  }
}

TEST_F(PresentedRelease, IsThatOfTheRocrWhichTheProgramWouldLoad) {
  EXPECT_EQ(simulate({"--tool", tool("plain")}).out, printed_for(own));
  EXPECT_EQ(simulate({"--tool", tool("plain")}, {"env", "LD_LIBRARY_PATH=" + install_rocr()}).out,
            printed_for(Release::rocm6_4));
}

TEST_F(PresentedRelease, IsThatOfTheRocrWhichAToolsRunpathLeadsTo) {
  const std::string copy = install_rocr() + "/tool.so";
  std::filesystem::copy(tool("runpath"), copy);
  EXPECT_EQ(simulate({"--tool", copy}).out, printed_for(Release::rocm6_4));
}

TEST_F(PresentedRelease, IsInTheLogAndComesBackFromIt) {
  ASSERT_EQ(record(program).status, 0);
  EXPECT_THAT(run({hsarr(), "dump", log}).out, HasSubstr("(" + api::title_of(own) + "), recorded"));
  for (const Release release :
       {Release::rocm5_2, Release::rocm5_7, Release::rocm6_1, Release::next}) {
    record_on(release);
    EXPECT_EQ(replay(program, {"--tool", tool("plain")}).out, printed_for(release));
    EXPECT_EQ(run({hsarr(), "play", log, "--tool", tool("plain")}).out, printed_for(release));
  }
  EXPECT_EQ(replay(program, {"--rocm", "6.0", "--tool", tool("plain")}).out,
            printed_for(Release::rocm6_0));
}

TEST_F(PresentedRelease, ThatAToolCannotReadIsRefusedWithTheOptionToPass) {
  record_on(other);
  const Words debuggable{"--tool", tool("debuggable")};
  for (const Outcome& refused :
       {replay(program, debuggable), simulate(debuggable + Words{"--rocm", name_of(other)})}) {
    EXPECT_EQ(refused.status, 125);
    EXPECT_EQ(refused.out, "");
    EXPECT_THAT(refused.err, HasSubstr("Pass --rocm " + name_of(own)));
  }
  EXPECT_EQ(replay(program, debuggable + Words{"--rocm", name_of(own)}).out, printed_for(own));
}

TEST_F(PresentedRelease, IsRefusedToAToolOfUnknownReleaseThatWrapsAMovedSlot) {
  record_on(other);
  const Words wrapping =
      Words{"env", "RELEASE_TOOL=wrap", hsarr(), "replay", log, "--tool", tool("plain")};
  const Outcome refused = run(wrapping + Words{"--"} + program);
  EXPECT_EQ(refused.status, 125);
  EXPECT_THAT(refused.err, HasSubstr("--rocm " + name_of(own) + ", whichever"));
  EXPECT_EQ(run(wrapping + Words{"--rocm", name_of(own), "--"} + program).status, 0);

  const Outcome overrun = simulate({"--tool", tool("plain")}, {"env", "RELEASE_TOOL=overrun"});
  EXPECT_EQ(overrun.status, 125);
  EXPECT_THAT(overrun.err, HasSubstr("wrote past the end"));
}

TEST_F(PresentedRelease, LacksTheFunctionsOfLaterOnes) {
  const auto call_on = [&](const char* version) {
    return run(Words{hsarr(), "run", "--rocm", version, "--"} + program + Words{"call"});
  };
  EXPECT_EQ(call_on("6.3").status, 0);
  const Outcome refused = call_on("6.2");
  EXPECT_EQ(refused.status, 125);
  EXPECT_THAT(refused.err, HasSubstr("hsa_amd_enable_logging, which ROCm 6.2 does not have"));
}

}  // namespace
}  // namespace hsarr::test
