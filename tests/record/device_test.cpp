// Device work: results come back, changes are caught, and a log stands in for its program.
#include <unistd.h>

#include <algorithm>

#include "tests/support/recording.h"

namespace hsarr::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

class DeviceWork : public RecordingTest {
 protected:
  Outcome play(const Words& options = {}) const {
    return run(Words{hsarr(), "play", log} + options);
  }

  void expect_play_to_issue_every_call() const {
    const size_t calls = calls_with(R"("owner":"program")");
    const Outcome played = play({"--tool", test_tool("counting_tool")});
    EXPECT_EQ(played.status, 0);
    // The tool has no wrapper for the loader's functions.
    const size_t unpatched = calls_with(R"("function":"hsa_ven_amd_loader)");
    EXPECT_EQ(played.err, "counted " + std::to_string(calls - unpatched) + " calls\n");
  }

  static Words sorted_lines(const Outcome& outcome) {
    EXPECT_EQ(outcome.status, 0) << outcome;
    Words lines = lines_of(outcome.out);
    std::sort(lines.begin(), lines.end());
    return lines;
  }
};

TEST_F(DeviceWork, ASignalDoesNotEndTheKernelInALaterSlotThatWasRungFirst) {
  const Words program = hsa_scenario({"overtaken"});
  ASSERT_EQ(record(Words{"env", "KFD_STANDIN_KERNEL_US=200000"} + program).out, "7 262\n");
  const Outcome replayed = replay(program, {"--strict"});
  EXPECT_EQ(replayed.out + replayed.err, "7 262\n");
}

TEST_F(DeviceWork, AKernelThatIsRungAfterTheBarrierBehindItHasEndedIsOver) {
  const Words program = hsa_scenario({"overtaken", "late-kernel"});
  ASSERT_EQ(record(program, {"--exact"}).out, "1, 7 262\n");
  const Outcome replayed = replay(program, {"--exact", "--strict"});
  EXPECT_EQ(replayed.out + replayed.err, "1, 7 262\n");
}

TEST_F(DeviceWork, WhatAKernelWroteComesBack) {
  EXPECT_EQ(expect_faithful_replay(hsa_scenario({"ramp"})), "7 262\n");
  EXPECT_EQ(expect_faithful_replay(hsa_scenario({"ramp"}), {"--memory=all"}), "7 262\n");
  EXPECT_EQ(expect_faithful_replay(hsa_scenario({"round-trip"})),
            "copied 33, in place 33\ncopied 33, in place 33\n");
}

TEST_F(DeviceWork, APointerInRestoredDataHoldsWhereverItsAllocationLies) {
  for (const char* name : {"pointer", "pointer-to-unused"}) {
    SCOPED_TRACE(name);
    const Words recorded = lines_of(record(hsa_scenario({name})).out);
    ASSERT_THAT(recorded, testing::ElementsAre(testing::_, "element 5"));
    EXPECT_EQ(lines_of(replay(hsa_scenario({name})).out).at(1), "element 5");

    const Outcome moved = replay(hsa_scenario({name, recorded[0]}));
    EXPECT_THAT(lines_of(moved.out), testing::ElementsAre(testing::Ne(recorded[0]), "element 5"));
    EXPECT_THAT(moved.err, HasSubstr("points into alloc#2, which lies elsewhere in this run"));
  }
}

// The system puts libraries at random, so in one replay of thousands the address is taken.
TEST_F(DeviceWork, CodeIsLoadedAtItsRecordedAddress) {
  const Words program = hsa_scenario({"code-address"});
  const std::string address = record(program).out;
  ASSERT_THAT(address, testing::StartsWith("0x"));
  EXPECT_THAT((Words{replay(program).out, replay(program).out, replay(program).out}),
              testing::Contains(address));
}

