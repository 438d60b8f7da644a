// How time and peak memory grow from one million calls to ten million, at each stage of a log's
// life; and how time grows with the dispatches in flight, and with the handlers.
#include <filesystem>

#include "benchmarks/cost.h"
#include "core/log/finish.h"

namespace hsarr::test {
namespace {

std::map<std::string, Cost> stage_costs(const TemporaryFolder& folder, int64_t calls) {
  constexpr int kTries = 5;
  const Words program = workload("stores", calls);
  const std::string raw = folder / "raw";
  const std::string finished = folder / "finished";
  std::map<std::string, Cost> costs;
  costs["record"] = least_of(kTries, [&] {
    std::filesystem::remove(raw);
    return cost_of(recording_raw_into(raw) + program);
  });
  costs["finish"] = least_of(kTries, [&] {
    std::filesystem::remove(finished);
    return cost_in_child([&] { log::finish(raw, finished); });
  });
  costs["read"] = least_of(kTries, [&] { return cost_of({hsarr(), "stats", finished}); });
  costs["replay"] = least_of(kTries, [&] { return cost_of(replaying(finished) + program); });
  return costs;
}

const Measurement kScaling("ten_times_the_calls",
                           [](const TemporaryFolder& folder, Counters& counters) {
                             const std::map<std::string, Cost> few = stage_costs(folder, 1'000'000);
                             for (const auto& [stage, cost] : stage_costs(folder, 10'000'000)) {
                               counters[stage + "_time"] = cost.seconds / few.at(stage).seconds;
                               counters[stage + "_memory"] = cost.peak_mb / few.at(stage).peak_mb;
                             }
                           });

// Each scenario times itself, so start-up does not flatter the ratio.
double growth(const Words& prefix, const std::string& scenario, int64_t few) {
  const auto time_of = [&](int64_t count) {
    return least_of(5, [&] { return cost_of(prefix + workload(scenario, count)); }).printed;
  };
  return time_of(10 * few) / time_of(few);
}

const Measurement kInFlight("ten_times_in_flight", [](const auto& folder, Counters& counters) {
  const Words simulating{hsarr(), "run", "--"};
  counters["dispatches_recorded"] = growth(recording_into(folder / "log"), "in-flight", 2000);
  counters["dispatches_simulated"] = growth(simulating, "in-flight", 2000);
  counters["handlers_simulated"] = growth(simulating, "handlers", 3000);
});

}  // namespace
}  // namespace hsarr::test
