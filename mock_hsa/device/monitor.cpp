#include "mock_hsa/device/monitor.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/inspect/activity.h"
#include "mock_hsa/device/lock_report.h"
#include "mock_hsa/device/queue.h"
#include "mock_hsa/device/running_kernel.h"
#include "mock_hsa/queries/clock.h"
#include "mock_hsa/runtime/segment.h"

namespace hsarr::mock {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::nanoseconds kShortestPause = 1ms;
constexpr std::chrono::nanoseconds kLongestIdlePause = 16ms;

// The program is taken to wait outside HSA when it has slept, or spun, this long with no call.
constexpr auto kAsleepFor = 20ms;
constexpr std::clock_t kSpinningFor = CLOCKS_PER_SEC / 2;
// One that has spun once will do so again, as HIP does for every event that it waits for.
constexpr std::clock_t kSpinningAgainFor = CLOCKS_PER_SEC / 200;

// The watchdog's timeout is divided into looks, every one of which must find the process stuck.
constexpr int kLooks = 8;
// A thread that polls less often than this has time to be doing something else.
constexpr auto kSlowestPollingLoop = 25ms;

}  // namespace

void Monitor::run(Locked& runtime) {
  auto pause = kShortestPause;
  // Many a runtime closes before there is anything to look at.
  if (!scheduler_.next_due_) scheduler_.wake_monitor_.wait_for(runtime, pause);
  while (!scheduler_.stopping_) {
    const uint64_t progress = scheduler_.progress_;
    const bool visited = visits_ != scheduler_.visits_;
    // Under the other policies, the moment at which a plain store is seen must not be left to
    // chance.
    if (runtime_.settings().policy == Policy::automatic || scheduler_.work_in_flight()) {
      scheduler_.advance();
    }
    if (auto* runner = runtime_.find_part<KernelRunner>()) runner->start_threads(runtime);
    if (scheduler_.stopping_) return;
    scheduler_.give_way_if_idle();
    const bool attentive = scheduler_.has_held_work_ || stand_in_for_waiters() ||
                           progress != scheduler_.progress_ || (has_spun_ && visited);
    watch();

    pause = attentive ? kShortestPause : std::min(2 * pause, kLongestIdlePause);
    auto sleep = pause;
    if (const std::optional<uint64_t> due = scheduler_.next_due_) {
      const auto left = static_cast<int64_t>(*due - runtime_.part<Clock>().now());
      sleep = std::clamp<std::chrono::nanoseconds>(std::chrono::nanoseconds(left), 1us, pause);
    }
    scheduler_.wake_monitor_.wait_for(runtime, sleep);
  }
}

bool Monitor::stand_in_for_waiters() {
  if (!scheduler_.leaves_events_to_waiters()) return false;
  const auto now = RealClock::now();
  if (visits_ != scheduler_.visits_ || !scheduler_.waiters_.empty()) {
    visits_ = scheduler_.visits_;
    looks_asleep_ = 0;
    last_awake_ = now;
    processor_time_at_visit_ = std::clock();
    return false;
  }
  if (scheduler_.callback_has_the_turn()) return true;
  // On a busy machine, looks are far apart and one of them proves nothing: the program may only be
  // waiting for the lock that is held here, or for the callback thread to start.
  constexpr int kLooksAsleep = 3;
  const std::vector<pid_t> threads = inspect::list_threads();
  const bool awake = std::any_of(threads.begin(), threads.end(), [&](pid_t thread) {
    return thread != scheduler_.monitor_thread_ &&
           inspect::activity_of(thread) == inspect::Activity::running;
  });
  looks_asleep_ = awake ? 0 : std::min(looks_asleep_ + 1, kLooksAsleep);
  if (looks_asleep_ < kLooksAsleep) {
    last_awake_ = now;
  }
  const bool spins =
      std::clock() - processor_time_at_visit_ >= (has_spun_ ? kSpinningAgainFor : kSpinningFor);
  const bool sleeps = now - last_awake_ >= kAsleepFor;
  if (!spins && !sleeps) return false;
  scheduler_.advance();
  const bool drove = scheduler_.drive();
  if (drove && !sleeps) has_spun_ = true;
  return drove;
}

// Empty unless it is unfinished work that the thread polls.
std::string Monitor::describe_poll(api::Word handle) const {
  if (auto* queue = runtime_.objects.find<Queue>(handle)) {
    const bool stuck = queue->hardware() && !queue->hardware()->explain().empty();
    return stuck ? "the read index of " + queue->name() : "";
  }
  if (scheduler_.user_of({handle}).empty()) return {};
  return runtime_.objects.name_of(api::Type::signal, handle);
}

