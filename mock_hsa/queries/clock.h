// The system's time, real or virtual, in nanoseconds. Devices count in the system's ticks.
#pragma once

#include "mock_hsa/runtime/runtime.h"

namespace hsarr::mock {

class Clock : public Part {
 public:
  explicit Clock(Runtime& runtime);

  bool is_virtual() const { return runtime_.settings().time == Time::simulated; }
  uint64_t now() const;
  // For the program, which may loop until the answer changes.
  uint64_t read();
  // Moves virtual time only: its own, or else the chooser's.
  void advance_to(uint64_t time);

  uint64_t to_ticks(uint64_t nanoseconds) const;
  uint64_t to_nanoseconds(uint64_t ticks) const;  // saturates
  // A tick that a device wrote, as the runtime reports it.
  uint64_t from_device(uint64_t tick) const;
  void skew(int64_t nanoseconds) { skew_ = nanoseconds; }

 private:
  static constexpr uint64_t kSecond = 1'000'000'000;

  uint64_t time_of_turns() const;

  Runtime& runtime_;
  uint64_t frequency_;
  uint64_t virtual_now_ = kSecond;
  int64_t skew_ = 0;
};

}  // namespace hsarr::mock
