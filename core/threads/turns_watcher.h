// Preempts a thread that reaches no switch point, while another thread needs the turn.
//
// Two such threads can be stopped at a place that is the same in every run, by a signal whose
// handler waits for the next turn: one that sleeps in a futex call of its own (libgomp makes them
// inline), and one whose registers and stack keep repeating, which is a spin loop.
//
// Any other thread is detached: it loses the turn but runs on, until it next enters hsarr. That is
// still exact if it was only blocked, or touches nothing that other threads use.
#pragma once

#include "core/threads/turns.h"

namespace hsarr::threads {

class Watcher {
 public:
  static void start(Turns& turns);

 private:
  explicit Watcher(Turns& turns) : turns_(turns) {}

  void look();
  void look_at(const Turns::Lock& lock, ThreadSlot& running, int factor);
  void detach(const Turns::Lock& lock, ThreadSlot& running, SwitchReason reason);

  Turns& turns_;
  uint64_t switch_points_ = 0;
  // Since the latest switch point.
  int looks_asleep_ = 0;
  std::optional<uint64_t> first_time_;
  uint64_t sampled_time_ = 0;
};

}  // namespace hsarr::threads
