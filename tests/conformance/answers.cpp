#include "tests/conformance/answers.h"

#include <cstring>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <map>

#include "tests/support/headers.h"
#include "tests/support/process.h"

void PrintTo(hsa_status_t status, std::ostream* stream) {
  const char* text = nullptr;
  if (hsa_status_string(status, &text) == HSA_STATUS_SUCCESS) {
    *stream << std::string_view(text, std::strcspn(text, ":"));
  } else {
    *stream << "status " << static_cast<int>(status);
  }
}

namespace hsarr::conformance {
namespace {

constexpr const char* kAnswersFile = "answers.txt";
constexpr const char* kDifferencePrefix = "difference ";

struct Judge {
  bool on_simulator = false;
  std::map<std::string, std::string> rocr_answers;
  std::map<std::string, int> times_asked;
  bool may_differ = false;
  bool differed = false;
  std::string difference;
  std::string only_where;
};
Judge judge;

std::string release() {
  return std::to_string(HSARR_HEADERS / 10) + "." + std::to_string(HSARR_HEADERS % 10);
}

bool is_listed(const std::string& name) {
  static const std::string page = test::read_file(test::source_path("docs/differences.md"));
  const size_t row = page.find("\n| `" + name + "` |");
  if (row == std::string::npos) return false;
  const size_t start = page.find(" | ", row);
  const std::string releases = page.substr(start, page.find(" | ", start + 1) - start);
  return releases == " | all" || releases.find(release()) != std::string::npos;
}

int run_suite() {
  if (judge.on_simulator) {
    std::ifstream file(kAnswersFile);
    for (std::string question, answer; file >> std::quoted(question) >> std::quoted(answer);) {
      judge.rocr_answers[question] = answer;
    }
    return RUN_ALL_TESTS();
  }
  const int result = RUN_ALL_TESTS();
  std::ofstream("release.txt") << release() << '\n';
  std::ofstream file(kAnswersFile);
  for (const auto& [question, answer] : judge.rocr_answers) {
    file << std::quoted(question) << ' ' << std::quoted(answer) << '\n';
  }
  return result;
}

}  // namespace

bool on_simulator() { return judge.on_simulator; }

void agree(const char* file, int line, const std::string& question, const std::string& answer) {
  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  std::string key = std::string(test.test_suite_name()) + "." + test.name() + ": " + question;
  if (const int earlier = judge.times_asked[key]++) key += " #" + std::to_string(earlier + 1);
  if (!judge.on_simulator) {
    judge.rocr_answers[key] = answer;
    return;
  }
  const auto found = judge.rocr_answers.find(key);
  if (found == judge.rocr_answers.end()) {
    ADD_FAILURE_AT(file, line) << key << "\n  was not asked in the last run on ROCr";
  } else if (found->second != answer && judge.may_differ &&
             found->second.find(judge.only_where) != std::string::npos) {
    judge.differed = true;
  } else if (found->second != answer) {
    ADD_FAILURE_AT(file, line) << key << "\n  ROCr:      " << found->second
                               << "\n  simulator: " << answer;
  }
}

Difference::Difference(const char* name, const char* only_where) {
  judge.only_where = only_where;
  judge.difference = name;
  judge.may_differ = is_listed(name);
  judge.differed = false;
  if (!judge.on_simulator) judge.rocr_answers[kDifferencePrefix + judge.difference] = "probed";
}

Difference::~Difference() {
  EXPECT_TRUE(!judge.on_simulator || !judge.may_differ || judge.differed)
      << "`" << judge.difference << "` is gone: take it out of docs/differences.md";
  judge.may_differ = false;
}

}  // namespace hsarr::conformance

int main(int argc, char** argv) {
  // A forked child has neither the driver nor the runtime's threads.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  testing::InitGoogleTest(&argc, argv);
  const std::string back_end = argc == 2 ? argv[1] : "";
  if (back_end != "rocr" && back_end != "simulator") {
    std::cerr << "Start this program with the script tests/conformance/run.\n";
    return 2;
  }
  hsarr::conformance::judge.on_simulator = back_end == "simulator";
  return hsarr::conformance::run_suite();
}
