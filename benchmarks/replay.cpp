// Whole programs live, recorded and replayed, as ratios of wall time and differences of peak
// memory. Run it over the driver stand-in, whose kernels it makes take 300 microseconds.
#include <benchmark/benchmark.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>

#include "tests/support/process.h"

namespace hsarr::test {
namespace {

struct Cost {
  double seconds;
  double peak_mb;
};

Cost cost_of(const Words& command) {
  std::vector<char*> argv;
  for (const std::string& word : command) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);
  const auto start = std::chrono::steady_clock::now();
  const pid_t child = fork();
  if (child == 0) {
    dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
    execv(argv[0], argv.data());
    _exit(127);
  }
  int status = 0;
  rusage usage{};
  wait4(child, &status, 0, &usage);
  if (status != 0) throw std::runtime_error(command.back() + " failed");
  return {std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
          static_cast<double>(usage.ru_maxrss) / 1024};
}

void launches(benchmark::State& state) {
  const TemporaryFolder folder;
  const std::string program = build_path("fixtures/programs/hip/hip_scenarios");
  const Words starting{program, "variables"};
  const Words working{program, "variables", "many-launches"};
  setenv("KFD_STANDIN_KERNEL_US", "300", 1);
  const auto record = [&](const char* log, const char* mode) {
    return Words{hsarr(), "record", mode, "-o", folder / log, "--"};
  };
  const auto replay = [&](const char* log) { return Words{hsarr(), "replay", folder / log, "--"}; };
  for ([[maybe_unused]] auto once : state) {
    const double live_start = cost_of(starting).seconds;
    const double live = cost_of(working).seconds;
    for (const char* mode : {"--exact", "--memory=none", "--memory=all"}) {
      state.counters[mode] = cost_of(record("long", mode) + working).seconds / live;
    }
    const double recorded_start = cost_of(record("short", "--memory=args") + starting).seconds;
    const double recorded = cost_of(record("long", "--memory=args") + working).seconds;
    const double replayed_start = cost_of(replay("short") + starting).seconds;
    const double replayed = cost_of(replay("long") + working).seconds;
    state.counters["--memory=args"] = recorded / live;
    state.counters["record_start_up"] = recorded_start / live_start;
    state.counters["replay_start_up"] = replayed_start / live_start;
    state.counters["replay_to_recorded"] =
        (replayed - replayed_start) / (recorded - recorded_start);
  }
}
BENCHMARK(launches)->Iterations(1)->UseRealTime()->Unit(benchmark::kSecond);

void transfer_of_two_gigabytes(benchmark::State& state) {
  const TemporaryFolder folder;
  const Words program{build_path("fixtures/programs/hsa/hsa_scenarios"), "two-gigabytes"};
  for ([[maybe_unused]] auto once : state) {
    const double live = cost_of(program).peak_mb;
    state.counters["record_adds_mb"] =
        cost_of(Words{hsarr(), "record", "-o", folder / "log", "--"} + program).peak_mb - live;
    const double simulated = cost_of(Words{hsarr(), "run", "--"} + program).peak_mb;
    state.counters["replay_adds_mb"] =
        cost_of(Words{hsarr(), "replay", folder / "log", "--"} + program).peak_mb - simulated;
  }
}
BENCHMARK(transfer_of_two_gigabytes)->Iterations(1)->UseRealTime()->Unit(benchmark::kSecond);

}  // namespace
}  // namespace hsarr::test