std::optional<std::vector<std::string>> Monitor::stuck_threads(
    RealClock::duration since_last_look) {
  const std::vector<pid_t> threads = scheduler_.program_threads();
  const auto& waiters = scheduler_.waiters_;
  std::vector<std::string> lines;
  bool all_stuck = !threads.empty();
  for (const pid_t thread : threads) {
    const std::string who = name_of_thread(thread, scheduler_.callback_thread_);
    const auto waiter = std::find_if(waiters.begin(), waiters.end(),
                                     [&](const auto& each) { return each.thread == thread; });
    Scheduler::Polls& polls = scheduler_.polls_[thread];
    const auto recent_polls = static_cast<int64_t>(std::exchange(polls.count, 0));
    // Waits that keep timing out are a polling loop too, however long each one is.
    const bool loops = recent_polls > since_last_look / kSlowestPollingLoop ||
                       (waiter != waiters.end() && waiter->wait->polled == polls.handle);
    const std::string polled = loops && polls.handle ? describe_poll(polls.handle) : "";
    const uint64_t time = inspect::processor_time_of(thread);
    const bool has_run = std::exchange(processor_times_[thread], time) != time;

    if (waiter != waiters.end() && !waiter->wait->timeout && waiter->wait->is_progress) {
      const bool in_call = waiter->call != api::Function::count;
      lines.push_back(fmt::format("{} waits{}{} for {}", who, in_call ? " in " : "",
                                  in_call ? api::info(waiter->call).name : "",
                                  waiter->wait->describe()));
    } else if (!polled.empty()) {
      lines.push_back(fmt::format("{} polls {}", who, polled));
    } else if (has_run || inspect::activity_of(thread) != inspect::Activity::parked) {
      all_stuck = false;
    }
  }
  return all_stuck ? std::optional(lines) : std::nullopt;
}

// Other threads may well go on for ever, so this does not wait until none can.
void Monitor::watch_locks() {
  std::vector<inspect::LockWait> circle = inspect::circle_in(inspect::lock_waits());
  looks_at_circle_ = !circle.empty() && circle == circle_ ? looks_at_circle_ + 1 : 0;
  circle_ = std::move(circle);
  if (looks_at_circle_ >= kLooks)
    report_deadlock(kCircleOfWaits, describe_lock_waits(circle_, scheduler_.callback_thread_));
}

void Monitor::watch() {
  const auto timeout = runtime_.settings().watchdog;
  const auto now = RealClock::now();
  if (timeout == 0ms || (now - last_look_) * kLooks < timeout) return;
  const auto since_last_look = now - std::exchange(last_look_, now);
  watch_locks();

  const bool moved = std::exchange(progress_, scheduler_.progress_) != scheduler_.progress_;
  const bool still = !moved && !scheduler_.work_in_flight() && !scheduler_.has_held_work_ &&
                     !Segment::any_is_shared();
  const std::vector<std::string> stuck_work =
      still ? scheduler_.stuck_work() : std::vector<std::string>();
  // Counting polls slows loads down, so it waits until there is stuck work to poll.
  scheduler_.stalled_ = !stuck_work.empty();
  scheduler_.update_polls_matter();
  if (!still) {
    scheduler_.polls_.clear();
    processor_times_.clear();
    stuck_looks_ = 0;
    return;
  }
  std::optional<std::vector<std::string>> lines = stuck_threads(since_last_look);
  stuck_looks_ = lines ? stuck_looks_ + 1 : 0;
  if (!lines || stuck_looks_ < kLooks) return;

  if (scheduler_.leaves_events_to_waiters() && !scheduler_.ready().empty()) return;
  const std::vector<inspect::LockWait> waits = inspect::lock_waits();
  // Otherwise, whatever the threads wait for may come from outside.
  if (lines->empty() && stuck_work.empty() && !is_stuck_on_locks(waits)) return;
  if (lines->empty()) lines->emplace_back("every thread waits for another, outside HSA");
  const std::vector<std::string> on_locks = describe_lock_waits(waits, scheduler_.callback_thread_);
  lines->insert(lines->end(), on_locks.begin(), on_locks.end());
  lines->insert(lines->end(), stuck_work.begin(), stuck_work.end());
  report_deadlock(fmt::format("nothing has moved for {:g} s, and no thread can act",
                              std::chrono::duration<double>(timeout).count()),
                  *lines);
}

}  // namespace hsarr::mock
