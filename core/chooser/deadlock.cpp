// Telling that nothing more will happen, and saying who waits for what.
#include <fmt/format.h>
#include <hsarr/api/process.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <algorithm>

#include "core/chooser/thread_chooser.h"
#include "core/inspect/activity.h"
#include "core/inspect/names.h"

namespace hsarr::chooser {
namespace {

constexpr uint64_t kRoundsOfALivelock = 1'000'000;
constexpr uint64_t kJumpsPerLookForThreads = 256;

}  // namespace

bool ThreadChooser::has_children() {
  siginfo_t info{};
  return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 && info.si_pid == 0;
}

std::string ThreadChooser::outsiders(bool is_thorough) {
  if (shares_memory_ || (device_ && device_->is_shared()) || has_children())
    return "a wait that another process could end";
  itimerval alarm{};
  if (getitimer(ITIMER_REAL, &alarm) == 0 && timerisset(&alarm.it_value) && is_thorough)
    return "a wait that an alarm could end";
  if (!is_thorough && looks_for_outsiders_++ % kJumpsPerLookForThreads != 0) return {};
  for (const pid_t id : inspect::list_threads()) {
    if (id == watcher_ || id == vanishing_ || id == getpid() ||
        std::ranges::find(threads_, id, &Thread::id) != threads_.end() ||
        !inspect::is_there_to_stay(id)) {
      continue;
    }
    looks_for_outsiders_ = 0;
    return "a wait that a thread outside the schedule could end";
  }
  return {};
}

std::vector<Thread*> ThreadChooser::awaited_by(const Thread& thread) {
  std::vector<Thread*> awaited;
  if (thread.state != Thread::State::paused) return awaited;
  const Wait& wait = *thread.wait;
  if (!wait.is_over || !(wait.lock || wait.joined) || wait.is_over()) return awaited;
  for (Thread& other : threads_) {
    if (other.handle == wait.joined || std::ranges::count(other.held, wait.lock) != 0)
      awaited.push_back(&other);
  }
  return awaited;
}

// Other threads may well go on for ever, so this does not wait until none can.
void ThreadChooser::check_for_circle(Thread& thread) {
  std::vector<Thread*> reached = awaited_by(thread);
  // One that waits for its own lock may count on another to unlock it.
  std::erase(reached, &thread);
  for (size_t at = 0; at < reached.size() && reports_stalls_; ++at) {
    if (reached[at] == &thread) report_stall("deadlock: threads wait for one another");
    if (reached[at]->deadline) continue;
    for (Thread* const next : awaited_by(*reached[at])) {
      if (std::ranges::count(reached, next) == 0) reached.push_back(next);
    }
  }
}

void ThreadChooser::count_idle_round(const Thread& thread, uint64_t weight) {
  futile_rounds_ += weight;
  if (futile_rounds_ < kRoundsOfALivelock) return;
  futile_rounds_ = 0;
  // Many calls, or much polling, may be all that the program wants to do.
  const Wait& wait = *thread.wait;
  const bool says_that_it_waits =
      wait.timeout || wait.manner == Manner::yield || wait.manner == Manner::spin;
  const bool has_stuck_work = device_ && !device_->stuck_work().empty();
  const bool has_detached =
      std::ranges::count(threads_, Thread::State::detached, &Thread::state) != 0;
  if (reports_stalls_ && !has_detached && ((says_that_it_waits && !is_seeded_) || has_stuck_work) &&
      outsiders(true).empty()) {
    report_stall("deadlock: threads only wait in loops, and nothing else happens");
  }
}

size_t ThreadChooser::number_of(const void* lock) {
  return lock_numbers_.try_emplace(lock, lock_numbers_.size() + 1).first->second;
}

void ThreadChooser::report_stall(const std::string& headline) {
  inspect::Names names;
  const auto name_of = [&](const void* lock) {
    const inspect::Place place = inspect::Place::of(reinterpret_cast<uintptr_t>(lock));
    const std::string symbol = inspect::is_users(place) ? names.of(place) : "";
    return fmt::format(fmt::runtime(symbol.empty() ? "lock#{}" : "lock#{} ({})"), number_of(lock),
                       symbol);
  };
  std::string message = headline;
  for (Thread& thread : threads_) {
    if (thread.state != Thread::State::paused || thread.wait->manner == Manner::at_rest) continue;
    const Wait& wait = *thread.wait;
    if (&thread == this_thread.thread) inspect::capture(thread.stack);
    std::vector<std::string> awaited;
    for (const Thread* const other : awaited_by(thread)) awaited.push_back(other->name);
    const bool is_blocked = wait.is_over && !wait.is_over();
    message +=
        fmt::format("\n  {} {} {}", thread.is_runtimes ? "the runtime's thread" : thread.name,
                    is_blocked ? "waits in" : "is at", wait.what);
    if (is_blocked && wait.describe) message += " for " + wait.describe();
    if (is_blocked && wait.joined) message += fmt::format(" for {}", fmt::join(awaited, ""));
    if (is_blocked && wait.lock) {
      message +=
          awaited.empty()
              ? fmt::format(" for {}, which no living thread holds", name_of(wait.lock))
              : fmt::format(" for {}, held by {}", name_of(wait.lock), fmt::join(awaited, " and "));
    }
    if (const std::string calls = names.of_calls(thread.stack); !calls.empty())
      message += "\n    " + calls;
    for (const void* const lock : thread.held) message += "\n    it holds " + name_of(lock);
  }
  if (device_) {
    for (const std::string& line : device_->stuck_work()) message += "\n  " + line;
  }
  report_and_exit(kExitDiverged, message);
}

}  // namespace hsarr::chooser
