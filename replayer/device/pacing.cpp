// How DeviceReplay keeps held kernels and the program's threads in step. change_series.h says why.
#include "core/base/old_libc.h"
#include "core/base/undisturbed.h"
#include "core/interpose/signal_handlers.h"
#include "replayer/device/device_replay.h"

namespace hsarr::replayer {
namespace {

// Of this thread, until keep_pace() has seen it.
constinit thread_local const RecordedWork* latest_match = nullptr;

// This thread's, since it last submitted work.
constinit thread_local struct {
  Word subject = 0;
  int count = 0;
  uint64_t finished = 0;  // how much work was
  int count_since = 0;
} latest_polls;

}  // namespace

bool DeviceReplay::may_finish(uint64_t work) {
  const Lock lock(lock_);
  const auto found = started_.find(work);
  return found == started_.end() || changes_.may_finish(*found->second.recorded);
}

// A thread that runs or sleeps may be on its way to a write, unless it is known to be marking time.
bool DeviceReplay::may_be_at_work(pid_t thread) const {
  return thread != kThreadsInTurns && !is_exact_ && !polling_.contains(thread) &&
         !pauses_.contains(thread);
}

std::chrono::nanoseconds DeviceReplay::patience(pid_t thread) {
  const Lock lock(lock_);
  return std::chrono::nanoseconds(changes_.patience(may_be_at_work(thread)));
}

void DeviceReplay::give_way(const Idle& program) {
  const Lock lock(lock_);
  // Its author rings next, unless it has been idle for all this time.
  if (!changes_.is_holding()) return overtaken_queues_.clear();
  // A pause ends by itself. HIP 5 locks a kernel for the whole of its launch, so a thread that is
  // behind may be waiting for that.
  for (const auto& [thread, work] : pauses_) {
    if (changes_.is_a_thread_behind(work)) return;
  }
  const auto is_waiting = [&](std::string_view author) {
    const auto thread = authors_.find(author);
    return thread != authors_.end() && std::ranges::count(program.waiting, thread->second) != 0;
  };
  const auto is_at_work = [&](pid_t thread) { return may_be_at_work(thread); };
  changes_.give_way({.is_in_a_wait = waits_in_progress_ != 0,
                     .has_busy_threads = !program.busy.empty(),
                     .may_be_at_work = std::ranges::any_of(program.busy, is_at_work),
                     .is_waiting = is_waiting});
}

bool DeviceReplay::release_held_work() {
  if (const Lock lock(lock_); !changes_.release_early()) return false;
  mock::look_at_held_work();
  return true;
}

// Before work is submitted: what was over by then in the recording is over here too.
void DeviceReplay::catch_up() {
  {
    const Lock lock(lock_);
    const RecordedWork* next = changes_.is_holding() ? queue_.next_of(std::nullopt) : nullptr;
    if (!next || !is_in_order()) return;
    changes_.note_reached_work(next->number);
  }
  mock::look_at_held_work();
}

void DeviceReplay::note_own_work(const Lock& /*lock*/, const RecordedWork& work) {
  latest_match = &work;
  if (!work.claims.empty()) authors_[work.author] = gettid();
}

// After a submission. A thread that ran far ahead could set a word and set it back unseen, and a
// held kernel would then restore the value in between.
void DeviceReplay::keep_pace() {
  const RecordedWork* const work = std::exchange(latest_match, nullptr);
  latest_polls = {};
  const Undisturbed undisturbed;
  std::unique_lock<std::mutex> lock(lock_);
  if (is_played_ || is_exact_) return;
  if (!polling_.empty()) polling_.erase(gettid());
  changes_.drop_changes_made();
  if (work && !is_in_order()) pause_while_ahead(lock, *work);
}

// The others may need a lock of HIP's that this thread has, so it pauses only while they get on.
void DeviceReplay::pause_while_ahead(std::unique_lock<std::mutex>& lock, const RecordedWork& work) {
  constexpr int kMostVainPauses = 16;
  if (!changes_.is_ahead(work)) return void(vain_pauses_ = 0);
  bool has_moved = vain_pauses_ < kMostVainPauses;
  const auto own = pauses_.emplace(gettid(), work.number).first;
  while (has_moved && changes_.is_ahead(work)) {
    const auto pause = std::chrono::nanoseconds(3 * changes_.usual_patience());
    has_moved = work_moved_.wait_for(lock, pause) == std::cv_status::no_timeout;
  }
  pauses_.erase(own);
  ++activity_;
  vain_pauses_ = changes_.is_ahead(work) ? std::min(vain_pauses_ + 1, kMostVainPauses) : 0;
}

void DeviceReplay::before_poll(Word subject) {
  constexpr int kMostLooks = 16;
  constexpr int kPollsOfALoop = 4;
  auto& polls = latest_polls;
  if (polls.subject != subject) polls = {subject};
  const uint64_t finished = finished_;
  if (std::exchange(polls.finished, finished) != finished) polls.count_since = 0;
  // The recorder may have found a word of the host's here, which the host is about to set back.
  const bool looks = polls.count < kMostLooks;
  const bool is_a_loop = polls.count_since < kPollsOfALoop && ++polls.count_since == kPollsOfALoop;
  if ((!looks && !is_a_loop) || is_played_ || is_exact_ || interpose::is_in_signal_handler())
    return;
  const Undisturbed undisturbed;
  const Lock lock(lock_);
  if (is_a_loop) polling_.insert(gettid());
  if (!looks) return;
  ++polls.count;
  changes_.look_for_hosts_writes();
}

}  // namespace hsarr::replayer
