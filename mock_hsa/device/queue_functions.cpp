// The API's queues: their lives, indices and properties.
#include <bit>

#include "mock_hsa/device/queue.h"
#include "mock_hsa/runtime/simulated.h"

namespace hsarr::mock {
namespace {

struct QueueNotifier : Part {
  hsa_amd_runtime_queue_notifier function = nullptr;
  void* data = nullptr;
};

// Like a signal's value, an index may be asked for whether or not the runtime is open.
template <class Use>
auto with_queue(const hsa_queue_t* handle, Use use) {
  const Locked runtime(kOpenOrNot);
  return use(runtime->objects.get<Queue>(handle));
}

uint64_t load_read_index(const hsa_queue_t* handle) {
  Locked runtime(kOpenOrNot);
  if (polls_matter) note_poll(runtime, api::to_word(handle));
  return runtime->objects.get<Queue>(handle).read_index();
}

HardwareQueue& get_hardware(Runtime& runtime, const hsa_queue_t* handle) {
  HardwareQueue* queue = runtime.objects.get<Queue>(handle).hardware();
  if (!queue) refuse(HSA_STATUS_ERROR_INVALID_QUEUE, "a soft queue has no such property");
  return *queue;
}

std::vector<uint32_t> all_compute_units(const Agent& gpu) {
  const auto units = gpu.attribute<uint32_t>(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT);
  std::vector<uint32_t> mask(units / 32, UINT32_MAX);
  if (units % 32 != 0) mask.push_back((1U << units % 32) - 1);
  return mask;
}

}  // namespace

hsa_status_t simulated::hsa_queue_create(hsa_agent_t gpu, uint32_t size, hsa_queue_type32_t type,
                                         void (*on_error)(hsa_status_t, hsa_queue_t*, void*),
                                         void* data, uint32_t private_segment_size,
                                         uint32_t /*group_segment_size*/, hsa_queue_t** handle) {
  Locked runtime;
  require(handle, "the pointer for the queue is null");
  const HardwareQueue::Request request{gpu, size, type, on_error, data, private_segment_size};
  if (const hsa_status_t status = HardwareQueue::check(*runtime, request)) return status;
  const HardwareQueue& queue = HardwareQueue::open(*runtime, request);
  *handle = queue.as<hsa_queue_t*>();

  // The cooperative queue is the only one that the simulator makes on its own account.
  const auto notify = runtime->part<QueueNotifier>().function;
  void* notify_data = runtime->part<QueueNotifier>().data;
  if (notify && type == HSA_QUEUE_TYPE_COOPERATIVE && !queue.is_shared()) {
    runtime.while_unlocked([&] { notify(*handle, gpu, notify_data); });
  }
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_runtime_queue_create_register(
    hsa_amd_runtime_queue_notifier function, void* data) {
  const Locked runtime;
  auto& notifier = runtime->part<QueueNotifier>();
  require(!notifier.function, "a notifier is already registered", HSA_STATUS_ERROR);
  notifier.function = function;
  notifier.data = data;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_soft_queue_create(hsa_region_t region, uint32_t size,
                                              hsa_queue_type32_t type, uint32_t features,
                                              hsa_signal_t doorbell, hsa_queue_t** handle) {
  const Locked runtime;
  require(handle && region.handle && doorbell.handle, "the region, doorbell or pointer is null");
  require(std::has_single_bit(size), "the size is not a power of two");
  require(type <= HSA_QUEUE_TYPE_SINGLE, "a soft queue cannot have that type");
  require(features != 0, "the queue has no features");
  get_region(*runtime, region);
  Signal::get(*runtime, doorbell);
  hsa_queue_t& queue = Queue::create<Queue>(*runtime, size).abi().hsa_queue;
  queue.type = type;
  queue.features = features;
  queue.doorbell_signal = doorbell;
  *handle = &queue;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_queue_destroy(hsa_queue_t* handle) {
  Locked runtime;
  require(handle, "the queue is null");
  const auto is_free = [&] {
    const auto* queue = runtime->objects.find<Queue>(handle);
    return !queue || !queue->in_use_elsewhere();
  };
  const auto describe = [] { return "the queue's intercept handlers to return"; };
  if (!is_free() && !runtime->part<Scheduler>().block(runtime, {is_free, describe})) {
    return HSA_STATUS_ERROR_NOT_INITIALIZED;
  }
  // Unfinished packets are dropped, as in ROCr.
  auto& queue = runtime->objects.get<Queue>(handle);
  if (HardwareQueue* hardware = queue.hardware(); hardware == &queue) {
    hardware->release();
  } else {
    runtime->objects.destroy(queue);
  }
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_queue_inactivate(hsa_queue_t* handle) {
  const Locked runtime;
  require(handle, "the queue is null");
  if (HardwareQueue* queue = runtime->objects.get<Queue>(handle).hardware()) queue->suspend();
  return HSA_STATUS_SUCCESS;
}

#define HSARR_LOADS(order)                                                              \
  uint64_t simulated::hsa_queue_load_read_index_##order(const hsa_queue_t* handle) {    \
    return load_read_index(handle);                                                     \
  }                                                                                     \
  uint64_t simulated::hsa_queue_load_write_index_##order(const hsa_queue_t* handle) {   \
    return with_queue(handle, [](Queue& queue) { return queue.write_index().load(); }); \
  }
HSARR_LOADS(relaxed)
HSARR_LOADS(scacquire)

// As in ROCr, only a soft queue's read index is the program's to store.
#define HSARR_STORES(order)                                                                        \
  void simulated::hsa_queue_store_read_index_##order(const hsa_queue_t* handle, uint64_t value) {  \
    with_queue(handle, [&](Queue& queue) {                                                         \
      if (!queue.hardware()) queue.read_index() = value;                                           \
    });                                                                                            \
  }                                                                                                \
  void simulated::hsa_queue_store_write_index_##order(const hsa_queue_t* handle, uint64_t value) { \
    with_queue(handle, [&](Queue& queue) { queue.write_index() = value; });                        \
  }
HSARR_STORES(relaxed)
HSARR_STORES(screlease)

#define HSARR_UPDATES(order)                                                                      \
  uint64_t simulated::hsa_queue_add_write_index_##order(const hsa_queue_t* handle, uint64_t by) { \
    return with_queue(handle, [&](Queue& queue) { return queue.write_index().fetch_add(by); });   \
  }                                                                                               \
  uint64_t simulated::hsa_queue_cas_write_index_##order(const hsa_queue_t* handle,                \
                                                        uint64_t expected, uint64_t value) {      \
    with_queue(handle, [&](Queue& queue) {                                                        \
      queue.write_index().compare_exchange_strong(expected, value);                               \
    });                                                                                           \
    return expected;                                                                              \
  }
