// The scheduler's dealings with work that a replay holds until the program is idle (setup.h).
#include <algorithm>

#include "core/inspect/activity.h"
#include "mock_hsa/device/scheduler.h"
#include "mock_hsa/setup.h"

namespace hsarr::mock {
namespace {

using namespace std::chrono_literals;

WorkHolder* work_holder = nullptr;  // under the runtime's lock

// A shorter wait is a poll, after which the thread may go on to something else.
constexpr auto kShortestWait = 1ms;
// On a busy machine, a thread that polls and yields gets next to no time on a processor. It shows
// by running only for moments, though it could go on.
constexpr auto kLongestYieldingRun = 20us;
constexpr uint64_t kYieldsOfALoop = 6;

}  // namespace

void hold_work_for(WorkHolder* wanted) {
  const Locked runtime(kOpenOrNot);
  work_holder = wanted;
}

void look_at_held_work() {
  const Locked runtime(kOpenOrNot);
  if (auto* scheduler = runtime->find_part<Scheduler>()) scheduler->notify();
}

// Under the other policies, a test decides when work finishes.
bool Scheduler::is_held(const Job& job) {
  const DeviceWork& work = job.task.identity;
  if (!work_holder || !work.dispatch || runtime_.is_closing()) return false;
  const bool is_allowed = job.started ? runtime_.settings().policy != Policy::automatic ||
                                            work_holder->may_finish(work.id)
                                      : work_holder->may_start(*work.dispatch);
  has_held_work_ |= !is_allowed;
  return !is_allowed;
}

// A copy that waits for held work must not keep back another thread's, which may have come first
// in the recording. HSA promises no order between them.
Engine& Scheduler::lane_for_this_thread(CopyEngine& engine, const std::string& name) {
  const std::thread::id self = std::this_thread::get_id();
  auto& lanes = engine.lanes;
  for (CopyEngine::Lane& lane : lanes) {
    if (!lane.engine->head()) lane.threads.clear();
  }
  auto lane =
      std::ranges::find_if(lanes, [&](const auto& one) { return one.threads.contains(self); });
  if (lane == lanes.end()) {
    lane = std::ranges::find_if(
        lanes, [&](const auto& one) { return !has_held_work_ || one.threads.empty(); });
  }
  if (lane == lanes.end()) {
    lane = lanes.insert(lane, {std::make_unique<Engine>(runtime_, name)});
    engines_.push_back(lane->engine.get());
  }
  lane->threads.insert(self);
  return *lane->engine;
}

// Only a thread's own time counts, on a processor or asleep. One that has been kept from running is
// not idle, though it is then found in a short wait.
Scheduler::Idleness Scheduler::idleness_of(pid_t thread) {
  const auto waiter = std::ranges::find(waiters_, thread, &Waiter::thread);
  if (waiter != waiters_.end() && waiter->wait->timeout.value_or(kShortestWait) >= kShortestWait)
    return waiter->wait->done() ? Idleness::not_yet : Idleness::waits;
  const inspect::SystemCall call(thread);
  const auto now = std::chrono::steady_clock::now();
  const uint64_t time = inspect::processor_time_of(thread);
  ThreadTimes& times = idleness_.threads[thread];
  if (times.at_start == 0) times.at_start = time;
  const Nanoseconds run(time - std::exchange(times.at_last_look, time));
  const Nanoseconds since_last_look = now - std::exchange(times.last_look, now);
  const bool is_parked = call.is_endless_futex_wait();
  const bool is_asleep = waiter != waiters_.end() || (call.number >= 0 && !is_parked);
  if (std::exchange(times.was_asleep, is_asleep) && is_asleep)
    times.asleep += std::max(since_last_look - run, 0ns);
  // One that needs the lock which is held here is only slow.
  if (is_parked && !runtime_.has_lock_at(call.args[0]))
    return run == 0ns ? Idleness::waits : Idleness::not_yet;
  if (call.number < 0 && !is_asleep && run > 0ns && run < kLongestYieldingRun &&
      run * 10 < since_last_look)
    ++times.yields;
  const Nanoseconds patience = work_holder->patience(thread);
  const bool has_had_long = Nanoseconds(time - times.at_start) + times.asleep >= patience ||
                            (now - idleness_.start >= patience && times.yields >= kYieldsOfALoop);
  return has_had_long ? Idleness::has_had_long : Idleness::not_yet;
}

bool Scheduler::give_way_after(Nanoseconds idleness) {
  constexpr pid_t kAll = WorkHolder::kThreadsInTurns;
  if (!has_held_work_ || !work_holder || idleness < work_holder->patience(kAll)) return false;
  work_holder->give_way({.busy = {kAll}});
  note_progress();
  return true;
}

bool Scheduler::give_way_if_idle() {
  if (!has_held_work_ || !work_holder) return false;
  const uint64_t progress = progress_ + work_ids_ + work_holder->activity();
  if (std::exchange(idleness_.progress, progress) != progress) {
    idleness_.start = std::chrono::steady_clock::now();
    for (auto& [thread, times] : idleness_.threads)
      times = {.at_last_look = times.at_last_look, .last_look = times.last_look};
  }
  const std::vector<pid_t> threads = program_threads();
  std::erase_if(idleness_.threads,
                [&](const auto& entry) { return std::ranges::count(threads, entry.first) == 0; });
  // Every thread is looked at, so that the next look can tell whether it has run.
  WorkHolder::Idle program;
  for (const pid_t thread : threads) {
    const Idleness idleness = idleness_of(thread);
    if (idleness == Idleness::waits) program.waiting.push_back(thread);
    if (idleness == Idleness::has_had_long) program.busy.push_back(thread);
  }
  if (program.waiting.size() + program.busy.size() != threads.size()) return false;
  work_holder->give_way(program);
  note_progress();
  return true;
}

}  // namespace hsarr::mock
