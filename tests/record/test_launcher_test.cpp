// `hsarr test`, in front of a suite's commands.
#include <csignal>
#include <filesystem>
#include <future>
#include <set>

#include "tests/support/recording.h"

namespace hsarr::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::MatchesRegex;
using testing::SizeIs;

class TestLauncher : public RecordingTest {
 protected:
  Words launcher() const { return {hsarr(), "test", "--logs", logs, "--"}; }
  Outcome replayed(const Words& program) const { return run(launcher() + program); }
  Outcome recorded(const std::string& which, const Words& program) const {
    return run(machine + Words{"env", "HSARR_RECORD=" + which} + launcher() + program);
  }

  Words kept() const {
    Words names;
    for (const auto& entry : fs::directory_iterator(logs)) names.push_back(entry.path().filename());
    std::ranges::sort(names);
    return names;
  }

  // By the message about a log that is missing.
  std::string name_of(const std::string& working_folder, const Words& program) const {
    fs::create_directories(working_folder);
    const std::string message = run(Words{"env", "-C", working_folder} + launcher() + program).err;
    const size_t start = message.find(logs) + logs.size() + 1;
    return message.substr(start, message.find(".hsarr'") - start);
  }

  // A script whose work is that of `hsa_scenarios ramp CHANGE`, once for each change.
  Words script(const Words& changes) const {
    std::string text;
    for (const std::string& change : changes) text += "\"$1\" ramp " + change + " || exit\n";
    write_file(folder / "script", text);
    return {"sh", folder / "script", hsa_scenario({})[0]};
  }

  const std::string logs = folder / "kept/logs";
};

TEST_F(TestLauncher, RecordsWhatIsMissingAndThenReplaysIt) {
  EXPECT_THAT(replayed(script({"nothing"})), is_refusal(125, "no log", "HSARR_RECORD=missing"));
  const Outcome first = recorded("missing", script({"nothing", "nothing"}));
  EXPECT_EQ(first.out, "7 262\n7 262\n") << first;
  EXPECT_THAT(kept(), ElementsAre(MatchesRegex("sh-script-hsa_scenarios-[0-9a-f]{12}.hsarr"),
                                  EndsWith(".hsarr.1")));
  const Outcome again = replayed(script({"nothing", "nothing"}));
  EXPECT_EQ(again.status, 0) << again;
  EXPECT_EQ(again.out + again.err, first.out);

  const Outcome changed = recorded(" Missing\r", script({"scalar"}));
  EXPECT_EQ(changed.status, 120);
  EXPECT_THAT(changed.err, HasSubstr("HSARR_RECORD=all"));
  EXPECT_EQ(recorded("all", script({"scalar"})).status, 0);
  EXPECT_THAT(kept(), SizeIs(1));
  EXPECT_EQ(replayed(script({"scalar"})).out, "8 263\n");
}

TEST_F(TestLauncher, TestsWithOneCommandMayRecordSideBySide) {
  const Words program = script({"nothing", "nothing"});
  std::vector<std::future<Outcome>> runs(4);
  for (auto& one : runs) one = std::async([&] { return recorded("missing", program); });
  for (auto& one : runs) EXPECT_EQ(one.get().out, "7 262\n7 262\n");
  EXPECT_THAT(kept(), SizeIs(2));
  EXPECT_EQ(replayed(program).status, 0);
}

TEST_F(TestLauncher, ATestThatUsesNoGpuPassesUntilItUsesOne) {
  EXPECT_EQ(recorded("missing", script({})).status, 0);
  EXPECT_THAT(kept(), ElementsAre(EndsWith(".hsarr.no-hsa")));
  EXPECT_EQ(replayed(script({})).status, 0);
  const Outcome changed = replayed(script({"nothing"}));
  EXPECT_EQ(changed.status, 125);
  EXPECT_THAT(changed.err, HasSubstr("did not open the runtime when it was recorded"));
  EXPECT_EQ(recorded("all", script({"nothing"})).status, 0);
  EXPECT_THAT(kept(), ElementsAre(EndsWith(".hsarr")));
  EXPECT_EQ(replayed({"echo", "--gtest_list_tests"}).out, "--gtest_list_tests\n");
}

TEST_F(TestLauncher, AnInterruptedRecordingKeepsTheEarlierLog) {
  ASSERT_EQ(recorded("all", script({"nothing"})).status, 0);
  EXPECT_EQ(recorded("all", script({"scalar; kill $$"})).status, 128 + SIGTERM);
  EXPECT_THAT(kept(), SizeIs(1));
  EXPECT_EQ(replayed(script({"nothing"})).out, "7 262\n");
}

TEST_F(TestLauncher, NamesALogAlikeInEveryCheckout) {
  const auto names_in = [&](const std::string& source, const std::string& build) {
    fs::create_directories(build);
    write_file(build + "/CMakeCache.txt", "CMAKE_HOME_DIRECTORY:INTERNAL=" + source + "\n");
    return Words{name_of(build, {build + "/a/test"}),
                 name_of(build, {build + "/b/test"}),
                 name_of(build + "/a", {build + "/a/test"}),
                 name_of(build, {"./app", "--in=" + source + "/a/data", "--out=xml:" + build}),
                 name_of(build, {"./app", "--in=" + source + "/b/data", "--out=xml:" + build}),
                 name_of(build, {"./app", "--gtest_filter=Sizes/Sum.Works/0"}),
                 name_of(build, {"./app", "--gtest_filter=Types/Sum.Works/0"}),
                 name_of(build, {"./app", "a b"}),
                 name_of(build, {"./app", "a", "b"}),
                 name_of(source, {source + "/venv/bin/pytest", source + "/tests"}),
                 name_of(source, {build + "/app", std::string(300, 'x')})};
  };
  const Words names = names_in(folder / "one", folder / "one/build");
  EXPECT_EQ(names, names_in(folder / "My Projects/two", folder / "out/two debug"));
  EXPECT_THAT(std::set(names.begin(), names.end()), SizeIs(names.size()));
  // Users keep logs under these names, so they must never change.
  EXPECT_EQ(names[5], "app-gtest_filter-Sizes-Sum-Works-0-d3ec9b8cb1d1");
  EXPECT_EQ(name_of(folder.path(), {"/usr/bin/python3"}), name_of("/", {"/opt/bin/python3"}));
}

TEST_F(TestLauncher, RefusesWhatItCannotFollow) {
  EXPECT_THAT(recorded("yes", {"true"}), is_refusal(125, "'yes'", "missing, all or none"));
  EXPECT_THAT(run(Words{"env", "HSARR_LOG_NAME=../up"} + launcher() + Words{"true"}),
              is_refusal(125, "no slash"));
  EXPECT_THAT(run(Words{"env", "HSARR_LOG_NAME=mine"} + launcher() + Words{"true"}),
              is_refusal(125, "/mine.hsarr'"));
  EXPECT_THAT(run({hsarr(), "test", "--logs", hsarr(), "--", "true"}),
              is_refusal(125, "no folder"));
}

}  // namespace
}  // namespace hsarr::test
