// The thread that looks for what no call announces: plain stores, paced work that has fallen due, a
// program that waits outside HSA for events left to waiters, and deadlock.
#pragma once

#include "core/inspect/lock_waits.h"
#include "mock_hsa/device/scheduler.h"

namespace hsarr::mock {

class Monitor {
 public:
  explicit Monitor(Scheduler& scheduler) : scheduler_(scheduler), runtime_(scheduler.runtime_) {}

  // Until the scheduler stops.
  void run(Locked& runtime);

 private:
  using RealClock = std::chrono::steady_clock;

  // True while there are events that only the monitor may come to carry out.
  bool stand_in_for_waiters();

  void watch();
  void watch_locks();
  // One line for each thread that waits in HSA, or nothing if any thread might still act.
  std::optional<std::vector<std::string>> stuck_threads(RealClock::duration since_last_look);
  std::string describe_poll(api::Word handle) const;

  Scheduler& scheduler_;
  Runtime& runtime_;

  uint64_t visits_ = 0;
  int looks_asleep_ = 0;
  RealClock::time_point last_awake_ = RealClock::now();
  std::clock_t processor_time_at_visit_ = std::clock();
  bool has_spun_ = false;

  uint64_t progress_ = 0;
  RealClock::time_point last_look_ = RealClock::now();
  int stuck_looks_ = 0;
  std::vector<inspect::LockWait> circle_;
  int looks_at_circle_ = 0;
  std::map<pid_t, uint64_t> processor_times_;
};

}  // namespace hsarr::mock
