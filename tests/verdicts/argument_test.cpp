// A changed argument is a divergence if the kernel can use it, and nothing if it cannot.
#include "tests/verdicts/verdicts.h"

namespace hsarr::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Arguments : public VerdictTest {
 protected:
  // In a replay and in `diff` alike.
  void expect_harmless(const std::string& step) const {
    EXPECT_THAT(strict(launch({step})), is_silent_success()) << step;
    EXPECT_THAT(diff_with(launch({step})).out, testing::StartsWith("The runs are equal")) << step;
  }
  void expect_different(const std::string& step, const std::string& field) const {
    EXPECT_THAT(replay(launch({step})), ends_with(120, "first difference: " + field)) << step;
    const Outcome diff = diff_with(launch({step}));
    EXPECT_EQ(diff.status, 1) << step;
    EXPECT_THAT(diff.out, HasSubstr("first difference: " + field)) << step;
  }
};

TEST_F(Arguments, AnEmptyFunctorIsNothingAndTheBoolBesideItIsSomething) {
  record_well(launch({"run=apply:host:00:01"}));
  expect_harmless("run=apply:host:7f:01");
  expect_different("run=apply:host:00:00", "argument 3");
}

TEST_F(Arguments, AChangedBoolIsADivergenceInUnoptimisedCodeToo) {
  record_well(launch({"run=apply:host:00:01"}, "unoptimised"));
  EXPECT_THAT(replay(launch({"run=apply:host:00:00"}, "unoptimised")),
              ends_with(120, "first difference: argument 3"));
}

TEST_F(Arguments, PaddingAndAnUnusedHostPointerHideNoField) {
  const auto padded = [](const char* small, const char* half, const char* base) {
    return std::string("run=padded:host:heap:") + small + "40000000:" + half + ":" + base;
  };
  record_well(launch({padded("03000000", "0500000000000000", "0700000000000000")}));
  expect_harmless(padded("03aabbcc", "0500112233445566", "0700000000000000"));
  expect_different(padded("04aabbcc", "0500000000000000", "0700000000000000"),
                   "argument 2 at byte 8");
  expect_different(padded("03aabbcc", "0501000000000000", "0700000000000000"),
                   "argument 2 at byte 16");
  expect_different(padded("03aabbcc", "0500112233445566", "0700000000010000"),
                   "argument 2 at byte 24");
}

TEST_F(Arguments, TheHalfOfAUnionThatAFlagRulesOutIsNothing) {
  record_well(launch({"run=either:host:0000000000000000:0900000000000000"}));
  expect_harmless("run=either:host:00ffffffffffffff:09000000fc7f0000");
  expect_different("run=either:host:0000000000000000:0a00000000000000", "argument 2 at byte 8");
}

TEST_F(Arguments, ANumberAndItsPaddingAreNoHostPointer) {
  record_well(launch({"run=counted:host:10000000fc7f0000"}));
  expect_harmless("run=counted:host:10000000fd7f0000");
  expect_different("run=counted:host:20000000fd7f0000", "argument 2");
}

TEST_F(Arguments, TheEntriesOfAnArrayBeyondItsCountAreNothing) {
  const auto limited = [](const std::string& third, const std::string& fourth) {
    return "run=limited:host:0300000000000000:" + std::string(32, '1') + third +
           std::string(14, '0') + fourth + std::string(78, '0');
  };
  record_well(launch({limited("01", "01")}));
  expect_harmless(limited("01", "02"));
  EXPECT_THAT(strict(launch({limited("02", "01")})), ends_with(120, "argument 2 at byte 24"));
}

TEST_F(Arguments, AHostPointerIsAGapOnlyIfTheKernelFollowsIt) {
  skip_kernels();
  const std::string rest = std::string(48, '0');
  record_well(launch({"run=ignores:host:heap", "run=either:host:0000000000000000:heap"}));
  EXPECT_THAT(dumped("gap"), testing::IsEmpty());
  for (const std::string& step : {"run=follows:heap:" + rest, std::string("run=calls:heap"),
                                  std::string("run=either:host:0100000000000000:heap")}) {
    record_well(launch({step}));
    EXPECT_THAT(replay(launch({step})), ends_with(0, "gap", "neither allocated nor locked"));
    EXPECT_THAT(strict(launch({step})), ends_with(120, "under --strict", "gap"));
  }
  write_file(folder / "excuses", "gap kernel either was given\n");
  EXPECT_THAT(
      strict(launch({"run=either:host:0100000000000000:heap"}), {"--suppress", folder / "excuses"}),
      is_silent_success());
}

