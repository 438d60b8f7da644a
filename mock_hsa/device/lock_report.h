// The watchdog's words for threads that wait for ordinary locks.
#pragma once

#include <string>

#include "core/inspect/lock_waits.h"

namespace hsarr::mock {

constexpr std::string_view kCircleOfWaits = "threads wait for one another";

std::string name_of_thread(pid_t thread, pid_t callback_thread);

// Given that every thread is parked: whether one waits for a lock, and none for another process.
bool is_stuck_on_locks(const std::vector<inspect::LockWait>& waits);

// A line for each.
std::vector<std::string> describe_lock_waits(const std::vector<inspect::LockWait>& waits,
                                             pid_t callback_thread);

[[noreturn]] void report_deadlock(std::string_view headline, const std::vector<std::string>& lines);

}  // namespace hsarr::mock
