// One schedule of a search, with its fresh runtime, against the real ROCr's bare init and
// shut-down.
#include <dlfcn.h>
#include <hsarr/kit.h>

#include <chrono>

#include "benchmarks/cost.h"

namespace hsarr {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

void print_time_of_real_init_and_shut_down() {
  void* const library = dlopen(REAL_RUNTIME, RTLD_NOW | RTLD_LOCAL);
  const auto call = [&](const char* name) {
    const auto function = reinterpret_cast<hsa_status_t (*)()>(dlsym(library, name));
    if (!library || function() != HSA_STATUS_SUCCESS) throw std::runtime_error(name);
  };
  Seconds least = Seconds::max();
  for (int tries = 0; tries < 10; ++tries) {
    const auto start = Clock::now();
    call("hsa_init");
    call("hsa_shut_down");
    least = std::min<Seconds>(least, Clock::now() - start);
  }
  std::printf("%.9f\n", least.count());
  std::fflush(stdout);
}

double processor_seconds() {
  double sum = 0;
  for (const int whose : {RUSAGE_SELF, RUSAGE_CHILDREN}) {
    rusage usage{};
    getrusage(whose, &usage);
    sum += test::processor_seconds_in(usage);
  }
  return sum;
}

test::Cost one_schedule(bool share_process) {
  kit::Runtime runtime;
  const double processor_before = processor_seconds();
  const auto start = Clock::now();
  const kit::Exploration search = runtime.for_each_schedule(
      [&] {
        runtime.init();
        kit::Queue one(runtime.gpu());
        kit::Queue two(runtime.gpu());
        for (int i = 0; i < 4; ++i) {
          one.dispatch();
          two.dispatch();
        }
        runtime.settle();
      },
      {.share_process = share_process});
  if (!search.failure.empty()) throw std::runtime_error(search.failure);
  const auto runs = static_cast<double>(search.runs);
  return {Seconds(Clock::now() - start).count() / runs,
          (processor_seconds() - processor_before) / runs};
}

// The real runtime is loaded in a child, where it does not add to the cost of forking.
const test::Measurement kSchedule("searched_schedule", [](const auto&, test::Counters& counters) {
  const std::vector<test::Cost> costs = test::least_in_turns(
      20, {[] { return one_schedule(false); }, [] { return one_schedule(true); },
           [] { return test::cost_in_child(print_time_of_real_init_and_shut_down); }});
  const double real = costs[2].printed;
  counters["rocr_us"] = real * 1e6;
  counters["own_process"] = costs[0].seconds / real;
  counters["own_process_cpu"] = costs[0].cpu_seconds / real;
  counters["share_process"] = costs[1].seconds / real;
});

}  // namespace
}  // namespace hsarr
