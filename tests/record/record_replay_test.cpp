// Programs are recorded on the real ROCr, and replayed with neither it nor the stand-in.
#include <hsarr/api/hsa.h>

#include "tests/support/recording.h"

namespace hsarr::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ContainsRegex;
using testing::Each;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;
using testing::StartsWith;

class Recording : public RecordingTest {
 protected:
  void expect_same_live_recorded_and_replayed(const Words& program, int gpus) {
    machine = with_standin(gpus);
    const Outcome live = run(machine + program);
    ASSERT_EQ(live.status, 0) << live;
    EXPECT_THAT(live.out, HasSubstr("gfx90a"));
    EXPECT_EQ(expect_faithful_replay(program), live.out);
  }

  void record_beneath(const std::string& tool) {
    machine = machine + Words{"env", "HSA_TOOLS_LIB=\"" + test_tool(tool) + "\""};
  }
};

const char* const kMoodyAnswers = "101 0\n102 0\n103 0x1008\n104 0\n";

TEST_F(Recording, RocminfoWithOneGpu) { expect_same_live_recorded_and_replayed({"rocminfo"}, 1); }
TEST_F(Recording, RocminfoWithTwoGpus) { expect_same_live_recorded_and_replayed({"rocminfo"}, 2); }
TEST_F(Recording, ATourOfTheApi) {
  expect_same_live_recorded_and_replayed(hsa_scenario({"tour"}), 2);
}

TEST_F(Recording, ReplayLoadsNeitherTheRealRuntimeNorTheStandInDespiteAnRpath) {
  ASSERT_EQ(record(hsa_scenario({"tour"})).status, 0);
  const Outcome replayed = replay(Words{"env", "LD_DEBUG=libs"} + hsa_scenario({"tour"}));
  Words started = lines_of(replayed.err);
  std::erase_if(started, [](const std::string& line) {
    return line.find("calling init") == line.npos || line.find("libhsa") == line.npos;
  });
  EXPECT_THAT(started, Contains(EndsWith("/runtime/libhsa-runtime64.so.1")));
  EXPECT_THAT(started, Each(ContainsRegex("(/lib/hsarr|/hsarr-....../lib)/")));
}

TEST_F(Recording, HoldsExactlyTheCallsThatACountingToolSees) {
  record_beneath("counting_tool");
  for (const Words& program :
       {Words{"rocminfo"}, hsa_scenario({"tour"}), hsa_scenario({"handler"})}) {
    const Outcome recorded = record(program);
    const size_t calls = calls_with();
    EXPECT_GT(calls, 5U);
    EXPECT_THAT(lines_of(recorded.err), Contains("counted " + std::to_string(calls) + " calls"));
  }
}

TEST_F(Recording, HoldsTheArgumentsThatTheProgramPassed) {
  ASSERT_EQ(record(hsa_scenario({"tour"})).status, 0);
  const Words lines = dumped();
  for (const char* call : {
           "hsa_init() = HSA_STATUS_SUCCESS",
           "hsa_agent_get_info(agent=gpu0, attribute=HSA_AGENT_INFO_NAME, value=\"gfx90a\")",
           "hsa_queue_create(agent=gpu0, size=100, type=HSA_QUEUE_TYPE_MULTI, callback=null, "
           "data=null, private_segment_size=0, group_segment_size=0, queue=null) = "
           "HSA_STATUS_ERROR_INVALID_ARGUMENT",
           "hsa_signal_create(initial_value=41, num_consumers=0, consumers=null, signal=signal#1)",
           "hsa_signal_exchange_screlease(signal=signal#1, value=0) = 41",
           "hsa_signal_store_screlease(signal=queue#1.doorbell, value=0)",
           "packet {index=0, thread=1, type=HSA_PACKET_TYPE_BARRIER_AND, header=0x3, "
           "dep_signal=[null, null, signal#1, null, null], completion_signal=signal#2}",
           "hsa_amd_memory_pool_allocate(memory_pool=cpu0.pool0, size=12345, flags=0x0, "
           "ptr=alloc#1)",
           "hsa_amd_agents_allow_access(num_agents=1, agents=[gpu0], flags=null, ptr=alloc#1)",
           "hsa_amd_pointer_info(ptr=alloc#1+0x40, info={size=",
           "num_agents_accessible=1, accessible=[gpu0])",
           "hsa_amd_memory_pool_free(ptr=alloc#1)",
       }) {
    EXPECT_THAT(lines, Contains(HasSubstr(call)));
  }
  EXPECT_THAT(lines,
              Contains(ContainsRegex("-> pool_callback\\(memory_pool=cpu0.pool0, data=0x[0-9a-f]+"
                                     "\\) = HSA_STATUS_INFO_BREAK")));
  EXPECT_THAT(dumped("hsa_signal_wait_scacquire", {"--json"}),
              Contains(HasSubstr(R"("thread":1,"lineage":"main.1","owner":"program")")));
}

