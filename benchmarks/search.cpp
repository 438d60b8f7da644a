// One schedule of a search, with its own process and runtime, against the real ROCr's bare init and
// shut-down.
#include <benchmark/benchmark.h>
#include <dlfcn.h>
#include <hsarr/kit.h>

#include <chrono>

namespace {

using Clock = std::chrono::steady_clock;
using Microseconds = std::chrono::duration<double, std::micro>;

Microseconds one_schedule() {
  hsarr::kit::Runtime runtime;
  const auto start = Clock::now();
  const hsarr::kit::Exploration search = runtime.for_each_schedule([&] {
    runtime.init();
    hsarr::kit::Queue one(runtime.gpu());
    hsarr::kit::Queue two(runtime.gpu());
    for (int i = 0; i < 3; ++i) {
      one.dispatch();
      two.dispatch();
    }
    runtime.settle();
  });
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

void searched_schedule(benchmark::State& state) {
  constexpr int kTries = 10;
  Microseconds searched = Microseconds::max();
  Microseconds real = Microseconds::max();
  while (state.KeepRunning()) {
    for (int i = 0; i < kTries; ++i) searched = std::min(searched, one_schedule());
    for (int i = 0; i < kTries; ++i) real = std::min(real, real_init_and_shut_down());
  }
  state.counters["schedule_us"] = searched.count();
  state.counters["rocr_us"] = real.count();
  state.counters["ratio"] = searched / real;
}
BENCHMARK(searched_schedule)->Iterations(1);

}  // namespace
