// Whole programs live, recorded and replayed.
#include "benchmarks/cost.h"

namespace hsarr::test {
namespace {

const Measurement kQueries("replayed_query", [](const TemporaryFolder& folder, Counters& counters) {
  for (const std::string subject : {"agent", "pool", "symbol"}) {
    const Words program = workload(subject + "-queries", 2'000'000);
    const std::string log = folder / subject;
    cost_of(recording_into(log) + program);
    const double live = least_of(5, [&] { return cost_of(program); }).printed;
    const double replayed = least_of(5, [&] { return cost_of(replaying(log) + program); }).printed;
    counters[subject + "_rocr_ns"] = live;
    counters[subject + "_ratio"] = replayed / live;
  }
});

// Start-up is the same program with one launch.
const Measurement kLaunches("slow_kernels", [](const TemporaryFolder& folder, Counters& counters) {
  const Words starting{"env", "KFD_STANDIN_KERNEL_US=300",
                       build_path("fixtures/programs/hip/hip_scenarios"), "variables"};
  const Words working = starting + Words{"many-launches"};
  const auto start_up = [&](const Words& prefix) {
    return least_of(5, [&] { return cost_of(prefix + starting); }).seconds;
  };
  const double live_start = start_up({});
  const double live = cost_of(working).seconds;
  double recorded = 0;
  for (const char* mode : {"--exact", "--memory=none", "--memory=all", "--memory=args"}) {
    recorded = cost_of(recording_into(folder / "long", {mode}) + working).seconds;
    counters[mode] = recorded / live;
  }
  const double recorded_start = start_up(recording_into(folder / "short"));
  const double replayed_start = start_up(replaying(folder / "short"));
  const double replayed = cost_of(replaying(folder / "long") + working).seconds;
  counters["record_start_up"] = recorded_start / live_start;
  counters["replay_start_up"] = replayed_start / live_start;
  counters["replay_to_recorded"] = (replayed - replayed_start) / (recorded - recorded_start);
});

const Measurement kTransfer("two_gigabytes", [](const TemporaryFolder& folder, Counters& counters) {
  const Words program{build_path("fixtures/programs/hsa/hsa_scenarios"), "two-gigabytes"};
  const auto peak_mb = [&](const Words& prefix) { return cost_of(prefix + program).peak_mb; };
  counters["record_adds_mb"] = peak_mb(recording_into(folder / "log")) - peak_mb({});
  counters["replay_adds_mb"] = peak_mb(replaying(folder / "log")) - peak_mb({hsarr(), "run", "--"});
});

}  // namespace
}  // namespace hsarr::test
