#include <gmock/gmock.h>
#include <hsarr/api/faults.h>
#include <hsarr/api/hsa.h>

#include "tests/support/process.h"

namespace hsarr::api {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using Arguments = std::array<Word, kMaxParams>;

// One letter for each call: x if it fails.
std::string strikes(const std::string& spec, Function function,
                    const std::vector<Arguments>& calls) {
  Faults faults;
  faults.add(spec);
  const Namer namer = [](Type, Word handle) { return "gpu" + std::to_string(handle); };
  std::string pattern;
  for (const Arguments& args : calls)
    pattern += faults.strike(function, args.data(), namer) ? 'x' : '.';
  return pattern;
}

std::string refusal(const std::string& spec) {
  try {
    Faults().add(spec);
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
  return "(accepted)";
}

TEST(Faults, ChooseCallsByNumber) {
  const auto five = [](const std::string& spec) {
    return strikes(spec, Function::hsa_init, std::vector<Arguments>(5));
  };
  EXPECT_EQ(five("hsa_init"), "xxxxx");
  EXPECT_EQ(five("hsa_shut_down"), ".....");
  EXPECT_EQ(five("hsa_init:when=2"), ".x...");
  EXPECT_EQ(five("hsa_init:when=4.."), "...xx");
  EXPECT_EQ(five("hsa_init:when=..2,hsa_init:when=2..3"), "xxx..");
  EXPECT_EQ(five("\xef\xbb\xbfHSA_INIT:When=1\r\n\r\n hsa_init:when=0x5\r\n"), "x...x");
}

TEST(Faults, ChooseCallsByArgumentAndCountOnlyThose) {
  const std::vector<Arguments> queries = {{0, HSA_AGENT_INFO_NAME},
                                          {1, HSA_AGENT_INFO_NAME},
                                          {1, HSA_AGENT_INFO_VENDOR_NAME},
                                          {1, HSA_AGENT_INFO_NAME}};
  const auto query = [&](const std::string& rest) {
    return strikes("hsa_agent_get_info:" + rest, Function::hsa_agent_get_info, queries);
  };
  EXPECT_EQ(query("agent=GPU1"), ".xxx");
  EXPECT_EQ(query("attribute=name"), "xx.x");
  EXPECT_EQ(query("attribute=HSA_AGENT_INFO_VENDOR_NAME"), "..x.");
  EXPECT_EQ(query("agent=gpu1:attribute=NAME:when=2"), "...x");

  const std::vector<Arguments> values = {{to_word(-5)}, {to_word(-1)}, {0}, {7}};
  EXPECT_EQ(strikes("hsa_signal_create:initial_value=-1..0", Function::hsa_signal_create, values),
            ".xx.");
  EXPECT_EQ(strikes("hsa_signal_create:initial_value=..-1", Function::hsa_signal_create, values),
            "xx..");
}

TEST(Faults, GiveTheirStatusAndSayWhichNeverFired) {
  Faults faults;
  faults.add(
      "hsa_init:when=1 hsa_init:when=2:error=invalid_agent hsa_init:when=3:error=ERROR "
      "hsa_init:when=9");
  EXPECT_EQ(faults.strike(Function::hsa_init, nullptr, {}), HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  EXPECT_EQ(faults.strike(Function::hsa_init, nullptr, {}), HSA_STATUS_ERROR_INVALID_AGENT);
  EXPECT_EQ(faults.strike(Function::hsa_init, nullptr, {}), HSA_STATUS_ERROR);
  EXPECT_THAT(faults.unfired(),
              ElementsAre("the fault 'hsa_init:when=9' never fired: 3 matching calls were made"));
}

TEST(Faults, BadSpecIsRefusedWithTheNearestWord) {
  const std::pair<std::string, const char*> cases[] = {
      {"hsa_sginal_create", "did you mean 'hsa_signal_create'?"},
      {"hsa_queue_create:sise=64", "did you mean 'size'?"},
      {"hsa_queue_create:wen=1", "did you mean 'when'?"},
      {"hsa_queue_create:type=MULIT", "did you mean 'MULTI'?"},
      {"hsa_queue_create:error=OUT_OF_RESOURCE", "did you mean 'OUT_OF_RESOURCES'?"},
      {"hsa_agent_get_info:attribute=DEVISE", "did you mean 'DEVICE'?"},
      {"hsa_agent_get_info:agent=gpu", "names no object"},
      {"hsa_signal_load_relaxed", "cannot fail"},
      {"hsa_init:error=SUCCESS", "is not an error"},
      {"hsa_init:when=0", "counted from 1"},
      {"hsa_init:when=5..2", "is empty"},
      {"hsa_init:when=2x", "is not a number"},
      {"hsa_init:when=-1", "is not a number"},
      {"hsa_init:when=99999999999999999999", "is not a number"},
      {"hsa_init:when=1:when=2", "given twice"},
      {"hsa_init:3", "KEY=VALUE"},
      {" ,", "write FUNCTION"},
      {"\x1b[2J", "'\\x1b[2J'"},
      {std::string(100000, 'x'), "over 1000 bytes"},
  };
  for (const auto& one : cases) EXPECT_THAT(refusal(one.first), HasSubstr(one.second));
}

TEST(Faults, RefusedSpecAddsNothing) {
  Faults faults;
  EXPECT_THROW(faults.add("hsa_init,nonsense"), std::invalid_argument);
  EXPECT_TRUE(faults.unfired().empty());
}

test::Outcome rocminfo_with(const test::Words& options) {
  using test::operator+;
  return test::run(test::Words{test::hsarr()} + options + test::Words{"--", "rocminfo"});
}

TEST(Faults, ReachAnUnmodifiedProgramBeneathItsTools) {
  const test::Outcome outcome =
      rocminfo_with({"run", "--tool", TRACER, "--fault",
                     "hsa_agent_get_info:agent=gpu0:attribute=NAME:error=INVALID_AGENT"});
  EXPECT_NE(outcome.status, 0);
  EXPECT_THAT(outcome.out,
              AllOf(HasSubstr("Agent 1"), HasSubstr("HSA_STATUS_ERROR_INVALID_AGENT")));
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("hsa_agent_get_info = HSA_STATUS_ERROR_INVALID_AGENT"),
                                 testing::Not(HasSubstr("never fired"))));
}

// rocminfo's children (sh, lsmod, grep) inherit the faults, and have nothing to say about them.
TEST(Faults, ThatNeverFireAreReportedOnce) {
  const test::Outcome outcome =
      rocminfo_with({"run", "--fault", "hsa_queue_create", "--fault", "hsa_init:when=2"});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.err,
            "hsarr: the fault 'hsa_queue_create' never fired: 0 matching calls were made\n"
            "hsarr: the fault 'hsa_init:when=2' never fired: 1 matching call was made\n");
}

