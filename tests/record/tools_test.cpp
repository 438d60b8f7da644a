// What a log holds of profilers: the calls beneath them, and their PC samples.
#include <gtest/gtest.h>
#include <hsarr/api/release.h>

#include "tests/support/recording.h"

namespace hsarr::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ContainsRegex;
using testing::Each;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;

using CallsBeneathTools = RecordingTest;

TEST_F(CallsBeneathTools, AreShownInsideTheProgramsAndChangeNoNumberOrFinding) {
  const Words program = hsa_scenario({"alternate"});
  ASSERT_EQ(record(program).status, 0);
  EXPECT_THAT(dumped("to the runtime"), IsEmpty());
  const std::string alone = folder / "alone.hsarr";
  write_file(alone, read_file(log));

  machine =
      machine + Words{"env", "HSA_TOOLS_LIB=" + build_path("fixtures/tracer/libhsarr-tracer.so")};
  ASSERT_EQ(record(program).status, 0);
  const Words creations = dumped("hsa_signal_create(");
  ASSERT_THAT(creations, SizeIs(8));
  EXPECT_THAT(creations[0], Not(HasSubstr("[tool")));
  EXPECT_THAT(creations[1], ContainsRegex("^ {8}.*   hsa_signal_create.*signal#1.*to the runtime"));
  EXPECT_EQ(dumped(R"("beneath_tools":true)", {"--json", "--beneath-tools"}).size(),
            dumped("to the runtime").size());
  EXPECT_EQ(run({hsarr(), "diff", alone, log}).status, 0);
  EXPECT_EQ(run({hsarr(), "check", log}).out, run({hsarr(), "check", alone}).out);
  EXPECT_THAT(run({hsarr(), "stats", log}).out, HasSubstr("Besides, tools made"));

  const Words beneath = dumped("to the runtime");
  const std::string trimmed = folder / "trimmed.hsarr";
  ASSERT_EQ(run({hsarr(), "trim", log, "-o", trimmed}).status, 0);
  write_file(log, read_file(trimmed));
  EXPECT_EQ(dumped("to the runtime"), beneath);
}

TEST_F(CallsBeneathTools, IncludeThoseThroughTheLoaderExtensionsTable) {
  machine =
      machine + Words{"env", "HSA_TOOLS_LIB=" + build_path("fixtures/tracer/libhsarr-tracer.so")};
  ASSERT_EQ(
      record(hsa_scenario({"tight", build_path("fixtures/programs/kernels/kernels.co")})).status,
      0);
  EXPECT_THAT(dumped("hsa_ven_amd_loader_"),
              testing::Contains(HasSubstr("[tool, to the runtime]")));
}

TEST_F(CallsBeneathTools, ARegisteredProfilerSeesNoneOfTheRecorders) {
  const std::string libraries = build_path("lib/hsarr/libhsarr-recorder");
  const std::string profiler = test_tool("register");
  const auto under = [&](const std::string& preloads, const std::string& tools) {
    const std::string script =
        "LD_PRELOAD=$0:$LD_PRELOAD HSA_TOOLS_LIB=$1 HSARR_OUTPUT=$2 exec \"$3\" throw";
    return run(machine + Words{"sh", "-c", script, preloads, tools, log} + hsa_scenario({}));
  };
  const Outcome plain = under(profiler, profiler);
  const Outcome recorded = under(libraries + ".so:" + profiler,
                                 profiler + " " + libraries + "-tap.so " + libraries + "-top.so");
  EXPECT_EQ(recorded.status, 0) << recorded;
  EXPECT_EQ(recorded.err, plain.err);
  EXPECT_THAT(dumped("hsa_iterate_agents"), Not(IsEmpty()));
}

