// What the kernel can tell of the process's threads.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <vector>

namespace hsarr::inspect {

// Without the one that ThreadSanitizer runs, while that sleeps. Empty if /proc is not there.
std::vector<pid_t> list_threads();
// False for a listed thread that was only ending, or was ThreadSanitizer's between two sleeps. It
// watches the thread until it sleeps, ends, or has worked for longer than those two would.
bool is_there_to_stay(pid_t thread);

// Grows whenever the thread runs. In nanoseconds.
uint64_t processor_time_of(pid_t thread);

// The system call that a thread sleeps in. One that has been woken is in none.
struct SystemCall {
  explicit SystemCall(pid_t thread);

  // For a lock, a condition or a thread's end, with no time limit.
  bool is_endless_futex_wait() const;

  // Without /proc, a thread that gets no processor time must still be found out.
  bool may_be_asleep() const { return !is_known || number >= 0; }

  bool is_known = false;  // /proc said what the thread does
  long number = -1;       // if it is in none
  std::array<uint64_t, 6> args{};
  uintptr_t code = 0;  // just after the instruction
};

enum class Activity : uint8_t {
  running,  // or unknown
  asleep,   // and may wake by itself: it sleeps, reads, or waits with a time limit
  parked,   // until another thread acts: it waits for a lock, a condition or a thread's end
};
Activity activity_of(pid_t thread);

}  // namespace hsarr::inspect