HSARR_UPDATES(relaxed)
HSARR_UPDATES(scacquire)
HSARR_UPDATES(screlease)
HSARR_UPDATES(scacq_screl)

// Priorities are accepted, and do not weigh on the order of events.
hsa_status_t simulated::hsa_amd_queue_set_priority(hsa_queue_t* handle,
                                                   hsa_amd_queue_priority_t priority) {
  const Locked runtime;
  require(handle, "the queue is null");
  runtime->objects.get<Queue>(handle);
  require(api::to_word(priority) <= HSA_AMD_QUEUE_PRIORITY_HIGH, "there is no such priority");
  require(!get_hardware(*runtime, handle).is_suspended(), "the queue is suspended",
          HSA_STATUS_ERROR_INVALID_QUEUE);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_queue_cu_set_mask(const hsa_queue_t* handle, uint32_t bits,
                                                  const uint32_t* words) {
  const Locked runtime;
  runtime->objects.get<Queue>(handle);
  require(bits == 0 || words, "the mask is null");
  require(bits % 32 == 0, "the number of bits is not a multiple of 32");
  HardwareQueue& queue = get_hardware(*runtime, handle);
  std::vector<uint32_t> mask = all_compute_units(queue.gpu());
  const bool paired =
      kRocm6 && queue.gpu().attribute<uint32_t>(HSA_AGENT_INFO_WAVEFRONT_SIZE) == 32;
  for (size_t at = 0; bits != 0 && at < mask.size(); ++at) {
    mask[at] &= at < bits / 32 ? words[at] : 0;
    require(!paired || ((mask[at] ^ mask[at] >> 1) & 0x5555'5555) == 0,
            "this GPU's compute units go in pairs");
  }
  queue.cu_mask = std::move(mask);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_queue_cu_get_mask(const hsa_queue_t* handle, uint32_t bits,
                                                  uint32_t* words) {
  const Locked runtime;
  require(words, "the mask is null");
  runtime->objects.get<Queue>(handle);
  require(bits != 0 && bits % 32 == 0, "the number of bits is not a positive multiple of 32");
  const HardwareQueue& queue = get_hardware(*runtime, handle);
  const auto mask = queue.cu_mask.empty() ? all_compute_units(queue.gpu()) : queue.cu_mask;
  for (size_t at = 0; at < bits / 32; ++at) words[at] = at < mask.size() ? mask[at] : 0;
  return HSA_STATUS_SUCCESS;
}

#if HSA_API_TABLE_MAJOR_VERSION >= 3 && HSA_AMD_EXT_API_TABLE_STEP_VERSION >= 2
hsa_status_t simulated::hsa_amd_queue_get_info(hsa_queue_t* handle,
                                               hsa_queue_info_attribute_t attribute, void* value) {
  const Locked runtime;
  const HardwareQueue& queue = get_hardware(*runtime, handle);
  require(api::to_word(attribute) <= HSA_AMD_QUEUE_INFO_DOORBELL_ID, "there is no such attribute");
  require(value, "the buffer for the value is null");
  *static_cast<uint64_t*>(value) = attribute == HSA_AMD_QUEUE_INFO_AGENT
                                       ? queue.gpu().handle()
                                       : api::to_word(&queue.doorbell_register());
  return HSA_STATUS_SUCCESS;
}
#endif

}  // namespace hsarr::mock
