// How long a test file takes to compile with the kit, beside the same test with plain gMock.
#include <benchmark/benchmark.h>
#include <sys/resource.h>

#include <cstdlib>
#include <string>

namespace {

double children_seconds() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  return usage.ru_utime.tv_sec + usage.ru_stime.tv_sec +
         (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

double seconds_to_compile(benchmark::State& state, const std::string& option) {
  const std::string command = COMPILE " -O" + std::to_string(state.range(0)) + " " + option;
  const double before = children_seconds();
  if (std::system(command.c_str()) != 0) state.SkipWithError("the sample does not compile");
  return children_seconds() - before;
}

void compile_a_test_file(benchmark::State& state) {
  double plain = 0;
  double kit = 0;
  for ([[maybe_unused]] auto iteration : state) {
    plain += seconds_to_compile(state, "");
    kit += seconds_to_compile(state, "-DWITH_KIT");
  }
  state.counters["plain_cpu_s"] = plain / state.iterations();
  state.counters["kit_cpu_s"] = kit / state.iterations();
  state.counters["ratio"] = kit / plain;
}
BENCHMARK(compile_a_test_file)
    ->ArgName("O")
    ->Arg(0)
    ->Arg(2)
    ->Iterations(1)
    ->Unit(benchmark::kSecond);

}  // namespace
