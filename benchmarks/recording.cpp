// What recording adds to a call, on the real ROCr. Run it over the driver stand-in, or on a machine
// with a GPU. Each benchmark alternates between the runtime's own function and the recorded one,
// and reports the nanoseconds of each in its fastest batch.
#include <benchmark/benchmark.h>
#include <dlfcn.h>
#include <hsarr/api/hsa.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <string>

namespace {

constexpr int kBatch = 50'000;  // several chunks, so that opening them is part of the cost
CoreApiTable unrecorded;
CoreApiTable* recorded;

template <class Call>
void compare(benchmark::State& state, const Call& call) {
  const auto nanoseconds_each = [&](const CoreApiTable& table) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kBatch; ++i) call(table, i);
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start)
               .count() /
           kBatch;
  };
  double plain = 1e9;
  double with_recorder = 1e9;
  for ([[maybe_unused]] auto round : state) {
    plain = std::min(plain, nanoseconds_each(unrecorded));
    with_recorder = std::min(with_recorder, nanoseconds_each(*recorded));
  }
  state.counters["unrecorded_ns"] = plain;
  state.counters["recorded_ns"] = with_recorder;
  state.counters["ratio"] = with_recorder / plain;
}

void signal_store(benchmark::State& state) {
  hsa_signal_t signal{};
  hsa_signal_create(0, 0, nullptr, &signal);
  compare(state,
          [&](const CoreApiTable& table, int i) { table.hsa_signal_store_relaxed_fn(signal, i); });
  hsa_signal_destroy(signal);
}
BENCHMARK(signal_store)->Iterations(20);

void query(benchmark::State& state) {
  uint64_t value = 0;
  compare(state, [&](const CoreApiTable& table, int /*i*/) {
    table.hsa_system_get_info_fn(HSA_SYSTEM_INFO_SIGNAL_MAX_WAIT, &value);
  });
}
BENCHMARK(query)->Iterations(20);

}  // namespace

// The recorder is loaded here by hand, so that the table can be copied first.
int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const std::string log = "/tmp/hsarr-benchmark-" + std::to_string(getpid());
  setenv("HSARR_OUTPUT", log.c_str(), 1);
  setenv("HSA_TOOLS_LIB", "\"" TABLE_KEEPER "\"", 1);
  if (hsa_init() != HSA_STATUS_SUCCESS) return 1;
  HsaApiTable* table =
      *static_cast<HsaApiTable**>(dlsym(dlopen(TABLE_KEEPER, RTLD_NOW), "kept_table"));
  unrecorded = *table->core_;
  recorded = table->core_;
  using OnLoad = bool(HsaApiTable*, uint64_t, uint64_t, const char* const*);
  if (!reinterpret_cast<OnLoad*>(dlsym(dlopen(RECORDER, RTLD_NOW), "OnLoad"))(table, 1, 0, nullptr))
    return 1;
  benchmark::RunSpecifiedBenchmarks();
  unlink(log.c_str());
}