TEST_F(Recording, AHandlerRunsAsTheProgramOnTheRuntimesThread) {
  EXPECT_EQ(expect_faithful_replay(hsa_scenario({"handler"})), "handled 9\n");
  EXPECT_THAT(dumped(R"("lineage":"runtime")", {"--json", "--callbacks"}),
              ElementsAre(AllOf(HasSubstr(R"("function":"signal_handler","args":{"value":9,)"),
                                EndsWith(R"("result":false})")),
                          AllOf(HasSubstr(R"("owner":"program","depth":1)"),
                                HasSubstr("hsa_signal_store_screlease"))));
}

TEST_F(Recording, OneDeallocationCallbackIsDeregisteredWithoutTheOther) {
  EXPECT_EQ(expect_faithful_replay(hsa_scenario({"deregister"})), "kept\n");
  EXPECT_THAT(dumped("-> deallocation_callback"), SizeIs(1));
}

TEST_F(Recording, AnExceptionFromACallbackCrossesEveryLayer) {
  EXPECT_EQ(expect_faithful_replay(hsa_scenario({"throw"})), "caught mine\n");
  EXPECT_THAT(dumped("threw an exception"),
              ElementsAre(HasSubstr("hsa_iterate_agents"), HasSubstr("agent_callback")));
}

TEST_F(Recording, GoesOnInTheSameLogAfterShutDownAndInit) {
  EXPECT_EQ(expect_faithful_replay(hsa_scenario({"reopen"})), "1 GPUs\n");
  EXPECT_THAT(dumped("runtime_opened"), SizeIs(2));
  EXPECT_THAT(dumped("hsa_agent_get_info(agent=gpu0"), SizeIs(2));
}

TEST_F(Recording, NeverReadsOrWritesPastWhatTheRuntimeWrote) {
  const std::string out = expect_faithful_replay(
      hsa_scenario({"tight", build_path("fixtures/programs/kernels/kernels.co")}));
  ASSERT_THAT(lines_of(out), Not(IsEmpty()));
  EXPECT_THAT(dumped("INFO_NAME, value=\"" + lines_of(out)[0] + "\")"), SizeIs(1));
  EXPECT_THAT(dumped("hsa_ven_amd_loader_query_segment_descriptors"), SizeIs(1));
  EXPECT_THAT(dumped("hsa_code_object_reader_create_from_file(file={size="), SizeIs(1));
  EXPECT_THAT(dumped("INFO_URI, value=\"file://"), SizeIs(1));
}

TEST_F(Recording, LeavesNoTraceThatTheProgramCanSee) {
  const Words program = Words{"env", "--block-signal=CHLD"} + hsa_scenario({"undisturbed"});
  const Outcome live = run(machine + program);
  EXPECT_THAT(live.out, StartsWith("errno kept 1\nSIGCHLD 0, children 0\n"));
  EXPECT_EQ(record(program).out, live.out);
}

