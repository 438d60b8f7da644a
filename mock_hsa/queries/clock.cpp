#include "mock_hsa/queries/clock.h"

#include <algorithm>
#include <ctime>

#include "mock_hsa/queries/topology.h"

namespace hsarr::mock {
namespace {

uint64_t scale(uint64_t value, uint64_t multiplier, uint64_t divisor) {
  if (multiplier == divisor) return value;
  return std::min<__uint128_t>(__uint128_t{value} * multiplier / divisor, UINT64_MAX);
}

}  // namespace

Clock::Clock(Runtime& runtime)
    : runtime_(runtime),
      frequency_(runtime.part<Topology>().machine().system.get<uint64_t>(
          HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY)) {
  if (frequency_ == 0) frequency_ = kSecond;
  virtual_now_ -= time_of_turns();
}

uint64_t Clock::now() const {
  if (is_virtual()) return virtual_now_ + time_of_turns();
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

// Sleeps and timeouts move the chooser's clock, and this one goes with it.
uint64_t Clock::time_of_turns() const {
  return runtime_.chooser ? runtime_.chooser->now().count() : 0;
}

uint64_t Clock::read() {
  const uint64_t time = now();
  advance_to(time + 1);
  return time;
}

void Clock::advance_to(uint64_t time) {
  if (is_virtual()) {
    virtual_now_ += time - std::min(time, now());
  } else if (runtime_.chooser) {
    runtime_.chooser->pass_time(chooser::Nanoseconds(time - std::min(time, now())));
  }
}

uint64_t Clock::to_ticks(uint64_t nanoseconds) const {
  return scale(nanoseconds, frequency_, kSecond);
}

uint64_t Clock::to_nanoseconds(uint64_t ticks) const { return scale(ticks, kSecond, frequency_); }

uint64_t Clock::from_device(uint64_t tick) const {
  const uint64_t offset = to_ticks(std::abs(skew_));
  return skew_ < 0 ? tick - std::min(tick, offset) : tick + offset;
}

}  // namespace hsarr::mock
