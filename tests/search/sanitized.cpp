// Faults that only a sanitizer sees, and only in some orders. With an argument they are mended.
#include <hsa/hsa.h>

#include <atomic>
#include <thread>

namespace {

std::atomic<bool> is_stopped;
int* const kRecords = new int;

void count_a_record() {
  if (is_stopped.load(std::memory_order_relaxed)) return;
  uint64_t now = 0;
  hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &now);
  *kRecords = 1;
}

}  // namespace

int main(int count, char** /*arguments*/) {
  const bool is_mended = count > 1;
  hsa_init();
  std::thread other(count_a_record);
  if (is_mended) other.join();
  is_stopped.store(true, std::memory_order_relaxed);
  delete kRecords;
  if (!is_mended) other.join();
  return hsa_shut_down();
}
