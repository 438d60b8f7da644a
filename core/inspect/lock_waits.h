// Which threads wait for which, found from outside: the kernel says which word a thread sleeps on,
// and glibc keeps a mutex's owner beside that word, and a thread's id in the word that a join
// waits on. So it costs a running program nothing.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

namespace hsarr::inspect {

struct LockWait {
  pid_t thread = 0;
  pid_t awaited = 0;    // which holds the lock, or is to be joined. It may have ended.
  uintptr_t mutex = 0;  // 0 for a join

  bool operator==(const LockWait&) const = default;
};

// Those that have no time limit.
std::vector<LockWait> lock_waits();

// Those of them that wait for one another in a circle. Empty if there is none.
std::vector<LockWait> circle_in(const std::vector<LockWait>& waits);

}  // namespace hsarr::inspect
