// One schedule of a search, with its fresh runtime, against the real ROCr's bare init and
// shut-down.
#include <benchmark/benchmark.h>
#include <dlfcn.h>
#include <hsarr/kit.h>

#include <chrono>

namespace {

using Clock = std::chrono::steady_clock;
using Microseconds = std::chrono::duration<double, std::micro>;

Microseconds one_schedule(bool share_process) {
  hsarr::kit::Runtime runtime;
  const auto start = Clock::now();
  const hsarr::kit::Exploration search = runtime.for_each_schedule(
      [&] {
        runtime.init();
        hsarr::kit::Queue one(runtime.gpu());
        hsarr::kit::Queue two(runtime.gpu());
        for (int i = 0; i < 4; ++i) {
          one.dispatch();
          two.dispatch();
        }
        runtime.settle();
      },
      {.share_process = share_process});
  if (!search.failure.empty()) throw std::runtime_error(search.failure);
  return (Clock::now() - start) / static_cast<double>(search.runs);
}

Microseconds real_init_and_shut_down() {
  void* const library = dlopen(REAL_RUNTIME, RTLD_NOW | RTLD_LOCAL);
  const auto call = [&](const char* name) {
    const auto function = reinterpret_cast<hsa_status_t (*)()>(dlsym(library, name));
    if (!library || function() != HSA_STATUS_SUCCESS) throw std::runtime_error(name);
  };
  const auto start = Clock::now();
  call("hsa_init");
  call("hsa_shut_down");
  return Clock::now() - start;
}

template <class Measure>
double least_microseconds(const Measure& measure) {
  Microseconds least = Microseconds::max();
  for (int tries = 0; tries < 10; ++tries) least = std::min(least, measure());
  return least.count();
}

void searched_schedule(benchmark::State& state) {
  while (state.KeepRunning()) {
    const double forked = least_microseconds([] { return one_schedule(false); });
    const double shared = least_microseconds([] { return one_schedule(true); });
    const double real = least_microseconds(real_init_and_shut_down);
    state.counters["rocr_us"] = real;
    state.counters["own_process"] = forked / real;
    state.counters["share_process"] = shared / real;
  }
}
BENCHMARK(searched_schedule)->Iterations(1);

}  // namespace
