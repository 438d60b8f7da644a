// Faults that only a sanitizer sees, and only in some orders. The argument `mended` mends them.
#include <hsa/hsa.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <string_view>
#include <thread>

#include "core/chooser/raw_call.h"

namespace {

using hsarr::chooser::raw_call;

std::atomic<bool> is_stopped;
int* const kRecords = new int;

void count_a_record() {
  if (is_stopped.load(std::memory_order_relaxed)) return;
  uint64_t now = 0;
  hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &now);
  *kRecords = 1;
}

// No fault: a long wait for a semaphore like a sanitizer's own, whose word ends as it began.
int take_a_token() {
  auto* const tokens = static_cast<volatile int*>(
      mmap(nullptr, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  if (fork() == 0) {
    const timespec delay{0, 50'000'000};
    raw_call(SYS_nanosleep, reinterpret_cast<long>(&delay), 0, 0);
    *tokens = 1;
    raw_call(SYS_futex, reinterpret_cast<long>(tokens), FUTEX_WAKE, 1);
    _exit(0);
  }
  while (*tokens == 0) raw_call(SYS_futex, reinterpret_cast<long>(tokens), FUTEX_WAIT, 0);
  *tokens = 0;
  wait(nullptr);
  return hsa_shut_down();
}

}  // namespace

int main(int count, char** arguments) {
  const std::string_view argument = count > 1 ? arguments[1] : "";
  const bool is_mended = argument == "mended";
  hsa_init();
  if (argument == "token") return take_a_token();
  std::thread other(count_a_record);
  if (is_mended) other.join();
  is_stopped.store(true, std::memory_order_relaxed);
  delete kRecords;
  if (!is_mended) other.join();
  return hsa_shut_down();
}
