// A thread that outlives runtimes, and becomes the monitor of one that lasts.
//
// A search of device events opens thousands of runtimes, and nearly all close before a monitor
// would have had its first look. Starting, waking and joining one for each would be much of their
// cost. So this thread is never woken: it looks now and then whether one runtime is still open.
#pragma once

#include <hsarr/api/process.h>
#include <pthread.h>
#include <unistd.h>

#include "mock_hsa/runtime/runtime.h"

namespace hsarr::mock {

// The runtime's lock guards it.
class Standby {
 public:
  static Standby& get() { return immortal<Standby>(); }

  // These two unlock for a while.
  void start(Locked& runtime);
  void dismiss(Locked& runtime);

  // In this process, and not only in its parent.
  bool is_there() const { return process_ != 0 && process_ == getpid(); }
  // 0 until it has started.
  pid_t thread() const { return thread_id_; }

 private:
  static void* run(void* self);

  pid_t process_ = 0;
  pthread_t thread_{};
  std::atomic<pid_t> thread_id_ = 0;
  // Nobody notifies it. To the chooser, a plain sleep would be a switch point.
  std::condition_variable rest_;
  OwnMutex resting_;
};

}  // namespace hsarr::mock
