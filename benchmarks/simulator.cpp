// The simulator beside the real ROCr, both loaded into this process. Run it over the driver
// stand-in, or on a machine with a GPU. Each benchmark alternates between the two, and reports
// the nanoseconds of each in its fastest batch, and their ratio.
#include <benchmark/benchmark.h>
#include <dlfcn.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>

namespace {

void check(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "%s failed\n", what);
  std::exit(1);
}

struct Runtime {
  explicit Runtime(const char* path) : library(dlopen(path, RTLD_NOW | RTLD_LOCAL)) {}

  void* find(const char* name) const {
    void* function = library ? dlsym(library, name) : nullptr;
    check(function, name);
    return function;
  }

  void* library;
#define FUNCTION(name) \
  decltype(&hsa_##name) name = reinterpret_cast<decltype(name)>(find("hsa_" #name))
  FUNCTION(init);
  FUNCTION(shut_down);
  FUNCTION(signal_create);
  FUNCTION(signal_destroy);
  FUNCTION(signal_load_relaxed);
  FUNCTION(signal_store_relaxed);
  FUNCTION(iterate_agents);
  FUNCTION(amd_agent_iterate_memory_pools);
  FUNCTION(amd_memory_pool_get_info);
  FUNCTION(amd_memory_pool_allocate);
#undef FUNCTION
  hsa_signal_t signal{};
};

// Unless `open`, the operation starts from a closed runtime.
template <class Operation>
void compare(benchmark::State& state, bool open, int batch, Operation operation) {
  Runtime runtimes[] = {Runtime(REAL_RUNTIME), Runtime(DROP_IN)};
  for (Runtime& runtime : runtimes) {
    if (!open) break;
    check(runtime.init() == HSA_STATUS_SUCCESS, "hsa_init");
    check(runtime.signal_create(0, 0, nullptr, &runtime.signal) == HSA_STATUS_SUCCESS, "a signal");
  }
  using Time = std::chrono::duration<double, std::nano>;
  Time spent[] = {Time::max(), Time::max()};
  while (state.KeepRunning()) {
    for (const int which : {0, 1}) {
      const auto began = std::chrono::steady_clock::now();
      for (int count = 0; count < batch; ++count) operation(runtimes[which]);
      spent[which] = std::min<Time>(spent[which], std::chrono::steady_clock::now() - began);
    }
  }
  for (const Runtime& runtime : runtimes) {
    if (!open) break;
    runtime.signal_destroy(runtime.signal);
    runtime.shut_down();
  }
  state.counters["rocr_ns"] = spent[0].count() / batch;
  state.counters["simulator_ns"] = spent[1].count() / batch;
  state.counters["ratio"] = spent[1] / spent[0];
}

void init_and_shut_down(benchmark::State& state) {
  compare(state, false, 1, [](const Runtime& runtime) {
    check(runtime.init() == HSA_STATUS_SUCCESS, "hsa_init");
    runtime.shut_down();
  });
}

void signal_load(benchmark::State& state) {
  compare(state, true, 10000,
          [](const Runtime& runtime) { runtime.signal_load_relaxed(runtime.signal); });
}

void signal_store(benchmark::State& state) {
  compare(state, true, 10000,
          [](const Runtime& runtime) { runtime.signal_store_relaxed(runtime.signal, 1); });
}

void signal_create_and_destroy(benchmark::State& state) {
  compare(state, true, 1000, [](const Runtime& runtime) {
    hsa_signal_t signal{};
    check(runtime.signal_create(0, 0, nullptr, &signal) == HSA_STATUS_SUCCESS, "a signal");
    runtime.signal_destroy(signal);
  });
}

// Takes nine tenths of every GPU's memory, and touches none of it.
[[noreturn]] void fill_eight_gpus() {
  setenv("HSARR_MACHINE", "8xmi300x", 1);
  static const Runtime kRuntime(DROP_IN);
  static size_t taken = 0;
  static const auto kTake = [](hsa_amd_memory_pool_t pool, void*) {
    uint32_t flags = 0;
    size_t size = 0;
    void* memory = nullptr;
    kRuntime.amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags);
    kRuntime.amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_SIZE, &size);
    if (flags != HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED) return HSA_STATUS_SUCCESS;
    taken += size / 10 * 9;
    return kRuntime.amd_memory_pool_allocate(pool, size / 10 * 9, 0, &memory);
  };
  const auto visit = [](hsa_agent_t agent, void*) {
    return kRuntime.amd_agent_iterate_memory_pools(agent, kTake, nullptr);
  };
  const bool worked = kRuntime.init() == HSA_STATUS_SUCCESS &&
                      kRuntime.iterate_agents(visit, nullptr) == HSA_STATUS_SUCCESS;
  _exit(worked && taken > size_t{1} << 40 ? 0 : 1);
}

void resident_with_eight_gpus(benchmark::State& state) {
  rusage usage{};
  while (state.KeepRunning()) {
    const pid_t child = fork();
    if (child == 0) fill_eight_gpus();
    int status = 0;
    check(wait4(child, &status, 0, &usage) == child && status == 0, "allocating a terabyte");
  }
  state.counters["peak_MB"] = static_cast<double>(usage.ru_maxrss) / 1024;
}

// This comes first, while the process is small.
BENCHMARK(resident_with_eight_gpus)->Iterations(1);
BENCHMARK(init_and_shut_down)->Iterations(30);
BENCHMARK(signal_load)->Iterations(2000);
BENCHMARK(signal_store)->Iterations(2000);
BENCHMARK(signal_create_and_destroy)->Iterations(1000);

}  // namespace

BENCHMARK_MAIN();
