// How time and peak memory grow from one million calls to ten million, at each stage of a log's
// life.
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

}  // namespace
}  // namespace hsarr::test
