#include "mock_hsa/device/threads.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "mock_hsa/runtime/sanitizer.h"

namespace hsarr::mock {
namespace {

// The numbers at the start of one of a thread's files, and zeros after them.
std::array<uint64_t, 5> numbers_in(pid_t thread, const char* name, bool& any) {
  std::array<char, 256> text{};
  const int file =
      open(fmt::format("/proc/self/task/{}/{}", thread, name).c_str(), O_RDONLY | O_CLOEXEC);
  any =
      file >= 0 && read(file, text.data(), text.size() - 1) > 0 && text[0] >= '0' && text[0] <= '9';
  if (file >= 0) close(file);
  std::array<uint64_t, 5> numbers{};
  char* at = text.data();
  for (uint64_t& number : numbers) number = std::strtoull(at, &at, 0);
  return numbers;
}

}  // namespace

std::vector<pid_t> list_threads() {
  std::vector<pid_t> threads;
  DIR* folder = opendir("/proc/self/task");
  if (!folder) return threads;
  while (const dirent* entry = readdir(folder)) {
    const auto thread = static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10));
    // The sanitizer sleeps by a system call that the C library no longer uses.
    bool in_call = false;
    const bool sanitizers =
        under_thread_sanitizer() && numbers_in(thread, "syscall", in_call)[0] == SYS_nanosleep;
    if (thread > 0 && !sanitizers) threads.push_back(thread);
  }
  closedir(folder);
  return threads;
}

Activity activity_of(pid_t thread) {
  bool in_call = false;
  const auto [call, address, operation, value, timeout] = numbers_in(thread, "syscall", in_call);
  if (!in_call) return Activity::running;
  const int command = static_cast<int>(operation) & FUTEX_CMD_MASK;
  const bool waits = call == SYS_futex && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET);
  return waits && timeout == 0 ? Activity::parked : Activity::asleep;
}

uint64_t processor_time_of(pid_t thread) {
  // The kernel's encoding of a thread's clock, which pthread_getcpuclockid gives only by pthread_t.
  const auto clock = static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3 | 6);
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * uint64_t{1'000'000'000} + time.tv_nsec;
}

}  // namespace hsarr::mock
