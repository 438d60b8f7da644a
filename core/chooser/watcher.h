// The one thread that takes no turns. It looks at a thread that reaches no switch point.
//
// Two such threads can be stopped at a place that is the same in every run, by a signal whose
// handler is a switch point: one that sleeps in a futex call of its own, as libgomp and the loader
// do, and one that spins. Any other is *detached*: it loses the turn but runs on, and the run says
// that this was not ordered. The watcher counts looks and processor time, never the wall clock, so
// neither a busy machine nor a debugger changes what it does.
//
// While every thread waits for something outside the process, it also lets real time pass.
#pragma once

#include <csignal>

#include "core/chooser/thread_chooser.h"
#include "core/inspect/activity.h"

namespace hsarr::chooser {

class Watcher {
 public:
  // Gives its id.
  static pid_t start(ThreadChooser& chooser);
  // So that the process can end with its last thread.
  static void stop();

 private:
  explicit Watcher(ThreadChooser& chooser) : chooser_(chooser) {}

  static void on_probe(int signal, siginfo_t* info, void* context);
  static void probe(Thread& running, Thread::Probing kind);
  void look();
  void look_at(Thread& running);
  void look_at_sleeper(Thread& running, const inspect::SystemCall& call);
  bool is_anybody_else(const Thread& running) const;
  void detach(Thread& running, const char* why);

  ThreadChooser& chooser_;
  Nanoseconds last_look_{};
  uint64_t switch_points_ = 0;
  // Since the latest switch point.
  pid_t watched_ = 0;
  int looks_asleep_ = 0;
  std::optional<uint64_t> first_time_;
  uint64_t sampled_time_ = 0;
};

}  // namespace hsarr::chooser
