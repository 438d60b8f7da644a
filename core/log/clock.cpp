#include "core/log/clock.h"

#include <ctime>
#include <fstream>
#include <string>

namespace hsarr::log {
namespace {

constexpr uint64_t kMeasuringNanoseconds = 500'000;

bool kernel_trusts_the_counter() {
  std::string source;
  std::ifstream("/sys/devices/system/clocksource/clocksource0/current_clocksource") >> source;
  return source == "tsc";
}

uint64_t read_counter() {
  __builtin_ia32_lfence();
  return __builtin_ia32_rdtsc();
}

}  // namespace

uint64_t Clock::boot_time() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return now.tv_sec * 1'000'000'000ULL + now.tv_nsec;
}

uint64_t Clock::measure_tick_length() {
  if (!kernel_trusts_the_counter()) return 0;
  struct Reading {
    uint64_t nanoseconds = 0;
    uint64_t tick = 0;
    uint64_t doubt = UINT64_MAX;
  };
  // The best of several, since the thread may be interrupted between the two clocks.
  const auto read_both = [] {
    Reading best;
    for (int i = 0; i < 16; ++i) {
      const uint64_t before = read_counter();
      const uint64_t nanoseconds = boot_time();
      const uint64_t doubt = read_counter() - before;
      if (doubt < best.doubt) best = {nanoseconds, before + doubt / 2, doubt};
    }
    return best;
  };
  const Reading first = read_both();
  Reading last = first;
  while (last.nanoseconds - first.nanoseconds < kMeasuringNanoseconds) last = read_both();
  return (__uint128_t{last.nanoseconds - first.nanoseconds} << kFractionBits) /
         (last.tick - first.tick);
}

Clock::Clock()
    : tick_length_(measure_tick_length()), first_tick_(read_counter()), origin_(boot_time()) {}

}  // namespace hsarr::log
