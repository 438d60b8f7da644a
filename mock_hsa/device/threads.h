// What the kernel can tell of the process's threads.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

namespace hsarr::mock {

// Without the one that ThreadSanitizer runs. Empty if /proc is not there.
std::vector<pid_t> list_threads();

enum class Activity : uint8_t {
  running,  // or unknown
  asleep,   // and may wake by itself: it sleeps, reads, or waits with a time limit
  parked,   // until another thread acts: it waits for a lock, a condition or a thread's end
};
Activity activity_of(pid_t thread);

// Grows whenever the thread runs.
uint64_t processor_time_of(pid_t thread);

}  // namespace hsarr::mock
