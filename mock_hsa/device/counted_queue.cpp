// Counted queues: handles onto a few hardware queues that the runtime keeps for each GPU and
// priority. Handles that share one have the same ring, doorbell and indices.
#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "mock_hsa/device/queue.h"
#include "mock_hsa/runtime/simulated.h"

namespace hsarr::mock {
namespace {

class CountedQueue final : public Queue {
 public:
  using Queue::Queue;
  ~CountedQueue() override { --*shared_->counted_users; }

  void share(HardwareQueue& queue) {
    shared_ = &queue;
    queue.counted_users = queue.counted_users.value_or(0) + 1;
    alias(queue);
  }
  HardwareQueue* hardware() override { return shared_; }

 private:
  HardwareQueue* shared_ = nullptr;  // older than this, and kept until the runtime closes
};

uint32_t positive_variable(const char* name, uint32_t fallback) {
  const std::string_view text = variable(name);
  uint32_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number != 0 ? number : fallback;
}

struct SharedQueues : Part {
  const uint32_t limit = positive_variable("GPU_MAX_HW_QUEUES", 4);
  const uint32_t ring_size = positive_variable("HSA_COUNTED_QUEUE_SIZE", 16384);
  std::map<std::pair<const Agent*, api::Word>, std::vector<HardwareQueue*>> by_priority;
  uint32_t count = 0;
};

}  // namespace

hsa_status_t simulated::hsa_amd_counted_queue_acquire(
    hsa_agent_t agent, hsa_queue_type_t type, hsa_amd_queue_priority_t priority,
    void (*on_error)(hsa_status_t, hsa_queue_t*, void*), void* data, uint64_t /*flags*/,
    hsa_queue_t** handle) {
  const Locked runtime;
  require(handle, "the pointer for the queue is null");
  require(api::to_word(priority) <= HSA_AMD_QUEUE_PRIORITY_HIGH, "there is no such priority");
  require(api::to_word(type) == HSA_QUEUE_TYPE_MULTI, "a counted queue has many producers",
          HSA_STATUS_ERROR_INVALID_QUEUE_CREATION);
  const Agent& gpu = get_gpu(*runtime, agent);
  auto& shared = runtime->part<SharedQueues>();
  std::vector<HardwareQueue*>& queues = shared.by_priority[{&gpu, priority}];
  HardwareQueue* chosen = nullptr;
  if (queues.size() < shared.limit) {
    const HardwareQueue::Request request{agent, shared.ring_size, type, on_error, data, 0};
    if (const hsa_status_t status = HardwareQueue::check(*runtime, request)) return status;
    const std::string name = fmt::format("{}.shared{}", gpu.name(), shared.count++);
    chosen = queues.emplace_back(&HardwareQueue::open(*runtime, request, nullptr, name));
    chosen->abi().queue_properties |= AMD_QUEUE_PROPERTIES_ENABLE_PROFILING;
  } else {
    chosen = std::ranges::min(queues, {}, &HardwareQueue::counted_users);
  }
  auto& queue = Queue::create<CountedQueue>(*runtime, 1);
  queue.share(*chosen);
  *handle = queue.as<hsa_queue_t*>();
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_counted_queue_release(hsa_queue_t* handle) {
  const Locked runtime;
  auto* queue = runtime->objects.find<Queue>(handle);
  require(queue, "the queue is null, or has been released");
  require(dynamic_cast<CountedQueue*>(queue), "it is no counted queue", HSA_STATUS_ERROR);
  runtime->objects.destroy(*queue);
  return HSA_STATUS_SUCCESS;
}

}  // namespace hsarr::mock
