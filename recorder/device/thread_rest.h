// Lets the program's other threads come to rest before a kernel is taken to be over.
//
// What has changed in a claim that is not dense may be another thread's doing. If that thread is
// caught between two writes, the log gets a value that a replay never sees the host write, and
// would take for the kernel's. A replay looks at memory where threads submit, poll and wait, so the
// recorder looks when they are there too. A device is always free to be slow.
//
// The thread that waits has the device recorder's lock, so the others stop at their next such call.
#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <mutex>
#include <vector>

#include "core/base/old_libc.h"

namespace hsarr::recorder {

class ThreadRest {
 public:
  using Clock = std::chrono::steady_clock;

  // A thread that has called HSA, until it ends.
  class Member {
   public:
    // The runtime's threads, and those of tools, work for the program only in its callbacks.
    Member(ThreadRest& all, bool is_programs);
    ~Member();
    Member(const Member&) = delete;
    Member& operator=(const Member&) = delete;

   private:
    friend ThreadRest;

    ThreadRest& all_;
    const pid_t id_ = gettid();
    std::atomic<bool> may_work_;
  };

  // For the length of a wait or a callback. A wait may spin, so only its thread knows that it
  // rests.
  class Spell {
   public:
    enum Kind : uint8_t { kRest, kWork };

    Spell(Member& thread, Kind kind)
        : may_work_(thread.may_work_), outer_(may_work_.load(std::memory_order_relaxed)) {
      may_work_.store(kind == kWork, std::memory_order_release);
    }
    ~Spell() { may_work_.store(outer_, std::memory_order_release); }
    Spell(const Spell&) = delete;
    Spell& operator=(const Spell&) = delete;

   private:
    std::atomic<bool>& may_work_;
    bool outer_;
  };

  explicit ThreadRest(Clock::duration longest_wait = std::chrono::milliseconds(50))
      : most_saved_(longest_wait), saved_(longest_wait) {}

  // A thread may compute for long, or spin until this one goes on. So it gives up on one that has
  // run for a while, and on all rather than take more than its share of the recording's time. One
  // thread calls it at a time.
  void await_others();

 private:
  static constexpr int kShare = 8;  // an eighth
  // The rest of the longest wait is for threads that have no processor.
  static constexpr int kShareOfARun = 16;

  // `run_times` has each thread's time on a processor, from when it was first found at work.
  bool is_another_at_work(std::map<pid_t, uint64_t>& run_times);

  std::mutex lock_;
  std::vector<const Member*> members_;
  const Clock::duration most_saved_;
  Clock::duration saved_;
  Clock::time_point latest_wait_ = Clock::now();
};

}  // namespace hsarr::recorder
