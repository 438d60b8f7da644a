// One schedule of a search, with its fresh runtime, against the real ROCr's bare init and
// shut-down.
#include <benchmark/benchmark.h>
#include <dlfcn.h>
#include <hsarr/kit.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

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
  Microseconds least = Microseconds::max();
  for (int tries = 0; tries < 10; ++tries) {
    const auto start = Clock::now();
    call("hsa_init");
    call("hsa_shut_down");
    least = std::min<Microseconds>(least, Clock::now() - start);
  }
  return least;
}

Microseconds in_a_child(Microseconds (*measure)()) {
  static auto* const result = static_cast<Microseconds*>(mmap(
      nullptr, sizeof(Microseconds), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  if (fork() == 0) {
    *result = measure();
    _exit(0);
  }
  int status = -1;
  wait(&status);
  if (status != 0) throw std::runtime_error("the real runtime failed");
  return *result;
}

void searched_schedule(benchmark::State& state) {
  while (state.KeepRunning()) {
    Microseconds forked = Microseconds::max();
    Microseconds shared = forked;
    Microseconds real = forked;
    // In turns, so that a busy spell falls on all alike. The real runtime is loaded in a child,
    // where it does not add to the cost of forking.
    for (int tries = 0; tries < 20; ++tries) {
      forked = std::min(forked, one_schedule(false));
      shared = std::min(shared, one_schedule(true));
      real = std::min(real, in_a_child(real_init_and_shut_down));
    }
    state.counters["rocr_us"] = real.count();
    state.counters["own_process"] = forked / real;
    state.counters["share_process"] = shared / real;
  }
}
BENCHMARK(searched_schedule)->Iterations(1);

}  // namespace
