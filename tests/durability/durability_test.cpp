// Whatever happens to a recorded program, its launcher or their disk, no finished call is lost.
#include <filesystem>
#include <numeric>

#include "core/log/family.h"
#include "core/log/reader.h"
#include "tests/support/recording.h"

namespace hsarr::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Values = std::vector<int64_t>;

Words mortal(const Words& arguments) {
  return Words{build_path("tests/durability/mortal")} + arguments;
}

// What a log's stores that returned have stored.
Values stores_in(const std::string& path) {
  log::Reader reader(path);
  Values values;
  while (const log::Record* record = reader.next()) {
    if (record->entry->function == api::Function::hsa_signal_store_relaxed && record->returned()) {
      values.push_back(static_cast<int64_t>(record->args[1]));
    }
  }
  EXPECT_FALSE(reader.is_damaged());
  return values;
}

bool counts_from(int64_t first, const Values& values) {
  Values expected(values.size());
  std::iota(expected.begin(), expected.end(), first);
  return values == expected;
}

class Durability : public RecordingTest {
 protected:
  // A launcher that is killed leaves its scratch folder behind.
  Durability() { machine = Words{"env", "TMPDIR=" + folder.path()} + machine; }

  void befall(const Words& settings) {
    machine = Words{"env", "LD_PRELOAD=" + build_path("tests/durability/libmishaps.so"),
                    "TMPDIR=" + folder.path()} +
              settings + with_standin();
  }

  void limit_file_size(size_t kibibytes) {
    machine = Words{"prlimit", "--fsize=" + std::to_string(kibibytes << 10)} + with_standin();
  }

  void expect_every_finished_call(const std::string& how, int status) {
    for (const char* microseconds : {"1", "300", "1700", "9000"}) {
      SCOPED_TRACE(microseconds);
      ASSERT_EQ(record(mortal({"die", how, microseconds, folder / "counts"})).status, status);
      const auto finished = api::load<std::array<int64_t, 2>>(read_file(folder / "counts"));
      std::array<Values, 2> logged;
      for (const int64_t value : stores_in(log)) logged.at(value < 0).push_back(std::abs(value));
      for (const size_t thread : {0, 1}) {
        EXPECT_TRUE(counts_from(1, logged.at(thread)));
        EXPECT_THAT(std::ssize(logged.at(thread)) - finished.at(thread), testing::AnyOf(0, 1));
      }
      EXPECT_THAT(
          run({"sh", "-c", R"("$0" dump "$1" | grep -m1 iterate_agents)", hsarr(), log}).out,
          HasSubstr("data=0x4242) did not return"));
    }
    const Outcome replayed = replay(mortal({"count", "1", "5"}));
    EXPECT_EQ(replayed.out, "done\n");
    if (how == "_exit") {
      EXPECT_EQ(replayed.err, "");
    } else {
      EXPECT_THAT(replayed, is_refusal(0, "the log ended early"));
    }
  }

  void expect_to_stop_once(const char* cause) {
    const Outcome recorded = record(mortal({"count", "1", "100000"}));
    EXPECT_THAT(recorded, is_refusal(125, "the recording has stopped", cause));
    EXPECT_EQ(recorded.out, "done\n");
    const Values values = stores_in(log);
    EXPECT_GT(values.size(), 1000U);
    EXPECT_TRUE(counts_from(1, values));
    EXPECT_THAT(run({hsarr(), "dump", log}), is_refusal(0, "stopped early", cause));
  }
};

TEST_F(Durability, SigkillAtAnyMoment) { expect_every_finished_call("kill", 137); }
TEST_F(Durability, ASegmentationFaultAtAnyMoment) { expect_every_finished_call("segfault", 139); }
TEST_F(Durability, AbortAtAnyMoment) { expect_every_finished_call("abort", 134); }
TEST_F(Durability, ExitWithoutHandlersAtAnyMoment) { expect_every_finished_call("_exit", 3); }

TEST_F(Durability, TheLauncherIsKilledToo) {
  // The pipe stays open until the program is gone as well.
  machine = Words{"bash", "-o", "pipefail", "-c", R"("$@" | cat)", "bash"} + machine;
  expect_every_finished_call("launcher", 137);
}