TEST_F(Arguments, AHostPointerThatTheKernelStoresIsADoubt) {
  const std::string rest = std::string(48, '0');
  record_well(launch({"run=keeps:host:0010000000700000:" + rest}));
  EXPECT_THAT(replay(launch({"run=keeps:host:0020000000700000:" + rest})),
              ends_with(0, "warning", "argument 2 bytes 0-7 of ^keeps$"));
}

class Doubts : public VerdictTest {
 protected:
  static Words indexed(const char* first, const char* last, const char* scale = "01") {
    return launch({std::string("run=indexed:host:") + first + std::string(54, '0') + last +
                   "000000:" + scale + "000000"});
  }
  void SetUp() override { record_well(indexed("01", "01")); }

  const std::string file = folder / "suppressions";
  const Words changed = indexed("02", "02");
  const std::string first = "argument 2 bytes 0-3 of ^indexed$";
  const std::string last = "argument 2 bytes 28-31 of ^indexed$";
};

TEST_F(Doubts, EachIsReportedWithTheLineThatSettlesIt) {
  skip_kernels();
  EXPECT_THAT(replay(changed), ends_with(0, "warning", "\n" + first + "\n" + last + "\n"));
  EXPECT_THAT(strict(changed), ends_with(120, first, last));
  EXPECT_THAT(diff_with(changed).out, testing::AllOf(HasSubstr(first), HasSubstr(last)));

  write_file(file, first);
  const Outcome half = strict(changed, {"--suppress", file});
  EXPECT_THAT(half, ends_with(120, last));
  EXPECT_THAT(half.err, Not(HasSubstr(first)));

  write_file(file, first + "\n" + last);
  EXPECT_THAT(strict(changed, {"--suppress", file}), is_silent_success());
  EXPECT_THAT(diff_with(changed, {"--suppress", file}).out,
              testing::StartsWith("The runs are equal"));
  EXPECT_THAT(replay(indexed("02", "02", "03"), {"--suppress", file}),
              ends_with(120, "argument 3"));
}

TEST_F(Doubts, ASuppressionFileIsReadAsPeopleSaveIt) {
  write_file(file, "\xef\xbb\xbf# checked\r\n\r\n  ARGUMENT\t2  Bytes 0-31 OF index*  \r\n");
  EXPECT_THAT(strict(changed, {"--suppress", file}), is_silent_success());
  write_file(file, "\nargument two of indexed\n");
  EXPECT_THAT(strict(changed, {"--suppress", file}),
              is_refusal(125, "line 2", "Write `argument N"));
  write_file(file, std::string("\xff\xfeg\0a\0p\0", 8));
  EXPECT_THAT(strict(changed, {"--suppress", file}), is_refusal(125, "UTF-16"));
  write_file(file, "gap " + std::string(70'000, 'x'));
  EXPECT_THAT(strict(changed, {"--suppress", file}), is_refusal(125, "64 KiB"));
  EXPECT_THAT(strict(changed, {"--suppress", folder / "absent"}), is_refusal(125, "No such file"));
}

TEST_F(Arguments, ImagesAreComparedByWhatTheyAre) {
  record_well(launch({"run=apply:image:00:01"}));
  EXPECT_THAT(strict(launch({"run=apply:image:00:01"})), is_silent_success());
  EXPECT_THAT(replay(launch({"run=apply:other-image:00:01"})),
              ends_with(120, "image#1", "width=16"));
}

TEST_F(Arguments, AnUnknownKernelOfHipsIsAnOrdinaryOne) {
  const auto future = [](const std::string& value) {
    return Words{build_path("tests/verdicts/launch"), "load=" HSARR_TEST_HIP_BUILTINS,
                 "run=fromTheFuture:host:" + value, "print=host"};
  };
  EXPECT_EQ(record_well(future("2a000000")), "42 0\n");
  const Outcome replayed = strict(future("2a000000"));
  EXPECT_THAT(replayed, is_silent_success());
  EXPECT_EQ(replayed.out, "42 0\n");
  EXPECT_THAT(replay(future("2b000000")), ends_with(120, "argument 2"));
}

}  // namespace
}  // namespace hsarr::test