TEST_F(DeviceWork, EachKindOfChangeIsADivergence) {
  ASSERT_EQ(record(hsa_scenario({"ramp"})).status, 0);
  const std::pair<const char*, const char*> changes[] = {
      {"grid", "first difference: grid_size_x is 512, and was 256"},
      {"scalar", "first difference: argument 2 (base) is 8, and was 7"},
      {"buffer", "first difference: argument 1 (data) is alloc#3, and was alloc#2"},
      {"kernel", "first difference: kernel is add_one, and was write_ramp"},

      {"extra", "extra work"},
      {"missing", "missing work"}};
  for (const auto& [change, report] : changes) {
    const Outcome replayed = replay(hsa_scenario({"ramp", change}));
    EXPECT_EQ(replayed.status, 120) << change;
    EXPECT_THAT(replayed.err,
                AllOf(HasSubstr(report), HasSubstr("thread main"), HasSubstr("again")));
  }
  EXPECT_THAT(
      replay(hsa_scenario({"ramp", "scalar"})).err,
      AllOf(ContainsRegex("at call [0-9]+ on thread main"),
            HasSubstr("expected: dispatch write_ramp, grid 256x1x1, workgroup 64x1x1, arguments "
                      "(alloc#2, 7)"),
            ContainsRegex("> +[0-9]+  hsa_signal_store_screlease\\(signal=queue#1.doorbell")));
  EXPECT_THAT(replay({"true"}), is_refusal(120, "no process replayed the work"));

  ASSERT_EQ(record(hsa_scenario({"round-trip"})).status, 0);
  EXPECT_THAT(replay(hsa_scenario({"round-trip", "size"})).err,
              HasSubstr("size is 4, and was 1024"));
}

TEST_F(DeviceWork, ResultsThatMayBeWrongComeWithAWarning) {
  ASSERT_EQ(record(hsa_scenario({"round-trip"})).status, 0);
  EXPECT_THAT(replay(hsa_scenario({"round-trip", "data"})).err,
              HasSubstr("is not what was recorded"));

  ASSERT_EQ(record(hsa_scenario({"ramp"}), {"--memory=none"}).out, "7 262\n");
  EXPECT_THAT(replay(hsa_scenario({"ramp"})).err,
              AllOf(HasSubstr("gap"), HasSubstr("--memory=none")));
}

TEST_F(DeviceWork, AKernelReportsItsRecordedDuration) {
  machine = machine + Words{"env", "KFD_STANDIN_KERNEL_US=3000"};
  const auto duration = [](const Outcome& outcome) {
    return std::stod(lines_of(outcome.out).at(1));
  };
  const double recorded = duration(record(hsa_scenario({"ramp", "timed"})));
  EXPECT_GT(recorded, 2e6);
  // ROCr refits its clock between two readings of one signal.
  EXPECT_NEAR(duration(replay(hsa_scenario({"ramp", "timed"}))), recorded, recorded / 4);
  EXPECT_NEAR(duration(replay(hsa_scenario({"ramp", "timed"}), {"--paced"})), recorded,
              recorded / 4);
}

TEST_F(DeviceWork, AKilledProgramsLogReplaysToItsEndAndSaysSo) {
  ASSERT_EQ(record(hsa_scenario({"ramp", "killed"})).status, 137);
  const Outcome replayed = replay(hsa_scenario({"ramp"}));
  EXPECT_EQ(replayed.out, "7 262\n");
  EXPECT_THAT(replayed.err, HasSubstr("the log ended early"));
  EXPECT_EQ(run({hsarr(), "play", log}).status, 0);
}

TEST_F(DeviceWork, AWaitBeforeItsSignalReplaysAndPlaysAndADeadlockIsExplained) {
  EXPECT_EQ(expect_faithful_replay(hsa_scenario({"wait-first"})), "released\n");
  expect_play_to_issue_every_call();
  const Outcome stuck =
      replay(Words{"env", "HSARR_WATCHDOG=0.2"} + hsa_scenario({"wait-first", "stuck"}));
  EXPECT_EQ(stuck.status, 120);
  EXPECT_THAT(stuck.err, AllOf(HasSubstr("signal#1"), HasSubstr("queue#1"), HasSubstr("signal#2")));
}