TEST_F(CallsBeneathTools, ToolsLoadBesideARegisteredProfilerOrAreSaidNotTo) {
  const Words registered{"env", "ROCPROFILER_REGISTER_LIBRARY=" + test_tool("registered_profiler")};
  const std::string tracer = build_path("fixtures/tracer/libhsarr-tracer.so");
  const Words program = Words{"--"} + hsa_scenario({"throw"});
  const Outcome beside = run(registered + Words{hsarr(), "run", "--tool", tracer} + program);
  EXPECT_THAT(beside.out + beside.err,
              AllOf(HasSubstr("registered for hsa"), HasSubstr("hsa_iterate_agents")));
  EXPECT_THAT(run(registered + Words{"HSA_TOOLS_LIB=" + tracer, hsarr(), "run"} + program).err,
              HasSubstr("HSA_TOOLS_LIB is ignored"));
}

class Samples : public RecordingTest {
 protected:
  void SetUp() override {
    if (!api::has(api::kReleaseOfHeaders, api::Function::hsa_ven_amd_pcs_create))
      GTEST_SKIP() << "this ROCr has no PC sampling";
  }

  static Words samples_in(const std::string& output) {
    Words lines = lines_of(output);
    std::erase_if(lines, [](const std::string& line) { return !line.starts_with("packet"); });
    return lines;
  }

  const Words program = hsa_scenario({"sampling"});
};

TEST_F(Samples, AToolIsToldIfTheLogHasNone) {
  ASSERT_EQ(record(hsa_scenario({"throw"})).status, 0);
  EXPECT_THAT(replay(program).err, HasSubstr("the log holds no PC samples of gpu0"));
}

TEST_F(Samples, ReplayGivesTheRecordedDeliveries) {
  const std::string output = expect_faithful_replay(program);
  const Words samples = samples_in(output);
  EXPECT_THAT(output, HasSubstr("delivery of 20, 0 lost"));
  EXPECT_THAT(samples, Each(AllOf(HasSubstr("of this queue"), HasSubstr("lanes 0xffffffffff,"))));
  EXPECT_THAT(samples, Contains(HasSubstr("packet 5 ")));

  EXPECT_THAT(dumped("-- samples("), AllOf(Contains(HasSubstr("count=20, lost=0, implicit")),
                                           Contains(HasSubstr("flushed"))));
  EXPECT_THAT(dumped("hsa_ven_amd_pcs_"), AllOf(SizeIs(5), Each(Not(HasSubstr("[tool")))));
  EXPECT_THAT(run({hsarr(), "stats", "--json", log}).out,
              HasSubstr("\"samples\":" + std::to_string(samples.size())));
  ASSERT_EQ(run({hsarr(), "export", log, "-o", folder / "timeline.json"}).status, 0);
  EXPECT_THAT(read_file(folder / "timeline.json"), HasSubstr("PC samples"));

  const Outcome smaller = replay(Words{"env", "SCENARIO_SAMPLE_BUFFER=6"} + program);
  EXPECT_EQ(samples_in(smaller.out), samples) << smaller;
  EXPECT_THAT(smaller.out, Not(ContainsRegex("delivery of ([7-9]|[0-9][0-9])")));
}

TEST_F(Samples, AnExactReplayHasThemToo) {
  const Outcome recorded = record(program, {"--exact"});
  const Outcome replayed = replay(program, {"--exact"});
  EXPECT_EQ(replayed.status, 0) << replayed;
  EXPECT_EQ(replayed.out, recorded.out);
}

TEST_F(Samples, TheSimulatorSamplesTheInstructionsThatTheStandInDoes) {
  const Words one_thread{"env", "HSARR_KERNEL_THREADS=1", "SCENARIO_SAMPLE_BUFFER=1000"};
  const Words real = samples_in(run(one_thread + machine + program).out);
  EXPECT_GT(real.size(), 30);
  EXPECT_EQ(samples_in(run(one_thread + Words{hsarr(), "run", "--execute", "--"} + program).out),
            real);
}

}  // namespace
}  // namespace hsarr::test
