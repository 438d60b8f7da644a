#include "core/inspect/lock_waits.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <optional>

#include "core/inspect/activity.h"

namespace hsarr::inspect {
namespace {

// Through the kernel, since the word may be the last of its mapping. A sanitizer must not take that
// for a read by the program, so this is no call of the C library's function.
pid_t owner_of_mutex(uintptr_t address) {
  pthread_mutex_t mutex{};
  const iovec to{&mutex, sizeof mutex};
  const iovec from{reinterpret_cast<void*>(address), sizeof mutex};
  if (syscall(SYS_process_vm_readv, getpid(), &to, 1, &from, 1, 0) != sizeof mutex) return 0;
  constexpr int kContended = 2;
  constexpr int kPlainKinds = 3 | 256 | 512;  // the type, and two bits about lock elision
  const auto& fields = mutex.__data;
  const bool is_mutex =
      fields.__lock == kContended && fields.__nusers > 0 && (fields.__kind & ~kPlainKinds) == 0;
  return is_mutex ? fields.__owner : 0;
}

std::optional<LockWait> wait_of(pid_t thread, const std::vector<pid_t>& threads) {
  const SystemCall call(thread);
  if (!call.is_endless_futex_wait()) return {};
  const auto value = static_cast<pid_t>(call.args[2]);
  if ((call.args[1] & FUTEX_PRIVATE_FLAG) == 0) {
    if (value <= 2 || std::ranges::count(threads, value) == 0) return {};
    return LockWait{thread, value};
  }
  const pid_t owner = call.args[1] == FUTEX_WAIT_PRIVATE ? owner_of_mutex(call.args[0]) : 0;
  if (owner <= 0) return {};
  return LockWait{thread, owner, call.args[0]};
}

}  // namespace

std::vector<LockWait> lock_waits() {
  const std::vector<pid_t> threads = list_threads();
  std::vector<LockWait> waits;
  for (const pid_t thread : threads) {
    if (const std::optional<LockWait> wait = wait_of(thread, threads)) waits.push_back(*wait);
  }
  return waits;
}

std::vector<LockWait> circle_in(const std::vector<LockWait>& waits) {
  for (const LockWait& first : waits) {
    std::vector<LockWait> path{first};
    while (path.size() <= waits.size()) {
      const auto next = std::ranges::find(waits, path.back().awaited, &LockWait::thread);
      if (next == waits.end()) break;
      // A thread that waits for its own lock may count on another to unlock it.
      if (next->thread == first.thread && path.size() > 1 && path[1] != first) return path;
      path.push_back(*next);
    }
  }
  return {};
}

}  // namespace hsarr::inspect
