// Recording one version of `launch`, and replaying another.
#pragma once

#include "tests/support/recording.h"

namespace hsarr::test {

inline std::string code_path(const std::string& variant) {
  return build_path("tests/verdicts/" + variant + ".co");
}

inline Words launch(const Words& steps, const std::string& variant = "original") {
  return Words{build_path("tests/verdicts/launch"), "load=" + code_path(variant)} + steps;
}

MATCHER(is_silent_success, "") { return arg.status == 0 && arg.err.empty(); }

template <class... Texts>
testing::Matcher<Outcome> ends_with(int status, const Texts&... texts) {
  return testing::AllOf(testing::Field("status", &Outcome::status, status),
                        testing::Field("err", &Outcome::err, testing::HasSubstr(texts))...);
}

class VerdictTest : public RecordingTest {
 protected:
  // For those that are given pointers which a GPU cannot follow.
  void skip_kernels() { machine.insert(machine.begin() + 1, "--skip-kernels"); }

  std::string record_well(const Words& program) const {
    const Outcome recorded = record(program);
    EXPECT_EQ(recorded.status, 0) << recorded;
    EXPECT_THAT(recorded.err, testing::Not(testing::HasSubstr("hsarr:")));
    return recorded.out;
  }

  Outcome strict(const Words& program, const Words& options = {}) const {
    return replay(program, Words{"--strict"} + options);
  }

  // Of the log, and a new recording of `program`.
  Outcome diff_with(const Words& program, const Words& options = {}) const {
    const std::string other = folder / "other.hsarr";
    EXPECT_EQ(run(machine + Words{hsarr(), "record", "-o", other, "--"} + program).status, 0);
    return run(Words{hsarr(), "diff", log, other, "--ignore", "calls"} + options);
  }
};

}  // namespace hsarr::test
