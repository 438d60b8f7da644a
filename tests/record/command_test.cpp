// The hsarr command as a launcher, and what it says to bad input.
#include <filesystem>

#include "tests/support/recording.h"

namespace hsarr::test {
namespace {

namespace fs = std::filesystem;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class Command : public RecordingTest {
 protected:
  Words files() const {
    Words names;
    for (const auto& entry : fs::directory_iterator(folder.path())) {
      names.push_back(entry.path().filename());
    }
    return names;
  }

  const std::string stored_log = source_path("fixtures/logs/format1-rocminfo-rocr5.2.3.hsarr");
};

TEST_F(Command, ExplainsItself) {
  EXPECT_THAT(run({hsarr(), "--version"}).out, StartsWith("hsarr 0."));
  EXPECT_THAT(run({hsarr(), "--help"}).out, HasSubstr("replay"));
  EXPECT_THAT(run({hsarr(), "record", "--help"}).out, HasSubstr("-o LOG -- PROGRAM"));
  EXPECT_THAT(run({hsarr()}), is_refusal(2, "--help"));
  EXPECT_THAT(run({hsarr(), "recrod"}), is_refusal(2, "no command 'recrod'"));
  EXPECT_THAT(run({hsarr(), "dump"}), is_refusal(2, "LOG is required"));
  EXPECT_THAT(run({hsarr(), "record", "-o", log, "rocminfo"}), is_refusal(125, "after `--`"));
  EXPECT_THAT(run({hsarr(), "run", "--seed", "-1", "--", "true"}), is_refusal(125, "--seed"));
}

TEST_F(Command, PassesOnArgumentsInputAndStatus) {
  const Words echo{"sh", "-c", R"(cat; printf '<%s>' "$@"; exit 7)", "sh", "[a,b]", "", "--", "-o"};
  for (const Words& launcher : {Words{"run"}, Words{"replay", stored_log}}) {
    const Outcome outcome = run(Words{hsarr()} + launcher + Words{"--"} + echo, "typed");
    EXPECT_EQ(outcome.status, 7);
    EXPECT_EQ(outcome.out, "typed<[a,b]><><--><-o>");
    EXPECT_EQ(outcome.err, "");
  }
  EXPECT_EQ(record({"sh", "-c", "rocminfo; exit 7"}).status, 7);
  EXPECT_EQ(run({hsarr(), "run", "--", "sh", "-c", "kill -SEGV $$"}).status, 139);
}

TEST_F(Command, PassesOnSignals) {
  const char* script = "trap 'exit 9' TERM; (kill -TERM $PPID); while :; do sleep 0.01; done";
  EXPECT_EQ(run({hsarr(), "run", "--", "sh", "-c", script}).status, 9);
}

TEST_F(Command, KeepsTheUsersPreloadsAndTools) {
  const Outcome outcome =
      run({"env", "LD_PRELOAD=libm.so.6", "HSA_TOOLS_LIB=mine.so", hsarr(), "run", "--tool",
           test_tool("counting_tool"), "--", "printenv", "LD_PRELOAD", "HSA_TOOLS_LIB"});
  EXPECT_THAT(lines_of(outcome.out),
              ElementsAre(StartsWith("libm.so.6:"), testing::EndsWith("counting_tool.so mine.so")));
}

TEST_F(Command, RefusesAProgramThatCannotRun) {
  write_file(folder / "text", "");
  EXPECT_THAT(record({"no-such-program"}), is_refusal(127, "'no-such-program'", "Check its path"));
  EXPECT_THAT(record({folder / "text"}), is_refusal(126, "chmod"));
  EXPECT_THAT(run({hsarr(), "replay", stored_log, "--", "\x1b[31m"}),
              is_refusal(127, "'\\x1b[31m'"));
  EXPECT_THAT(run({hsarr(), "run", "--tool", "absent.so", "--", "true"}),
              is_refusal(125, "absent.so"));
  EXPECT_THAT(run({hsarr(), "run", "--machine", "mi9", "--", "true"}), is_refusal(125, "mi210"));
}

TEST_F(Command, RefusesAnOutputThatCannotBeWrittenBeforeTheProgramStarts) {
  for (const std::string& output :
       {folder / "absent/log", folder.path(), std::string("/dev/null")}) {
    log = output;
    const Outcome outcome = record({"echo", "started"});
    EXPECT_THAT(outcome, is_refusal(125, "cannot write the log '" + output, "-o"));
    EXPECT_EQ(outcome.out, "");
  }
}

TEST_F(Command, ARunThatRecordsNothingFailsAndKeepsTheEarlierLog) {
  write_file(log, "earlier");
  EXPECT_THAT(record({"true"}), is_refusal(125, "never attached", "never opened"));
  machine = machine + Words{"env", "KFD_STANDIN_REFUSE=1"};
  const Outcome no_driver = record(hsa_scenario({"tour"}));
  EXPECT_EQ(no_driver.status, 125);
  EXPECT_THAT(no_driver.err, HasSubstr("found no driver"));
  EXPECT_EQ(read_file(log), "earlier");
  EXPECT_THAT(files(), ElementsAre("test.hsarr"));
}

TEST_F(Command, RefusesWhatIsNotALogItCanRead) {
  const auto expect_refusal = [&](const char* cause) {
    EXPECT_THAT(run({hsarr(), "dump", log}), is_refusal(2, log, cause));
    const Outcome replayed = replay({"echo", "started"});
    EXPECT_THAT(replayed, is_refusal(125, log, cause));
    EXPECT_EQ(replayed.out, "");
  };
  expect_refusal("No such file");
  write_file(log, "");
  expect_refusal("it is empty");
  write_file(log, "ROCk module is loaded\n");
  expect_refusal("not an hsarr log");
  run({"sh", "-c", R"(zstd -qf /bin/sh -o "$0")", log});
  expect_refusal("not an hsarr log");
  const Outcome future = run({"capnp", "encode", source_path("core/log/hsarr.capnp"), "Chunk"},
                             R"((header = (signature = "hsarr log", formatVersion = 9,
                                           oldestReader = 8, writer = "hsarr 3.0")))");
  write_file(log, future.out);
  expect_refusal("too new: hsarr 3.0 wrote it in format 9");
}

