// Recording over the stand-in, and replaying, through the hsarr command.
#pragma once

#include <gmock/gmock.h>

#include "tests/support/standin.h"

namespace hsarr::test {

inline Words hsa_scenario(const Words& arguments) {
  return Words{build_path("fixtures/programs/hsa/hsa_scenarios")} + arguments;
}

inline std::string test_tool(const std::string& name) {
  return build_path("fixtures/programs/tools/lib" + name + ".so");
}

class RecordingTest : public testing::Test {
 protected:
  Outcome record(const Words& program, const Words& options = {}) const {
    return run(machine + Words{hsarr(), "record", "-o", log} + options + Words{"--"} + program);
  }

  Outcome replay(const Words& program, const Words& options = {}) const {
    return run(Words{hsarr(), "replay", log} + options + Words{"--"} + program);
  }

  // The lines of `hsarr dump` that contain `text`.
  Words dumped(const std::string& text = "", const Words& options = {}) const {
    const Outcome dump = run(Words{hsarr(), "dump", log} + options);
    EXPECT_EQ(dump.status, 0) << dump;
    Words lines = lines_of(dump.out);
    std::erase_if(lines, [&](const std::string& line) { return line.find(text) == line.npos; });
    return lines;
  }

  // How many calls have `text` in their JSON. A line may stand for a run of polls.
  size_t calls_with(const std::string& text = "") const {
    constexpr std::string_view kCount = R"("repeat":)";
    size_t calls = 0;
    for (const std::string& line : dumped(text, {"--json"}))
      calls += std::stoul(line.substr(line.find(kCount) + kCount.size()));
    return calls;
  }

  // Records a program and replays it, and expects silent success and the same output from both.
  std::string expect_faithful_replay(const Words& program, const Words& record_options = {}) const {
    const Outcome recorded = record(program, record_options);
    EXPECT_EQ(recorded.status, 0) << recorded;
    const Outcome replayed = replay(program);
    EXPECT_EQ(replayed.status, 0) << replayed;
    EXPECT_EQ(replayed.err, "");
    EXPECT_EQ(replayed.out, recorded.out);
    return recorded.out;
  }

  TemporaryFolder folder;
  std::string log = folder / "test.hsarr";
  Words machine = with_standin();  // what `record` runs under
};

// One line on standard error, which contains each of the given texts, and this status.
template <class... Texts>
testing::Matcher<Outcome> is_refusal(int status, const Texts&... texts) {
  using testing::AllOf;
  using testing::Field;
  return AllOf(
      Field("status", &Outcome::status, status),
      Field("err", &Outcome::err,
            AllOf(testing::MatchesRegex("hsarr: [^\n]*\n"), testing::HasSubstr(texts)...)));
}

}  // namespace hsarr::test