TEST_F(DeviceWork, PlayIssuesEveryCallWithoutTheProgram) {
  for (const Words& program : {Words{"rocminfo"}, hsa_scenario({"tour"}), hsa_scenario({"handler"}),
                               hsa_scenario({"round-trip"}), hsa_scenario({"reopen"})}) {
    SCOPED_TRACE(program.back());
    ASSERT_EQ(record(program).status, 0);
    expect_play_to_issue_every_call();
  }
}

TEST_F(DeviceWork, AStoredLogWithWorkStillPlays) {
  log = source_path("fixtures/logs/format1-round-trip-rocr5.2.3.hsarr");
  EXPECT_THAT(dumped("HSA_PACKET_TYPE_KERNEL_DISPATCH"), testing::SizeIs(2));
  expect_play_to_issue_every_call();
}

TEST_F(DeviceWork, AStoredExactLogKeepsEachOfItsFoldedPolls) {
  log = source_path("fixtures/logs/format1-exact-polls-rocr5.2.3.hsarr");
  EXPECT_EQ(calls_with(), 93824U);
  expect_play_to_issue_every_call();
}

TEST_F(DeviceWork, ForkedChildrenEachFindTheirOwnLog) {
  const Words expected{"100 355", "200 455", "300 555"};
  EXPECT_EQ(sorted_lines(record(hsa_scenario({"forks"}))), expected);
  EXPECT_EQ(sorted_lines(replay(hsa_scenario({"forks"}))), expected);
  EXPECT_THAT(dumped("packet"), testing::IsEmpty());
  log += ".3";
  EXPECT_THAT(dumped("packet"), testing::SizeIs(1));
}

TEST_F(DeviceWork, AScriptsProgramsEachFindTheirOwnLog) {
  const Words script =
      Words{"sh", "-c", R"("$0" rank 1 && "$0" rank 2 && "$0" rank 1)"} + hsa_scenario({});
  EXPECT_EQ(expect_faithful_replay(script), "1000 1255\n2000 2255\n1000 1255\n");
}

TEST_F(DeviceWork, MpiRanksEachFindTheirOwnLog) {
  if (run({"sh", "-c", "command -v mpirun"}).status != 0) GTEST_SKIP() << "mpirun is not installed";
  Words mpirun{"mpirun",    "-n",   "4",     "--host",        "localhost:4",
               "--bind-to", "none", "--mca", "plm_rsh_agent", "false"};
  // Open MPI 5 keeps to this host by itself, and refuses the option.
  if (run({"mpirun", "--version"}).out.find(") 4.") != std::string::npos) {
    mpirun = mpirun + Words{"--mca", "oob_tcp_if_include", "lo"};
  }
  if (geteuid() == 0) mpirun.emplace_back("--allow-run-as-root");
  const Words program = hsa_scenario({"rank"});
  const Words expected{"0 255", "1000 1255", "2000 2255", "3000 3255"};
  const auto expect_replays = [&] {
    EXPECT_EQ(sorted_lines(replay(mpirun + program)), expected);
    EXPECT_EQ(sorted_lines(run(mpirun + Words{hsarr(), "replay", log, "--"} + program)), expected);
  };
  EXPECT_EQ(sorted_lines(record(mpirun + program)), expected);
  expect_replays();
  machine = machine + mpirun;
  EXPECT_EQ(sorted_lines(record(program)), expected);
  expect_replays();
}

TEST_F(DeviceWork, ALauncherThatOpensTheRuntimeOwesNoneOfARanksWork) {
  const Words rank = Words{"env", "OMPI_COMM_WORLD_RANK=0"} + hsa_scenario({"rank"});
  ASSERT_EQ(record(rank).out, "0 255\n");
  const Words launcher{"sh", "-c", "rocminfo >/dev/null && \"$@\"", "sh"};
  const Outcome replayed = replay(launcher + rank, {"--strict"});
  EXPECT_EQ(replayed.status, 0);
  EXPECT_EQ(replayed.out + replayed.err, "0 255\n");
  EXPECT_EQ(replay(launcher + Words{"true"}).status, 120);
}