TEST_F(Command, StoresNoVariablesButRocmsOwn) {
  ASSERT_EQ(record({"env", "API_TOKEN=hunter2", "HSA_ENABLE_SDMA=0", "rocminfo", "s3cret"}).status,
            0);
  const std::string raw = run({"zstd", "-dc", log}).out;
  EXPECT_TRUE(raw.find("HSA_ENABLE_SDMA=0") != raw.npos);
  for (const std::string& secret : Words{"hunter2", "s3cret", folder.path(), build_path("")}) {
    EXPECT_TRUE(raw.find(secret) == raw.npos) << secret;
  }
}

TEST_F(Command, CapnpDecodesALog) {
  ASSERT_EQ(record({"rocminfo"}).status, 0);
  const Outcome decoded = run({"sh", "-c", R"(zstd -dcf "$0" | capnp decode --short "$1" Chunk)",
                               log, source_path("core/log/hsarr.capnp")});
  EXPECT_EQ(decoded.status, 0) << decoded.err;
  const Words chunks = lines_of(decoded.out);
  ASSERT_GE(chunks.size(), 3U);
  EXPECT_THAT(chunks[0].substr(0, 60), StartsWith(R"((header = (signature = "hsarr log")"));
  EXPECT_THAT(chunks[1], HasSubstr("entered = true, returned = true"));
  EXPECT_EQ(chunks.back(), "(end = void)");
}

// Each build reads the other ROCm's log here, and every later release must too.
TEST_F(Command, StoredLogsOfBothRocmVersionsDumpAndReplay) {
  for (const auto& [version, calls] : {std::pair{"5.2.3", 177U}, std::pair{"6.3.3", 198U}}) {
    log = source_path("fixtures/logs/format1-rocminfo-rocr") + version + ".hsarr";
    EXPECT_EQ(dumped("", {"--json"}).size(), calls);
    EXPECT_THAT(
        dumped(),
        Contains(HasSubstr("(agent=gpu1, attribute=HSA_AGENT_INFO_NAME, value=\"gfx90a\")")));
    EXPECT_EQ(replay({build_path("tests/verdicts/open_runtime"), "libhsa-runtime64.so.1"}).out,
              "3 agents\n");
    // A newer rocminfo is another program, which asks what these runtimes refused.
    if (run({"sh", "-c", "dpkg-query -W rocminfo"}).out.find("\t5.2.") == std::string::npos)
      continue;
    const Outcome replayed = replay({"rocminfo"});
    EXPECT_EQ(replayed.status, 0) << replayed;
    EXPECT_THAT(replayed.out, HasSubstr("GPU-0000000000005102"));
    EXPECT_EQ(run({hsarr(), "run", "--machine", log, "--", "rocminfo"}).out, replayed.out);
  }
}

TEST_F(Command, AnInstalledCopyWorksAfterAMoveToAnAwkwardPath) {
  ASSERT_EQ(run({CMAKE_PROGRAM, "--install", fs::canonical(build_path("bin")).parent_path(),
                 "--prefix", folder / "first"})
                .status,
            0);
  const std::string moved = folder / "it's \"moved\": here\\";
  fs::rename(folder / "first", moved);
  const std::string command = moved + "/bin/hsarr";
  const std::string tool = moved + "/my tool.so";
  fs::copy_file(test_tool("counting_tool"), tool);
  log = moved + "/a log";

  const Outcome recorded = run(machine + Words{command, "record", "-o", log, "--", "rocminfo"});
  EXPECT_EQ(recorded.status, 0) << recorded;
  const Outcome replayed =
      run({command, "replay", log, "--tool", tool, "--", "env", "LD_DEBUG=libs", "rocminfo"});
  EXPECT_EQ(replayed.out, recorded.out);
  EXPECT_TRUE(replayed.err.find("\ncounted ") != std::string::npos);
  EXPECT_THAT(lines_of(replayed.err), Not(Contains(HasSubstr("calling init: " + build_path("")))));
}

}  // namespace
}  // namespace hsarr::test
