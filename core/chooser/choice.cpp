// Listing a step's options, and taking one.
//
// The default is the first: the thread that is running, then the device's events, then the other
// threads in a ring. So by default nobody is preempted. A thread that is *idle*, waiting in a loop,
// is no option until somebody else has done something, which keeps the number of schedules finite
// and lets every such loop end.
#include <fmt/format.h>

#include <algorithm>

#include "core/chooser/thread_chooser.h"

namespace hsarr::chooser {
namespace {

using namespace std::chrono_literals;

// A thread that could run may be kept waiting for this long in all, as on a busy machine. Longer
// timeouts are taken to mean that the program does not expect them.
constexpr Nanoseconds kMostStolenTime = 100ms;
constexpr Nanoseconds kTimeOfAnIdleRound = 10us;
constexpr Nanoseconds kLongestIdleRound = 10ms;
constexpr Nanoseconds kTimeOfASlice = 100us;
// Finding a spin loop takes as long as this many rounds of any other.
constexpr uint64_t kWeightOfASpin = 5000;

bool only_passes(const Wait& wait) { return !wait.is_over && !wait.timeout; }

}  // namespace

bool ThreadChooser::can_go_on(Thread& thread) const {
  if (thread.state != Thread::State::paused) return false;
  const Wait& wait = *thread.wait;
  return only_passes(wait) || (wait.is_over && wait.is_over()) ||
         (thread.deadline && *thread.deadline <= now()) ||
         (wait.is_cancellable && thread.is_cancelled);
}

Thread* ThreadChooser::give_turn() {
  while (true) {
    list_options();
    if (options_.empty() && !list_options_when_idle()) return nullptr;
    if (options_.empty()) continue;
    const Option option = choose();
    Thread* const thread = option.thread ? option.thread : carry_out(option.event);
    if (!thread) continue;
    resume(*thread, option.is_early_timeout);
    return thread;
  }
}

void ThreadChooser::list_options() {
  const Inside::Unordered unordered;
  options_.clear();
  view_.events.clear();
  view_.next_due.reset();
  const bool may_go_on = latest_ && !device_acted_last_ && !latest_->is_idle;
  latest_goes_on_ =
      may_go_on && latest_->state == Thread::State::paused && only_passes(*latest_->wait);
  if (latest_goes_on_ && !follower_) return options_.push_back({latest_});
  if (device_) device_->look(view_);
  const auto add_events = [&] {
    for (size_t event = 0; event < view_.events.size(); ++event)
      options_.push_back({nullptr, event});
  };
  latest_goes_on_ = may_go_on && can_go_on(*latest_);
  if (latest_goes_on_) options_.push_back({latest_});
  if (latest_goes_on_ && !follower_) return;

  const bool events_come_last = is_seeded_ || kernel_goes_on_;
  if (!events_come_last) add_events();
  auto at = std::ranges::find(threads_, latest_, [](Thread& one) { return &one; });
  for (size_t left = threads_.size(); left > 0; --left) {
    if (at == threads_.end() || ++at == threads_.end()) at = threads_.begin();
    const bool is_stale = at->is_idle && at->idle_since == progress_;
    if (!(latest_goes_on_ && &*at == latest_) && !is_stale && can_go_on(*at))
      options_.push_back({&*at});
  }
  if (events_come_last) add_events();

  if (options_.empty() || !follower_) return;
  for (Thread& thread : threads_) {
    if (thread.state == Thread::State::paused && thread.deadline && !can_go_on(thread) &&
        stolen_time_ + (*thread.deadline - now()) <= kMostStolenTime) {
      options_.push_back({.thread = &thread, .is_early_timeout = true});
    }
  }
}

std::optional<Nanoseconds> ThreadChooser::next_deadline() const {
  std::optional<Nanoseconds> first;
  if (view_.next_due) first = now() + std::max(*view_.next_due, 1ns);
  for (const Thread& thread : threads_) {
    if (thread.state == Thread::State::paused && thread.deadline && *thread.deadline > now())
      first = std::min(first.value_or(Nanoseconds::max()), *thread.deadline);
  }
  return first;
}

// Lets time pass, or lists an idle thread. False if only real time can bring a change.
bool ThreadChooser::list_options_when_idle() {
  const Inside::Unordered unordered;
  Thread* idle = nullptr;
  for (Thread& thread : threads_) {
    const bool is_better = !idle || thread.switch_points < idle->switch_points;
    if (is_better && thread.is_idle && can_go_on(thread)) idle = &thread;
  }
  const std::optional<Nanoseconds> deadline = next_deadline();
  const Nanoseconds to_deadline = deadline ? *deadline - now() : Nanoseconds::max() / 2;
  const bool spins = idle && idle->wait->manner == Manner::spin;
  const Nanoseconds length =
      idle && !(spins && deadline)
          ? std::min({kTimeOfAnIdleRound * static_cast<int64_t>(++idle_rounds_), kLongestIdleRound,
                      to_deadline})
          : to_deadline;
  if (device_ && device_->notice_idleness(now() - idle_since_ + (spins ? to_deadline : length))) {
    note_progress(true);
    return true;
  }
  if (idle) {
    pass_time(length);
    options_.push_back({idle});
    count_idle_round(*idle, spins ? kWeightOfASpin : 1);
    return true;
  }
  const auto is_detached = [](const Thread& thread) {
    return thread.state == Thread::State::detached;
  };
  if ((is_seeded_ && deadline) || std::ranges::any_of(threads_, is_detached)) return false;
  if (const std::string others = outsiders(!deadline); !others.empty()) {
    note_unordered(others);
    return false;
  }
  if (!deadline) {
    if (reports_stalls_) report_stall("deadlock: no thread can act");
    return false;
  }
  pass_time(length);
  return true;
}

std::string ThreadChooser::text_of(const Option& option) const {
  if (!option.thread) return view_.events[option.event];
  const Wait& wait = *option.thread->wait;
  const std::string_view side = option.is_early_timeout ? "its time is up" : wait.side;
  return side.empty() ? fmt::format("{}@{}", option.thread->name, wait.what)
                      : fmt::format("{}@{} ({})", option.thread->name, wait.what, side);
}

const ThreadChooser::Option& ThreadChooser::choose() {
  // A thread that just goes on, for want of any other option, takes no step.
  if (!follower_ || (options_.size() == 1 && options_[0].thread && options_[0].thread == latest_ &&
                     !device_acted_last_)) {
    return options_.front();
  }
  texts_.clear();
  for (const Option& option : options_) {
    texts_.push_back(
        {text_of(option), option.is_early_timeout || (latest_goes_on_ && !texts_.empty())});
  }
  const std::string anchor = device_acted_last_ ? fmt::format("device+{}", events_)
                             : latest_ ? fmt::format("{}+{}", latest_->name, latest_->switch_points)
                                       : latest_anchor_;
  uint64_t site = 0;
  if (latest_ && follower_->detail() == schedule::Detail::sites) {
    for (const uintptr_t code : latest_->stack) site = (site * 31 + code) % UINT32_MAX;
  }
  const size_t chosen = follower_->choose(texts_, anchor, site);
  if (follower_->detail() == schedule::Detail::whereabouts) {
    note_whereabouts(chosen);
    if (chosen != 0) note_whereabouts(0);
  }
  return options_[chosen];
}

void ThreadChooser::note_whereabouts(size_t option) {
  const Thread* const thread = options_[option].thread;
  if (!thread) return;
  const void* const lock = thread->wait->lock;
  file_->add_whereabouts(option, lock ? number_of(lock) : 0, thread->stack);
}

// Gives the runtime's thread, if the event is for that to carry out.
Thread* ThreadChooser::carry_out(size_t event) {
  const Device::Aftermath aftermath = device_->carry_out(event);
  ++events_;
  device_acted_last_ = true;
  kernel_goes_on_ = aftermath == Device::Aftermath::kernel_goes_on;
  if (kernel_goes_on_) {
    pass_time(kTimeOfASlice);
    if (follower_) follower_->gives_way(schedule::actor_of(view_.events[event]));
  }
  note_progress(true);
  if (aftermath != Device::Aftermath::callback_starts) return nullptr;
  const Inside::Unordered unordered;
  for (Thread& thread : threads_) {
    if (thread.is_runtimes && can_go_on(thread)) return &thread;
  }
  return nullptr;
}

void ThreadChooser::resume(Thread& thread, bool is_early_timeout) {
  const bool goes_on = latest_goes_on_ && &thread == latest_ && !device_acted_last_;
  if (is_early_timeout) {
    stolen_time_ += *thread.deadline - now();
    pass_time(*thread.deadline - now());
  }
  const Wait& wait = *thread.wait;
  const Inside::Unordered unordered;
  const bool timed_out = wait.timeout && !goes_on && !(wait.is_over && wait.is_over());
  if (timed_out) count_idle_round(thread, 1);
  if (thread.is_idle) {
    pass_time(kTimeOfAnIdleRound);
  } else {
    // A loop that waits may well take locks.
    note_progress(!goes_on && !timed_out && wait.is_over && !wait.lock);
  }
  if (!goes_on) thread.pauses = thread.polls = 0;
  thread.is_idle = false;
  thread.state = Thread::State::running;
  running_ = latest_ = &thread;
  device_acted_last_ = kernel_goes_on_ = false;
}

void ThreadChooser::note_progress(bool is_real) {
  ++progress_;
  if (!is_real) return;
  idle_since_ = now();
  idle_rounds_ = futile_rounds_ = 0;
}

}  // namespace hsarr::chooser