TEST(Faults, OverruleALog) {
  const test::TemporaryFolder folder;
  const test::Outcome recorded =
      test::run({test::build_path("fixtures/kfd_standin/with-standin"), test::hsarr(), "record",
                 "-o", folder / "log", "--", "rocminfo"});
  ASSERT_EQ(recorded.status, 0) << recorded;
  const test::Outcome outcome = rocminfo_with(
      {"replay", folder / "log", "--fault", "hsa_isa_get_info_alt:error=INVALID_ISA"});
  EXPECT_THAT(outcome.out, HasSubstr("HSA_STATUS_ERROR_INVALID_ISA")) << outcome;
}

TEST(Faults, BadSpecIsRefusedBeforeTheProgramStarts) {
  const test::Words commands[] = {
      {test::hsarr(), "run", "--fault", "hsa_inti", "--", "echo", "started"},
      {"env", "HSARR_FAULTS=hsa_inti", test::hsarr(), "run", "--", "echo", "started"},
      {test::hsarr(), "run", "--", "env", "HSARR_FAULTS=hsa_inti", "sh", "-c",
       "rocminfo >/dev/null"}};
  for (const test::Words& command : commands) {
    const test::Outcome outcome = test::run(command);
    EXPECT_EQ(outcome.status, 125);
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err, HasSubstr("did you mean 'hsa_init'?"));
  }
}

}  // namespace
}  // namespace hsarr::api
