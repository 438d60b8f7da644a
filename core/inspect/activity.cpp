#include "core/inspect/activity.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <string_view>
#include <tuple>

#include "core/base/old_libc.h"
#include "core/base/sanitizer.h"

namespace hsarr::inspect {
namespace {

// ThreadSanitizer sleeps by a system call that the C library no longer uses.
constexpr long kSanitizersSleep = SYS_nanosleep;

using ThreadText = std::array<char, 256>;

// The start of one of a thread's files, or zeros. It allocates nothing, so that looking at a thread
// leaves the heap as it was.
ThreadText read_about(pid_t thread, const char* name) {
  std::array<char, 64> path{};
  std::snprintf(path.data(), path.size(), "/proc/self/task/%d/%s", thread, name);
  ThreadText text{};
  const int file = open(path.data(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return text;
  std::ignore = read(file, text.data(), text.size() - 1);
  close(file);
  return text;
}

// The kernel goes on naming a thread's system call while the thread is being woken, which takes
// long if its processor is asleep or virtual. Only its state shows that.
bool is_runnable(pid_t thread) {
  const ThreadText text = read_about(thread, "stat");
  const char* const end_of_name = std::strrchr(text.data(), ')');
  return end_of_name && std::string_view(end_of_name).starts_with(") R");
}

}  // namespace

std::vector<pid_t> list_threads() {
  std::vector<pid_t> threads;
  DIR* folder = opendir("/proc/self/task");
  if (!folder) return threads;
  while (const dirent* entry = readdir(folder)) {
    const auto thread = static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10));
    if (thread > 0 && !(under_thread_sanitizer() && SystemCall(thread).number == kSanitizersSleep))
      threads.push_back(thread);
  }
  closedir(folder);
  return threads;
}

bool is_there_to_stay(pid_t thread) {
  constexpr uint64_t kLongerWork = 5'000'000;
  constexpr int kMostLooks = 10'000;  // a debugger may have stopped it
  const uint64_t first_time = processor_time_of(thread);
  for (int looks = 0; looks < kMostLooks; ++looks, usleep(100)) {
    const long call = SystemCall(thread).number;
    if (tgkill(getpid(), thread, 0) != 0) return false;
    if (under_thread_sanitizer() && call == kSanitizersSleep) return false;
    const bool may_be_ending = call == SYS_exit || call == SYS_madvise || call == SYS_munmap;
    if ((call >= 0 && !may_be_ending) || processor_time_of(thread) > first_time + kLongerWork)
      break;
  }
  return true;
}

uint64_t processor_time_of(pid_t thread) {
  // The kernel's encoding of a thread's clock, which pthread_getcpuclockid gives only by pthread_t.
  const auto clock = static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3 | 6);
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * uint64_t{1'000'000'000} + time.tv_nsec;
}

SystemCall::SystemCall(pid_t thread) {
  ThreadText text = read_about(thread, "syscall");
  is_known = text[0] != '\0';
  if (text[0] < '0' || text[0] > '9' || is_runnable(thread)) return;
  char* at = text.data();
  number = std::strtol(at, &at, 10);
  for (uint64_t& arg : args) arg = std::strtoull(at, &at, 0);
  std::strtoull(at, &at, 0);  // the stack pointer
  code = std::strtoull(at, &at, 0);
}

bool SystemCall::is_endless_futex_wait() const {
  const int command = static_cast<int>(args[1]) & FUTEX_CMD_MASK;
  return number == SYS_futex && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) &&
         args[3] == 0;
}

Activity activity_of(pid_t thread) {
  const SystemCall call(thread);
  if (call.number < 0) return Activity::running;
  return call.is_endless_futex_wait() ? Activity::parked : Activity::asleep;
}

}  // namespace hsarr::inspect
