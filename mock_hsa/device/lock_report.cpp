#include "mock_hsa/device/lock_report.h"

#include <fmt/format.h>
#include <hsarr/api/process.h>
#include <linux/futex.h>

#include <algorithm>

#include "core/inspect/activity.h"
#include "core/inspect/names.h"

namespace hsarr::mock {

std::string name_of_thread(pid_t thread, pid_t callback_thread) {
  return thread == callback_thread ? "the runtime's thread, in a callback,"
                                   : fmt::format("thread {}", thread);
}

bool is_stuck_on_locks(const std::vector<inspect::LockWait>& waits) {
  const auto may_wait_for_a_process = [&](pid_t thread) {
    const inspect::SystemCall call(thread);
    return call.is_endless_futex_wait() && (call.args[1] & FUTEX_PRIVATE_FLAG) == 0 &&
           std::ranges::count(waits, thread, &inspect::LockWait::thread) == 0;
  };
  return std::ranges::any_of(waits, [](const auto& wait) { return wait.mutex != 0; }) &&
         std::ranges::none_of(inspect::list_threads(), may_wait_for_a_process);
}

std::vector<std::string> describe_lock_waits(const std::vector<inspect::LockWait>& waits,
                                             pid_t callback_thread) {
  const std::vector<pid_t> threads = inspect::list_threads();
  inspect::Names names;
  std::vector<std::string> lines;
  for (const auto& [thread, awaited, mutex] : waits) {
    const std::string who = name_of_thread(thread, callback_thread);
    const std::string other =
        awaited == callback_thread ? "the runtime's thread" : fmt::format("thread {}", awaited);
    if (mutex == 0) {
      lines.push_back(fmt::format("{} waits for {} to end", who, other));
      continue;
    }
    const inspect::Place place = inspect::Place::of(mutex);
    const std::string symbol = place.library.empty() ? "" : names.of(place);
    const std::string held_by = awaited == thread ? "it holds itself"
                                : std::ranges::count(threads, awaited) == 0
                                    ? other + " held as it ended"
                                    : other + " holds";
    lines.push_back(fmt::format("{} waits for the mutex at {:#x}{}, which {}", who, mutex,
                                symbol.empty() ? "" : " (" + symbol + ")", held_by));
  }
  return lines;
}

void report_deadlock(std::string_view headline, const std::vector<std::string>& lines) {
  report_and_exit(
      kExitDiverged,
      fmt::format(
          "deadlock: {}\n  {}\nHSARR_WATCHDOG sets the seconds to wait, and 0 waits for ever.",
          headline, fmt::join(lines, "\n  ")));
}

}  // namespace hsarr::mock