TEST_F(Recording, ChangingAnswersAndFailuresComeBackInRecordedOrder) {
  record_beneath("moody_tool");
  EXPECT_EQ(expect_faithful_replay(hsa_scenario({"alternate"})), kMoodyAnswers);
  EXPECT_THAT(dumped("hsa_system_get_info"), AllOf(SizeIs(4), Each(EndsWith("[tool]"))));
}

TEST_F(Recording, AFailureStaysWithItsPointerWhenTheOrderChanges) {
  ASSERT_EQ(record(hsa_scenario({"stray"})).out, "1 0\n");
  EXPECT_EQ(replay(hsa_scenario({"stray", "reversed"})).out, "1 0\n");
}

TEST_F(Recording, ANewToolSeesTheProgramsCallsOnAnOldLog) {
  ASSERT_EQ(record({"rocminfo"}).status, 0);
  const Outcome replayed = replay({"rocminfo"}, {"--tool", test_tool("counting_tool")});
  EXPECT_EQ(replayed.err, "counted " + std::to_string(calls_with()) + " calls\n");
}

TEST_F(Recording, AFaultStrikesAQueryThatWasAnsweredBefore) {
  machine = with_standin(2);  // whose GPUs share an ISA, so rocminfo asks about it twice
  ASSERT_EQ(record({"rocminfo"}).status, 0);
  const std::string last = std::to_string(dumped("hsa_isa_get_info_alt").size());
  EXPECT_THAT(replay({"rocminfo"}, {"--fault", "hsa_isa_get_info_alt:when=" + last}).out,
              HasSubstr("hsa api call failure"));
}

TEST_F(Recording, TheSnapshotAnswersWhatTheProgramNeverAsked) {
  ASSERT_EQ(record(hsa_scenario({"throw"})).status, 0);
  EXPECT_EQ(replay(hsa_scenario({"ask", "0xa002"})).out, "0 104\n");
  EXPECT_EQ(replay({"rocminfo"}).out, run(machine + Words{"rocminfo"}).out);
}

TEST_F(Recording, AQuestionThatNothingAnswersIsADivergence) {
  ASSERT_EQ(record(hsa_scenario({"throw"})).status, 0);
  const Outcome replayed = replay(hsa_scenario({"ask", "0x7777"}));
  EXPECT_EQ(replayed.status, 120);
  EXPECT_EQ(replayed.out, "");
  EXPECT_THAT(replayed.err, AllOf(HasSubstr("hsa_agent_get_info(agent=gpu0, attribute=0x7777)"),
                                  HasSubstr("Record the program again")));
  EXPECT_EQ(expect_faithful_replay(hsa_scenario({"ask", "0x7777"})), "0x1001 0\n");
}

TEST_F(Recording, AnAnswerOfUnknownSizeIsAGapAndIsNotInvented) {
  record_beneath("moody_tool");
  ASSERT_EQ(record(hsa_scenario({"ask", "0x7777"})).out, "0 101\n");
  const Outcome replayed = replay(hsa_scenario({"ask", "0x7777"}));
  EXPECT_EQ(replayed.status, 120);
  EXPECT_THAT(replayed.err, HasSubstr("the log has a gap"));
}

TEST_F(Recording, AttachesOutsideAToolThatIsFoundByPriority) {
  if (HSA_API_TABLE_MAJOR_VERSION < 2) GTEST_SKIP() << "ROCm 5.2 has no tool priorities";
  const Words preloading{"sh", "-c", R"(LD_PRELOAD="$LD_PRELOAD:$0" exec "$@")",
                         test_tool("moody_tool")};
  ASSERT_EQ(record(preloading + hsa_scenario({"alternate"})).out, kMoodyAnswers);
  EXPECT_EQ(calls_with("hsa_signal_create"), 4);
  EXPECT_EQ(replay(hsa_scenario({"alternate"})).out, kMoodyAnswers);
}

