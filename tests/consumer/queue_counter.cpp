// The tool under test: it counts the queues that a program has been given.
#define AMD_INTERNAL_BUILD  // or the next header looks for files that are not installed
#include <hsa/hsa_api_trace.h>

#include <atomic>

namespace {

std::atomic<int> queues;
decltype(hsa_queue_create)* create_below;

template <class... Args>
hsa_status_t create_and_count(Args... args) {
  const hsa_status_t status = create_below(args...);
  if (status == HSA_STATUS_SUCCESS) ++queues;
  return status;
}

}  // namespace

int queues_counted() { return queues; }

extern "C" bool OnLoad(HsaApiTable* table, uint64_t, uint64_t, const char* const*) {
  queues = 0;
  create_below = table->core_->hsa_queue_create_fn;
  table->core_->hsa_queue_create_fn = create_and_count;
  return true;
}
