// The scheduler's dealings with threads: those that wait or poll, and its own two.
#include <fmt/format.h>
#include <hsarr/api/process.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/old_libc.h"
#include "core/inspect/activity.h"
#include "mock_hsa/device/lock_report.h"
#include "mock_hsa/device/monitor.h"
#include "mock_hsa/device/running_kernel.h"
#include "mock_hsa/device/scheduler.h"
#include "mock_hsa/device/standby.h"
#include "mock_hsa/queries/clock.h"
#include "mock_hsa/runtime/segment.h"
#include "mock_hsa/setup.h"

namespace hsarr::mock {
namespace {

using namespace std::chrono_literals;
using RealClock = std::chrono::steady_clock;

// A waiter looks again this often, in case of a plain store.
constexpr std::chrono::nanoseconds kFirstPause = 50us;
constexpr std::chrono::nanoseconds kLongestPause = 2ms;
// Fewer loads than this are taken for a look, not for a loop that needs an event.
constexpr uint64_t kPollsPerEvent = 64;
constexpr int kTimesAsleepToLoseTurn = 50;  // seen at most once a millisecond

constinit thread_local bool is_callback_thread = false;

}  // namespace

bool Scheduler::on_callback_thread() const { return is_callback_thread; }

// Where the order must repeat, a running callback has the process to itself. One that sleeps may
// need a lock that the waiter holds, so it loses its turn.
bool Scheduler::callback_has_the_turn() {
  if (!leaves_events_to_waiters() || !callbacks.busy() || callbacks.restless() ||
      is_callback_thread) {
    return false;
  }
  const auto now = RealClock::now();
  auto& seen = running_callback_;
  if (seen.turn != callbacks.turn()) seen = {callbacks.turn(), now, 0};
  if (now - seen.last_look >= 1ms && callbacks.entered() &&
      seen.times_asleep < kTimesAsleepToLoseTurn) {
    seen.last_look = now;
    if (inspect::activity_of(callback_thread_) != inspect::Activity::running) ++seen.times_asleep;
  }
  return seen.times_asleep < kTimesAsleepToLoseTurn;
}

std::vector<pid_t> Scheduler::program_threads() const {
  std::vector<pid_t> threads = inspect::list_threads();
  std::erase(threads, awaits_standby_ ? Standby::get().thread() : monitor_thread_);
  if (const auto* runner = runtime_.find_part<KernelRunner>())
    std::erase_if(threads, [&](pid_t thread) { return runner->owns(thread); });
  if (!callbacks.busy()) std::erase(threads, callback_thread_);
  return threads;
}

bool Scheduler::block(Locked& runtime, const Wait& wait) {
  if (!is_callback_thread) ++visits_;
  const auto waiter = waiters_.insert(waiters_.end(), {gettid(), current_call, &wait});
  const std::optional<bool> in_turns = wait_in_turns(runtime, wait);
  const bool done = in_turns ? *in_turns : keep_waiting(runtime, wait);
  waiters_.erase(waiter);
  if (stopping_) {
    changed_.notify_all();
  } else if (!done) {
    record_poll(wait.polled);
  } else if (wait.is_progress) {
    ++progress_;
  }
  return done;
}

bool Scheduler::keep_waiting(Locked& runtime, const Wait& wait) {
  auto& clock = runtime->part<Clock>();
  const Nanoseconds timeout = wait.timeout.value_or(Nanoseconds::max());
  const auto began = RealClock::now();
  const uint64_t began_on_clock = clock.now();
  // Only a wait for a signal can do without what it waits for.
  const auto is_abandoned = [&, before = abandonments_] {
    return wait.polled != 0 && abandonments_ != before;
  };
  for (Nanoseconds pause = kFirstPause; !stopping_ && !is_abandoned();
       pause = std::min(2 * pause, kLongestPause)) {
    advance();
    if (!callback_has_the_turn()) {
      if (wait.done()) return true;
      if (give_way_if_idle()) continue;
      const bool drove = wait.drives && drive();
      if (drove && !is_within_a_kernel_) {
        // Events that never end must not outlast the timeout.
        if (Nanoseconds(clock.now() - began_on_clock) <= timeout || callbacks.busy()) continue;
        return wait.done();
      }
      // In virtual time there is no need to sit out a wait that nothing can end.
      const Nanoseconds left = timeout - (RealClock::now() - began);
      if (left <= 0ns || (wait.timeout && clock.is_virtual() && !Segment::any_is_shared() &&
                          !drove && !has_running_kernels_ && program_threads().size() == 1)) {
        clock.advance_to(began_on_clock + timeout.count());
        return false;
      }
      pause = std::min(is_within_a_kernel_ ? 1us : pause, left);
    }
    want_threads();
    if (runtime->deferred) {
      runtime.do_deferred();
    } else {
      changed_.wait_for(runtime, pause);
    }
  }
  return false;
}

void abandon_waits() {
  const Locked runtime(kOpenOrNot);
  auto* scheduler = runtime->find_part<Scheduler>();
  if (!scheduler) return;
  ++scheduler->abandonments_;
  scheduler->changed_.notify_all();
}

void Scheduler::record_poll(api::Word handle) {
  if (!stalled_ || handle == 0) return;
  Polls& polls = polls_[gettid()];
  polls.handle = handle;
  ++polls.count;
}

void note_poll(Locked& runtime, api::Word handle) {
  auto* scheduler = runtime->find_part<Scheduler>();
  if (!scheduler || scheduler->stopping_) return;
  scheduler->record_poll(handle);
  if (!scheduler->leaves_events_to_waiters()) return;
  if (!is_callback_thread) ++scheduler->visits_;
  if (++scheduler->idle_polls_ % kPollsPerEvent != 0) return;
  bool driven = false;
  const auto one_event = [&] {
    return std::exchange(driven, true) || !scheduler->drive() || !scheduler->callbacks.busy();
  };
  scheduler->block(runtime, {.done = one_event,
                             .describe = [] { return "a handler to return"; },
                             .drives = false,
                             .is_progress = false});
}

// A search of device events starts thousands of runtimes, and most never call back.
bool Scheduler::lacks_callback_thread() const {
  return !has_callback_thread_ &&
         (runtime_.chooser || policy() != Policy::chosen || !callbacks.empty() || callbacks.busy());
}

void Scheduler::want_threads() {
  if (!stopping_ && (lacks_monitor() || lacks_callback_thread()))
    runtime_.deferred = &start_threads;
}

void Scheduler::serve_as_monitor(Locked& runtime) {
  if (stopping_) return;
  ++threads_at_work_;
  monitor_thread_ = gettid();
  Monitor(*this).run(runtime);
  --threads_at_work_;
  changed_.notify_all();
}

void Scheduler::serve_callbacks(Locked& runtime) {
  if (stopping_) return;
  ++threads_at_work_;
  is_callback_thread = true;
  callback_thread_ = gettid();
  const bool still_open = callbacks.serve(runtime, [&] {
    ++progress_;
    notify();
  });
  if (!still_open) return;
  --threads_at_work_;
  changed_.notify_all();
}

template <bool ForCallbacks>
void* Scheduler::run_thread(void* generation) {
  pthread_setname_np(pthread_self(), ForCallbacks ? "hsarr-callbacks" : "hsarr-monitor");
  Locked runtime(kOpenOrNot);
  if (runtime->generation() != api::to_word(generation)) return nullptr;
  auto& self = runtime->part<Scheduler>();
  ForCallbacks ? self.serve_callbacks(runtime) : self.serve_as_monitor(runtime);
  return nullptr;
}

pthread_t start_own_thread(void* (*body)(void*), void* argument) {
  if (auto* chooser = chooser::Chooser::find()) chooser->starting_runtimes_thread();
  pthread_t thread{};
  if (const int error = pthread_create(&thread, nullptr, body, argument))
    report_and_exit(kExitTrouble, std::string("cannot start a thread: ") + strerror(error));
  return thread;
}

// Without the lock, because tools wrap pthread_create and may call HSA from there.
void Scheduler::start_threads(Locked& runtime) {
  void* generation = api::from_word<void*>(runtime->generation());
  std::vector<pthread_t> threads;
  auto& self = runtime->part<Scheduler>();
  std::vector<void* (*)(void*)> bodies;
  if (self.lacks_callback_thread()) bodies.push_back(&run_thread<true>);
  const bool uses_standby =
      self.lacks_monitor() && self.policy() == Policy::chosen && Standby::get().is_there();
  if (self.lacks_monitor() && !uses_standby) bodies.push_back(&run_thread<false>);
  self.awaits_standby_ |= uses_standby;
  self.has_callback_thread_ |= self.lacks_callback_thread();
  self.has_monitor_ |= self.lacks_monitor();
  const bool still_open = runtime.while_unlocked([&] {
    for (auto* body : bodies) threads.push_back(start_own_thread(body, generation));
  });
  if (still_open && !self.stopping_) {
    self.threads_.insert(self.threads_.end(), threads.begin(), threads.end());
    // Until it has come to rest, the thread would be an option at every step.
    const auto is_at_rest = [&runtime, &self, generation] {
      return runtime->generation() != api::to_word(generation) || self.stopping_ ||
             self.threads_at_work_ != 0;
    };
    if (runtime->chooser)
      runtime.wait_for_turn({.what = "hsa_init", .is_over = is_at_rest, .side = "waiting"});
  } else {
    for (const pthread_t thread : threads) pthread_detach(thread);
  }
}

// The monitor has gone, and a callback may wait for a lock that this thread holds.
void Scheduler::await_threads(Locked& runtime) {
  const bool in_callback = callback_thread_ == gettid();
  const auto have_left = [&] {
    return waiters_.empty() && threads_at_work_ == (in_callback ? 1 : 0);
  };
  const auto patience = runtime->settings().watchdog;
  while (!runtime->chooser && patience != 0ms && !changed_.wait_for(runtime, patience, have_left)) {
    std::vector<inspect::LockWait> waits = inspect::lock_waits();
    waits.push_back({gettid(), callback_thread_});
    std::vector<inspect::LockWait> circle = inspect::circle_in(waits);
    if (std::erase(circle, waits.back()) == 0) continue;
    std::vector<std::string> lines = describe_lock_waits(circle, callback_thread_);
    lines.push_back(
        fmt::format("thread {} waits in hsa_shut_down for the callback to return", gettid()));
    report_deadlock(kCircleOfWaits, lines);
  }
  runtime.await(changed_, have_left, "hsa_shut_down");
}

void Scheduler::stop(Locked& runtime) {
  stopping_ = true;
  runtime->deferred = nullptr;
  callbacks.stop_serving();
  wake_monitor_.notify_one();
  changed_.notify_all();
  await_threads(runtime);
  runtime.while_unlocked([threads = std::move(threads_)] {
    for (const pthread_t thread : threads) {
      pthread_equal(thread, pthread_self()) ? pthread_detach(thread)
                                            : pthread_join(thread, nullptr);
    }
  });
}

void Scheduler::forked() {
  std::construct_at(&changed_);
  std::construct_at(&wake_monitor_);
  callbacks.forked();
  waiters_.clear();
  polls_.clear();
  threads_.clear();
  threads_at_work_ = 0;
  callback_thread_ = monitor_thread_ = 0;
  has_callback_thread_ = has_monitor_ = awaits_standby_ = false;
}

}  // namespace hsarr::mock
