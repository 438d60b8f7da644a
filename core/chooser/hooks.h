// What the hooks share.
//
// Each asks the chooser to wait until the real function would not block, and then calls it. So
// locks and semaphores keep their true state, and work as before for a thread that takes no turns.
#pragma once

#include "core/chooser/real.h"
#include "core/chooser/thread_chooser.h"

namespace hsarr::chooser {

inline ThreadChooser& the_chooser() { return ThreadChooser::get(); }

// The caller, if it takes turns here.
inline Thread* at_switch_point() {
  ThreadChooser::note_switch_point();
  return ThreadChooser::caller();
}

inline void pass(std::string_view what, Manner manner = Manner::plain, const void* lock = {}) {
  if (at_switch_point()) the_chooser().wait({.what = what, .manner = manner, .lock = lock});
}

inline bool is_valid(const timespec& time) {
  return time.tv_nsec >= 0 && time.tv_nsec < 1'000'000'000;
}

inline Nanoseconds length_of(const timespec& time) {
  constexpr time_t kAsGoodAsNever = time_t{1} << 32;
  return std::chrono::seconds(std::clamp<time_t>(time.tv_sec, -1, kAsGoodAsNever)) +
         Nanoseconds(time.tv_nsec);
}

// On the chooser's clock.
class Deadline {
 public:
  Deadline() = default;
  // Null is never.
  Deadline(clockid_t clock, const timespec* time) : is_bad_(time && !is_valid(*time)) {
    if (time && ThreadChooser::is_anywhere_on())
      at_ = length_of(*time) - the_chooser().origin_of(clock);
  }
  static Deadline after(Nanoseconds length) {
    Deadline deadline;
    if (ThreadChooser::is_anywhere_on()) deadline.at_ = the_chooser().now() + length;
    return deadline;
  }

  // The real function then says what is wrong.
  bool is_bad() const { return is_bad_; }
  std::optional<Nanoseconds> left() const {
    constexpr std::chrono::hours kAsGoodAsNever(24 * 365);
    if (!at_ || *at_ - the_chooser().now() > kAsGoodAsNever) return {};
    return *at_ - the_chooser().now();
  }
  bool has_passed() const { return at_ && *at_ <= the_chooser().now(); }

 private:
  std::optional<Nanoseconds> at_;
  bool is_bad_ = false;
};

// Where a real wait would have been cancelled. It may not return.
inline void heed_cancellation(Thread& thread) {
  thread.is_cancelled = false;
  pthread_testcancel();
}

// With the switch point before it. In hooks_locks.cpp.
int lock_mutex(const char* what, pthread_mutex_t* mutex);

}  // namespace hsarr::chooser
