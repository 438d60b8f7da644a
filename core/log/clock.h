// The time of a log's records: nanoseconds since the log was created.
//
// Two readings of the system's clock would be half the cost of a recorded call. So where the kernel
// itself keeps time by the processor's counter, which means that all cores agree on it, the counter
// is read directly. Its rate is measured once, to some parts in a hundred thousand.
#pragma once

#include <cstdint>

namespace hsarr::log {

class Clock {
 public:
  Clock();

  // CLOCK_BOOTTIME at time 0, in nanoseconds.
  uint64_t origin() const { return origin_; }

  // Never earlier than a reading of another thread's that this thread has heard of since. The order
  // of a log's records rests on that.
  uint64_t now() const {
    __builtin_ia32_lfence();
    return about_now();
  }

  // The processor may take this reading a few nanoseconds early.
  uint64_t about_now() const {
    if (tick_length_ == 0) return boot_time() - origin_;
    // Shifted so that the answer is the product's high word.
    const uint64_t ticks = (__builtin_ia32_rdtsc() - first_tick_) << (64 - kFractionBits);
    return __uint128_t{ticks} * tick_length_ >> 64;
  }

 private:
  static constexpr int kFractionBits = 60;  // enough for a counter of 63 MHz, and for years
  static uint64_t boot_time();
  static uint64_t measure_tick_length();

  uint64_t tick_length_;  // in fixed-point nanoseconds; 0 if the counter is not used
  uint64_t first_tick_;
  uint64_t origin_;
};

}  // namespace hsarr::log
