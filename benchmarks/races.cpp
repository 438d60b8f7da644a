// How soon a search finds each planted race, beside how often chance does; and what a second job
// gains.
#include <filesystem>
#include <sstream>

#include "benchmarks/cost.h"
#include "tests/support/recording.h"

namespace hsarr::test {
namespace {

constexpr int kPlainRuns = 1000;

double runs_needed(const Words& search) {
  const std::string out = run(search).out;
  const size_t end = out.find(" fails. It has");
  if (end == std::string::npos) throw std::runtime_error("the search found nothing: " + out);
  return std::stod(out.substr(out.rfind(' ', end - 1)));
}

double failures_of(const Words& plain) {
  int failures = 0;
  for (int time = 0; time < kPlainRuns; ++time) failures += run(plain).status == 0 ? 0 : 1;
  return failures;
}

void broken_tracers(const TemporaryFolder& /*folder*/, Counters& counters) {
  std::istringstream races(read_file(build_path("tests/suites/thread_races.txt")));
  for (std::string name, test; races >> name >> test;) {
    const Words setting{"env", "BROKEN_TRACER=" + name,
                        "HSARR_ADAPTER=" + build_path("tests/suites/libhsarr-broken-tracer.so"),
                        "LD_LIBRARY_PATH=" + build_path("lib/hsarr/runtime")};
    const Words suite{build_path("lib/hsarr/hsarr-suites"), "--gtest_filter=" + test};
    counters[name + ".search"] = runs_needed(setting + suite);
    counters[name + ".plain"] =
        failures_of(setting + Words{"HSARR_SCHEDULE=free", "HSARR_WATCHDOG=0.2"} + suite);
  }
}
const Measurement kBrokenTracers("races/broken_tracers", broken_tracers);

void hip_program(const TemporaryFolder& folder, Counters& counters) {
  const std::string program = build_path("fixtures/programs/hip/hip_scenarios");
  if (!std::filesystem::exists(program)) throw std::runtime_error("there is no HIP");
  const std::string log = folder / "sum.hsarr";
  cost_of(recording_into(log) + Words{program, "lost-sum-mended"});
  counters["search"] = runs_needed({hsarr(), "search", "--log", log, "--", program, "lost-sum"});
  counters["plain"] = failures_of(replaying(log) + Words{program, "lost-sum"});
}
const Measurement kHipProgram("races/hip_program", hip_program);

void jobs(const TemporaryFolder& /*folder*/, Counters& counters) {
  const auto seconds_with = [](const char* count) {
    const Words search = Words{hsarr(), "search", "--jobs", count, "--seeds", "1-300", "--"} +
                         hsa_scenario({"lost-update", "mended"});
    return least_of(3, [&] { return cost_of(search); }).seconds;
  };
  const double one = seconds_with("1");
  counters["ms_a_run"] = one / 300 * 1000;
  counters["gain_of_two"] = one / seconds_with("2");
}
const Measurement kJobs("races/jobs", jobs);

}  // namespace
}  // namespace hsarr::test
