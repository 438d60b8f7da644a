// Logs of each format, written on ROCr 5.2.3 over the stand-in, must replay in every later build.
// Beside each log is what its program printed then. Neither is ever made again.
#include <gtest/gtest.h>

#include "tests/support/recording.h"

namespace hsarr::test {
namespace {

using testing::HasSubstr;

class StoredLogs : public RecordingTest {
 protected:
  static std::string stored(const std::string& name, int format = 1) {
    return source_path("fixtures/logs/format" + std::to_string(format) + "-frozen-" + name);
  }

  Outcome replay_stored(const std::string& name, const Words& arguments, const Words& options,
                        int format = 1) {
    log = stored(name + ".hsarr", format);
    const Words program{build_path("tests/stored/frozen_program"),
                        source_path("fixtures/logs/frozen-kernels.co")};
    return replay(program + arguments, options);
  }

  static void expect_output(const Outcome& replayed, const std::string& name) {
    EXPECT_EQ(replayed.status, 0) << replayed;
    EXPECT_EQ(replayed.err, "");
    EXPECT_EQ(replayed.out, read_file(stored(name + ".txt")));
  }
};

TEST_F(StoredLogs, RestoreWhatTheDeviceWroteForEachThread) {
  expect_output(replay_stored("work", {"work"}, {}), "work");
}

TEST_F(StoredLogs, ReplayAtTheRecordedPace) {
  expect_output(replay_stored("work", {"work"}, {"--paced"}), "work");
}

TEST_F(StoredLogs, AnExactOneReplaysInBothModes) {
  expect_output(replay_stored("work-exact", {"work"}, {"--exact"}), "work");
  expect_output(replay_stored("work-exact", {"work"}, {}), "work");
}

TEST_F(StoredLogs, OneOfFormat2ReplaysInBothModes) {
  expect_output(replay_stored("work-exact", {"work"}, {"--exact"}, 2), "work");
  expect_output(replay_stored("work-exact", {"work"}, {}, 2), "work");
}

TEST_F(StoredLogs, OneOfFormat3Replays) {
  expect_output(replay_stored("work", {"work"}, {}, 3), "work");
}

TEST_F(StoredLogs, RepeatTurnsPollsHandlersAndClocks) {
  expect_output(replay_stored("race-exact", {"race"}, {"--exact"}), "race-exact");
}

TEST_F(StoredLogs, StillCatchAChangedArgument) {
  for (const Outcome& replayed : {replay_stored("work", {"work", "8"}, {}),
                                  replay_stored("race-exact", {"race", "8"}, {"--exact"})}) {
    EXPECT_EQ(replayed.status, 120) << replayed;
    EXPECT_THAT(replayed.err, HasSubstr("write_ramp"));
  }
}

TEST_F(StoredLogs, PlayWithoutTheirProgram) {
  for (const char* name : {"work.hsarr", "race-exact.hsarr"}) {
    const Outcome played = run({hsarr(), "play", stored(name)});
    EXPECT_EQ(played.status, 0) << played;
    EXPECT_EQ(played.err, "");
  }
}

TEST_F(StoredLogs, HaveTheSameWorkInBothModes) {
  const Outcome compared = run({hsarr(), "diff", stored("work.hsarr"), stored("work-exact.hsarr")});
  EXPECT_EQ(compared.status, 0) << compared;
}

}  // namespace
}  // namespace hsarr::test