class HipWork : public DeviceWork {
 protected:
  void SetUp() override {
    if (access(hip({})[0].c_str(), X_OK) != 0) GTEST_SKIP() << "HIP is not installed";
    machine = with_standin(2);
  }

  static Words hip(const Words& scenarios) {
    return Words{build_path("fixtures/programs/hip/hip_scenarios")} + scenarios;
  }

  const Words launches{"launches", "managed", "stored-pointer", "indirect", "variables",
                       "streams",  "polling", "callbacks",      "graph",    "two-gpus"};
  const std::string tracer = build_path("fixtures/tracer/libhsarr-tracer.so");
};

TEST_F(HipWork, KernelsResultsComeBackAndTheLogPlays) {
  EXPECT_THAT(expect_faithful_replay(hip(launches)), HasSubstr("ok   two-gpus"));
  expect_play_to_issue_every_call();
}

TEST_F(HipWork, CopiesOfEveryKindAndSizeComeBack) {
  expect_faithful_replay(hip({"copies", "managed-copies", "fills", "peer-copies", "huge-copy"}));
}

TEST_F(HipWork, ARampThatLooksLikePointersIntoRegisteredMemoryStaysAsItIs) {
  machine = Words{"env", "KFD_STANDIN_SVM=1"} + machine;
  expect_faithful_replay(hip({"numbers-like-pointers"}));
}

TEST_F(HipWork, APointerToRegisteredMemoryThatNoKernelUsesComesBackRight) {
  expect_faithful_replay(hip({"pointer-to-registered"}));
}

TEST_F(HipWork, ACallbackFillsTheSourceOfAQueuedCopy) {
  expect_faithful_replay(hip({"late-source"}));
}

TEST_F(HipWork, RectanglesAndImagesComeBack) {
  expect_faithful_replay(hip({"rectangles", "rectangle-fills", "stream-values", "arrays"}));
}

TEST_F(HipWork, MemoryThatTheCpuCannotReachIsLeftAlone) {
  machine.insert(machine.begin() + 1, "--small-bar");
  expect_faithful_replay(hip({"launches", "indirect", "variables", "streams"}));
}

TEST_F(HipWork, TheHostAndKernelsTakeTurnsAtOneBuffer) {
  const Words program =
      hip({"registered", "pipeline", "flag", "refill", "table-on-device", "pinned-threads"});
  expect_faithful_replay(program);
  machine.insert(machine.begin() + 1, "--small-bar");
  expect_faithful_replay(Words{"env", "KFD_STANDIN_KERNEL_US=300"} + program);
}

TEST_F(HipWork, FourThreadsAndAQueueThatWraps) {
  expect_faithful_replay(hip({"threads", "many-launches"}));
}

TEST_F(HipWork, WorkerThreadsSubmitTheWork) {
  expect_faithful_replay(Words{"env", "AMD_DIRECT_DISPATCH=0", "KFD_STANDIN_KERNEL_US=300"} +
                         hip({"threads", "streams", "callbacks"}));
}

TEST_F(HipWork, AToolCanBeAddedToALogOrTakenFromIt) {
  const Words program = hip({"launches", "streams"});
  const auto kernels_traced = [](const Outcome& outcome) {
    EXPECT_EQ(outcome.status, 0) << outcome.out;
    const Words lines = lines_of(outcome.err);
    return std::count_if(lines.begin(), lines.end(), [](const std::string& line) {
      return line.find("kernel took") != line.npos;
    });
  };
  ASSERT_EQ(record(program).status, 0);
  const auto kernels = std::ssize(dumped("HSA_PACKET_TYPE_KERNEL_DISPATCH"));
  EXPECT_GE(kernels, 8);
  EXPECT_EQ(kernels_traced(replay(program, {"--tool", tracer})), kernels);
  EXPECT_EQ(kernels_traced(play({"--tool", tracer})), kernels);

  machine = machine + Words{"env", "HSA_TOOLS_LIB=\"" + tracer + "\""};
  const Outcome live = record(program);
  EXPECT_EQ(kernels_traced(live), kernels);
  EXPECT_EQ(replay(program).out, live.out);
}

}  // namespace
}  // namespace hsarr::test
