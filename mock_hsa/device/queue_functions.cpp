// The API's queues: their lives, indices and properties.
#include <algorithm>
#include <bit>

#include "core/machine/numbers.h"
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

void require_uncounted(Queue& queue) {
  require(!queue.hardware() || !queue.hardware()->counted_users,
          "that cannot be done to a counted queue", HSA_STATUS_ERROR_INVALID_QUEUE);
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
  require_uncounted(queue);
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
  require_uncounted(runtime->objects.get<Queue>(handle));
  require(api::to_word(priority) <= HSA_AMD_QUEUE_PRIORITY_HIGH, "there is no such priority");
  require(!get_hardware(*runtime, handle).is_suspended(), "the queue is suspended",
          HSA_STATUS_ERROR_INVALID_QUEUE);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_queue_cu_set_mask(const hsa_queue_t* handle, uint32_t bits,
                                                  const uint32_t* words) {
  const Locked runtime;
  require_uncounted(runtime->objects.get<Queue>(handle));
  require(bits == 0 || words, "the mask is null");
  require(bits % 32 == 0, "the number of bits is not a multiple of 32");
  HardwareQueue& queue = get_hardware(*runtime, handle);
  std::vector<uint32_t> mask = all_compute_units(queue.gpu());
  const bool paired = has(Quirk::masks_compute_units_in_pairs) &&
                      queue.gpu().attribute<uint32_t>(HSA_AGENT_INFO_WAVEFRONT_SIZE) == 32;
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

namespace {

using api::newer::QueueDescription;

constexpr auto kNotSupported = static_cast<hsa_status_t>(47);  // HSA_STATUS_ERROR_NOT_SUPPORTED

std::optional<uint64_t> attribute_of(const HardwareQueue& queue, uint32_t attribute) {
  if (attribute > HSA_AMD_QUEUE_INFO_DOORBELL_ID && !has(Quirk::describes_queues_in_full)) {
    return std::nullopt;
  }
  switch (attribute) {
    case HSA_AMD_QUEUE_INFO_AGENT:
      return queue.gpu().handle();
    case HSA_AMD_QUEUE_INFO_DOORBELL_ID:
      return api::to_word(&queue.doorbell_register());
    case HSA_QUEUE_INFO_USE_COUNT:
      return queue.counted_users.value_or(UINT32_MAX);
    case HSA_QUEUE_INFO_HW_ID:
      return queue.abi().hsa_queue.id;
    case HSA_AMD_QUEUE_INFO_PREFETCH_METADATA_DISPATCH_PKT_VERSION_MAJOR:
    case HSA_AMD_QUEUE_INFO_PREFETCH_METADATA_DISPATCH_PKT_VERSION_MINOR:
    case HSA_AMD_QUEUE_INFO_PREFETCH_METADATA_BARRIER_PKT_VERSION_MAJOR:
    case HSA_AMD_QUEUE_INFO_PREFETCH_METADATA_BARRIER_PKT_VERSION_MINOR:
      return 0xff;  // it prefetches no metadata
    case HSA_AMD_QUEUE_INFO_PREFETCH_METADATA_RING_BUFFER:
    case HSA_AMD_QUEUE_INFO_PROPERTIES:
      return 0;
    case HSA_AMD_QUEUE_INFO_ENGINE_TYPE:
      return api::to_word(QueueDescription::Engine::compute);
    case HSA_AMD_QUEUE_INFO_READ_POINTER:
      return api::to_word(&queue.abi().read_dispatch_id);
    case HSA_AMD_QUEUE_INFO_WRITE_POINTER:
      return api::to_word(&queue.abi().write_dispatch_id);
    default:
      return std::nullopt;
  }
}

}  // namespace

hsa_status_t simulated::hsa_amd_queue_get_info(hsa_queue_t* handle, uint32_t attribute,
                                               void* value) {
  const Locked runtime;
  const HardwareQueue& queue = get_hardware(*runtime, handle);
  const api::AttributeInfo* asked = api::find_attribute(api::Domain::queue, attribute);
  require(asked, "there is no such attribute");
  require(value, "the buffer for the value is null");
  // Probing for an attribute that only some releases have is no misuse.
  const std::optional<uint64_t> known = attribute_of(queue, asked->number);
  if (!known) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  api::write_attribute(*asked, std::string(api::bytes_of(*known)), value);
  return HSA_STATUS_SUCCESS;
}

namespace {

template <class Array>
bool is_zero(const Array& reserved) {
  return std::ranges::all_of(reserved, [](auto element) { return element == 0; });
}

hsa_status_t create_described(hsa_agent_t gpu, QueueDescription& wanted) {
  const auto& compute = wanted.compute;
  require(wanted.version == QueueDescription::kVersion, "there is no such version");
  require(is_zero(wanted.reserved_header) && is_zero(wanted.reserved) && wanted.traffic_class == 0,
          "a reserved field is not 0");
  require(std::has_single_bit(wanted.queue_size_bytes), "the size is not a power of two");
  require(api::to_word(wanted.priority) <= HSA_AMD_QUEUE_PRIORITY_HIGH,
          "there is no such priority");
  require(wanted.engine <= QueueDescription::Engine::aie, "there is no such type of engine");
  // As with a driver that cannot give a program an SDMA queue of its own.
  if (wanted.engine != QueueDescription::Engine::compute) {
    return HSA_STATUS_ERROR_INVALID_QUEUE_CREATION;
  }
  require(is_zero(compute.reserved), "a reserved field is not 0");
  require(compute.cu_mask_count % 32 == 0 && (compute.cu_mask_count == 0 || compute.cu_mask),
          "the mask is null, or its number of bits is not a multiple of 32");
  hsa_queue_t* queue = nullptr;
  const hsa_status_t status = simulated::hsa_queue_create(
      gpu, wanted.queue_size_bytes / sizeof(Packet), compute.type, wanted.callback,
      wanted.callback_data, compute.private_segment_size, UINT32_MAX, &queue);
  if (status != HSA_STATUS_SUCCESS) return status;
  try {
    simulated::hsa_amd_queue_cu_set_mask(queue, compute.cu_mask_count, compute.cu_mask);
  } catch (const Refusal&) {
    simulated::hsa_queue_destroy(queue);
    throw;
  }
  wanted.queue = queue;
  return HSA_STATUS_SUCCESS;
}

}  // namespace

// Each queue succeeds or fails by itself, and the call returns the first failure.
hsa_status_t simulated::hsa_amd_queue_create(hsa_agent_t gpu, QueueDescription* list,
                                             uint32_t count) {
  require_open();
  require(list && count != 0, "there are no descriptions");
  Locked()->objects.get<Agent>(gpu);
  hsa_status_t first_failure = HSA_STATUS_SUCCESS;
  for (QueueDescription& wanted : std::span(list, count)) {
    wanted.queue = nullptr;
    const hsa_status_t status =
        as_call(current_call, [&] { return create_described(gpu, wanted); });
    if (first_failure == HSA_STATUS_SUCCESS) first_failure = status;
  }
  return first_failure;
}

// ROCr has graphics drivers' semaphores only on Windows.
hsa_status_t simulated::hsa_amd_external_semaphore_handle_open(hsa_agent_t gpu,
                                                               const void* descriptor,
                                                               api::newer::Semaphore* semaphore) {
  get_gpu(*Locked(), gpu);
  require(descriptor && semaphore, "a pointer is null");
  return kNotSupported;
}

hsa_status_t simulated::hsa_amd_external_semaphore_handle_close(api::newer::Semaphore) {
  require_open();
  refuse(HSA_STATUS_ERROR_INVALID_ARGUMENT, "no semaphore is open");
}

hsa_status_t simulated::hsa_amd_queue_wait_external_semaphore(hsa_queue_t* handle,
                                                              api::newer::Semaphore, uint64_t) {
  get_hardware(*Locked(), handle);
  return kNotSupported;
}

hsa_status_t simulated::hsa_amd_queue_signal_external_semaphore(hsa_queue_t* handle,
                                                                api::newer::Semaphore semaphore,
                                                                uint64_t value) {
  return simulated::hsa_amd_queue_wait_external_semaphore(handle, semaphore, value);
}

}  // namespace hsarr::mock