// Neither real runtime here is built with rocprofiler-register, so the simulator plays that part.
TEST_F(Recording, AttachesOnceAfterRocprofilerRegister) {
  machine = {hsarr(), "run", "--", "env",
             "ROCPROFILER_REGISTER_LIBRARY=" + test_tool("registered_profiler")};
  const Outcome recorded = record(hsa_scenario({"alternate"}));
  EXPECT_EQ(recorded.status, 0);
  EXPECT_EQ(recorded.err, "registered for hsa\n");
  EXPECT_THAT(dumped("hsa_signal_create"), AllOf(SizeIs(4), Each(EndsWith("ERROR_FATAL"))));

  EXPECT_THAT(record(Words{"env", "HSA_TOOLS_ROCPROFILER_V1_TOOLS=0"} + hsa_scenario({"throw"})),
              AllOf(testing::Field(&Outcome::status, 125),
                    testing::Field(&Outcome::err, HasSubstr("never attached"))));
}

TEST_F(Recording, WorksFromItsVariablesAloneAndOverwritesNoLog) {
  const std::string libraries = build_path("lib/hsarr/");
  const Words by_hand = machine + Words{"env", "HSARR_OUTPUT=" + log,
                                        "HSA_TOOLS_LIB=\"" + libraries + "libhsarr-recorder.so\""};
  const Outcome recorded = run(by_hand + hsa_scenario({"tour"}));
  const std::string first = read_file(log);
  EXPECT_EQ(replay(hsa_scenario({"tour"})).out, recorded.out);
  ASSERT_EQ(run(by_hand + hsa_scenario({"throw"})).status, 0);
  EXPECT_EQ(read_file(log), first);
  log += ".1";
  EXPECT_THAT(dumped("threw"), SizeIs(2));
}

TEST_F(Recording, BeginsAtALaterStartIfTheLogCouldNotBeMadeAtTheFirst) {
  log = folder / "late/log";
  const Words by_hand{"env", "HSARR_OUTPUT=" + log,
                      "HSA_TOOLS_LIB=\"" + build_path("lib/hsarr/libhsarr-recorder.so") + "\""};
  const Outcome recorded = run(machine + by_hand + hsa_scenario({"makes-folder", folder / "late"}));
  EXPECT_EQ(recorded.status, 0) << recorded;
  EXPECT_THAT(recorded.err, HasSubstr("cannot write the log"));
  EXPECT_THAT(dumped("hsa_signal_destroy"), SizeIs(1));
}

class ForeignTable : public RecordingTest {
 protected:
  Words host(const char* mode) const {
    return {build_path("fixtures/programs/hsa/table_host"),
            build_path("lib/hsarr/libhsarr-recorder.so"), mode};
  }
};

TEST_F(ForeignTable, AShorterOneIsWrappedOnceAsFarAsItGoes) {
  EXPECT_EQ(record(host("shorter")).out, "loaded 1, wrapped 3 of 3, hsa_init 1\n");
  EXPECT_THAT(dumped("", {"--json"}), ElementsAre(HasSubstr("HSA_STATUS_INFO_BREAK")));
}

TEST_F(ForeignTable, ALongerOneKeepsItsUnknownSlots) {
  const Outcome recorded = record(host("longer"));
  EXPECT_EQ(recorded.out, "loaded 1, wrapped 125 of 130, hsa_init 1\n");
  EXPECT_THAT(recorded.err, HasSubstr("warning: the runtime has 5 functions that this build"));
  EXPECT_THAT(dumped("gap"), testing::Contains(HasSubstr("has 5 functions")));
}

TEST_F(ForeignTable, OneThatCannotBeProvedIsRefusedUntouched) {
  const Outcome recorded = record(host("foreign"));
  EXPECT_EQ(recorded.out, "loaded 0, wrapped 0 of 130, hsa_init 1\n");
  EXPECT_THAT(recorded, is_refusal(125, "core table has major version 99", "a newer hsarr"));
}

}  // namespace
}  // namespace hsarr::test