TEST_F(Durability, TheLauncherIsKilledWhileItCompresses) {
  befall({"MISHAP_KILL_AT_WRITE=1"});
  EXPECT_EQ(record(mortal({"count", "1", "50000"})).status, 137);
  const Values values = stores_in(log);
  EXPECT_EQ(values.size(), 50'000U);
  EXPECT_TRUE(counts_from(1, values));
  const Outcome replayed = replay(mortal({"count", "1", "50000"}));
  EXPECT_EQ(replayed.status, 0);
  EXPECT_EQ(replayed.err, "");
}

TEST_F(Durability, TheCallThatCrashesIsNamedAndAReplayThatCrashesTooSaysWhereTheLogEnded) {
  EXPECT_EQ(record(mortal({"crash-in-call"})).status, 139);
  EXPECT_THAT(dumped().back(),
              HasSubstr("hsa_signal_store_relaxed(signal=0x1000, value=4242) did not return"));
  EXPECT_THAT(replay(mortal({"die", "abort", "1", folder / "counts"})),
              is_refusal(134, "the log ended early, after call 2:"));
}

TEST_F(Durability, ForkedChildrenNeitherChangeNorRepeatTheirParentsRecords) {
  const Outcome recorded = record(mortal({"fork"}));
  EXPECT_EQ(recorded.status, 0);
  EXPECT_EQ(recorded.out, "0\n0\n139\n4\n0\ndone\n");
  EXPECT_EQ(recorded.err, "");
  EXPECT_THAT(stores_in(log), ElementsAre(1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 4));
  EXPECT_THAT(dumped("hsa_system_get_info"), IsEmpty());

  ASSERT_EQ(log::read_family(log).size(), 2U);
  log += ".1";
  EXPECT_EQ(dumped("hsa_system_get_info").size(), 5000U);
  EXPECT_THAT(stores_in(log), IsEmpty());
}

TEST_F(Durability, CallsFromEveryKindOfDestructorAreRecorded) {
  EXPECT_EQ(record(mortal({"ends"})).status, 0);
  EXPECT_THAT(stores_in(log), ElementsAre(0, 1, 2, 2, 3, 4));
  EXPECT_EQ(replay(mortal({"ends"})).err, "");
}

TEST_F(Durability, AFullDiskOrAQuotaStopsOnlyTheRecording) {
  for (const int error : {ENOSPC, EDQUOT}) {
    befall({"MISHAP_ROOM=500000", "MISHAP_ERRNO=" + std::to_string(error)});
    expect_to_stop_once(std::strerror(error));
  }
}

TEST_F(Durability, AQuotaThatOnlyCloseReportsStopsTheRecordingToo) {
  befall({"MISHAP_ROOM=500000", "MISHAP_AT_CLOSE=1", "MISHAP_ERRNO=" + std::to_string(EDQUOT)});
  expect_to_stop_once(std::strerror(EDQUOT));
}

TEST_F(Durability, AFileSizeLimitStopsOnlyTheRecording) {
  limit_file_size(512);
  expect_to_stop_once("File too large");
}

TEST_F(Durability, NoRoomEvenForAHeaderLeavesTheProgramAndTheEarlierLogAlone) {
  write_file(log, "earlier");
  limit_file_size(8);
  const Outcome recorded = record(mortal({"count", "1", "10"}));
  EXPECT_THAT(recorded, is_refusal(125, "File too large"));
  EXPECT_EQ(recorded.out, "done\n");
  EXPECT_EQ(read_file(log), "earlier");
}

TEST_F(Durability, OurMessageToAStandardErrorThatIsFullSendsNoSignal) {
  limit_file_size(512);
  write_file(folder / "full", std::string(512 << 10, '.'));
  const Outcome recorded =
      run(Words{"sh", "-c", R"("$@" 2>>"$0")", folder / "full"} + machine +
          Words{hsarr(), "record", "-o", log, "--"} + mortal({"count", "1", "100000"}));
  EXPECT_EQ(recorded.status, 125);
  EXPECT_EQ(recorded.out, "done\n");
}

TEST_F(Durability, ALogThatThereIsNoRoomToCompressStaysRaw) {
  befall({"MISHAP_ROOM=100000000", "MISHAP_ERRNO=" + std::to_string(ENOSPC)});
  EXPECT_THAT(record(mortal({"count", "1", "3"})), is_refusal(125, "cannot compress", "raw form"));
  EXPECT_THAT(stores_in(log), ElementsAre(1, 2, 3));
}

TEST_F(Durability, AProgramThatClosesEveryDescriptorKeepsItsFilesToItself) {
  EXPECT_EQ(record(mortal({"close", folder / "own"})).status, 0);
  EXPECT_EQ(stores_in(log).size(), 100'100U);
  // Not even a message goes to what is now descriptor 2.
  limit_file_size(512);
  EXPECT_THAT(record(mortal({"close", folder / "own"})), is_refusal(125, "File too large"));
  EXPECT_EQ(read_file(folder / "own"), "");
}

TEST_F(Durability, FoldedPollsAreEachPlayedAndCounted) {
  EXPECT_EQ(record(mortal({"poll", "1000"})).status, 137);
  EXPECT_LT(dumped().size(), 100U);
  const Outcome played = run({hsarr(), "play", log, "--tool", test_tool("counting_tool")});
  EXPECT_THAT(played.err, HasSubstr("counted 1001 calls"));
  EXPECT_THAT(replay(mortal({"poll", "1"})), is_refusal(137, "ended early, after call 1001:"));
}

TEST_F(Durability, TwoRecordingsToOneNameNeverMix) {
  // Each has two processes, and neither goes on to its second until the other has got that far.
  const char* script = R"(
    record() { "$1" record -o "$2" -- sh -c '"$0" count $1 20000; touch "$2.$1"
      until [ -e "$2.100000" ] && [ -e "$2.200000" ]; do sleep 0.01; done
      "$0" count $1 20000' "$3" "$4" "$2"; }
    record "$@" 100000 & record "$@" 200000 && wait $!)";
  const Outcome both = run(machine + Words{"sh", "-c", script, "sh", hsarr(), log} + mortal({}));
  ASSERT_EQ(both.status, 0) << both;
  const int64_t first = stores_in(log).at(0);
  for (const log::FamilyMember& member : log::read_family(log)) {
    const Values values = stores_in(member.path);
    EXPECT_EQ(values.size(), 20'000U);
    EXPECT_TRUE(counts_from(first, values));
  }

  ASSERT_EQ(record(mortal({"count", "7", "1"})).status, 0);
  EXPECT_TRUE(std::filesystem::exists(log + ".1"));
  EXPECT_EQ(log::read_family(log).size(), 1U);
}

}  // namespace
}  // namespace hsarr::test
