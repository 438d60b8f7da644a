// Intercept queues: a proxy ring over a hardware queue, whose packets pass through tools' handlers
// on the thread that rings the doorbell, last registered handler first.
#include <unistd.h>

#include <algorithm>

#include "core/base/old_libc.h"
#include "mock_hsa/device/queue.h"
#include "mock_hsa/runtime/simulated.h"

namespace hsarr::mock {
namespace {

using Handlers = std::vector<std::pair<hsa_amd_queue_intercept_handler, void*>>;

// The writer has no argument to say which queue it serves, so that goes by thread, as in ROCr.
struct Passage {
  hsa_queue_t* queue;
  uint64_t generation;
  const Handlers& handlers;
  size_t handlers_left;
  uint64_t index;
};
constinit thread_local Passage* passage = nullptr;
constinit thread_local bool ringing = false;

// Sets a thread's variable until the scope ends, by an exception too.
template <class T>
class Scoped {
 public:
  Scoped(T& variable, T value) : variable_(variable), outer_(std::exchange(variable, value)) {}
  ~Scoped() { variable_ = outer_; }

 private:
  T& variable_;
  T outer_;
};

bool is_marker(const Packet& packet) { return packet.is_marker(); }

// How many of the packets that are ready a handler gets in one call.
size_t largest_batch() { return has(Quirk::intercepts_in_batches) ? SIZE_MAX : 1; }

class InterceptQueue final : public Queue, public Doorbell {
 public:
  using Queue::Queue;

  ~InterceptQueue() override {
    owner_.part<Scheduler>().callbacks.cancel(deferred_ring_);
    if (HardwareQueue* beneath = hardware()) beneath->release();
  }

  static InterceptQueue* find(Runtime& runtime, const hsa_queue_t* handle) {
    return dynamic_cast<InterceptQueue*>(runtime.objects.find<Queue>(handle));
  }

  void cover(HardwareQueue& beneath) {
    beneath_ = beneath.handle();
    const hsa_queue_t own = abi().hsa_queue;
    std::memcpy(&abi(), &beneath.abi(), sizeof(amd_queue_t));
    abi().hsa_queue.base_address = own.base_address;
    read_index() = write_index() = 0;
    add_doorbell(*this);
  }

  HardwareQueue* hardware() override {
    return static_cast<HardwareQueue*>(owner_.objects.find<Queue>(beneath_));
  }
  bool in_use_elsewhere() const override { return user_ != 0 && user_ != gettid(); }

  void ring(Locked& runtime, hsa_signal_value_t /*value*/) override {
    if (!ringing) return process(runtime, as<hsa_queue_t*>());
    ring_from_device();
    runtime->part<Scheduler>().notify();
  }

  void ring_from_device() override {
    if (deferred_ring_ != 0) return;
    deferred_ring_ = owner_.part<Scheduler>().post(
        "deferred doorbell of " + name(), [handle = as<hsa_queue_t*>()](Locked& runtime) {
          if (InterceptQueue* queue = find(*runtime, handle)) {
            queue->deferred_ring_ = 0;
            process(runtime, handle);
          }
        });
  }

  // The writer that handlers get: feeds the next handler, and after the last the hardware.
  static void write(const void* packets, uint64_t count);

  Handlers handlers;

 private:
  static void process(Locked& runtime, hsa_queue_t* handle);
  static void rewrite_packets(Locked& runtime, hsa_queue_t* handle);
  static void flush(Locked& runtime, hsa_queue_t* handle);
  size_t make_room(Locked& runtime);

  api::Word beneath_ = 0;
  uint64_t next_ = 0;
  pid_t user_ = 0;               // the one thread that may be processing
  std::deque<Packet> outgoing_;  // rewritten, and not yet in the hardware's ring
  std::optional<uint64_t> retry_barrier_;
  Callbacks::Id deferred_ring_ = 0;
};

// Every function here looks the queue up again after unlocking: a callback may have destroyed it.
void InterceptQueue::process(Locked& runtime, hsa_queue_t* handle) {
  const auto is_free = [&] {
    const InterceptQueue* queue = find(*runtime, handle);
    return !queue || queue->user_ == 0;
  };
  const auto describe = [&] { return "the handlers of " + find(*runtime, handle)->name(); };
  if (!is_free() && !runtime->part<Scheduler>().block(runtime, {is_free, describe})) return;
  InterceptQueue* queue = find(*runtime, handle);
  if (!queue) return;

  const Scoped in_ring(ringing, true);
  queue->user_ = gettid();
  const auto let_go = [&] {
    if (!runtime.owns_lock()) runtime.lock();
    if (InterceptQueue* survivor = find(*runtime, handle)) {
      survivor->user_ = 0;
      runtime->part<Scheduler>().notify();
    }
  };
  try {
    flush(runtime, handle);
    rewrite_packets(runtime, handle);
  } catch (...) {
    let_go();
    throw;
  }
  let_go();
}

void InterceptQueue::rewrite_packets(Locked& runtime, hsa_queue_t* handle) {
  InterceptQueue* queue = find(*runtime, handle);
  if (!queue) return;
  // A slot that is reserved but unwritten ends the turn; its producer will ring again.
  const uint64_t end = queue->write_index();
  while (queue->outgoing_.empty() && queue->next_ < end && queue->is_published(queue->next_)) {
    const Handlers handlers = queue->handlers;
    Passage current{handle, runtime->generation(), handlers, handlers.size(), queue->next_};
    const Scoped in_passage(passage, &current);
    std::vector<Packet> batch;
    for (uint64_t index = current.index;
         batch.size() < std::min<size_t>(largest_batch(), queue->size()) && index < end &&
         queue->is_published(index);
         ++index) {
      batch.push_back(queue->slot(index));
    }
    // As in ROCr, handlers see the ring itself unless the batch wraps around its end.
    const bool wraps = current.index % queue->size() + batch.size() > queue->size();
    const Packet* packets = wraps ? batch.data() : &queue->slot(current.index);
    if (!runtime.while_unlocked([&] { write(packets, batch.size()); })) return;
    queue = find(*runtime, handle);
    if (!queue) return;
    for (size_t done = 0; done < batch.size(); ++done) queue->consume(queue->next_++);
  }
}

void InterceptQueue::write(const void* packets, uint64_t count) {
  if (passage && passage->handlers_left != 0) {
    const Scoped next(passage->handlers_left, passage->handlers_left - 1);
    const auto [handler, data] = passage->handlers[passage->handlers_left];
    return handler(packets, count, passage->index, data, &write);
  }
  Locked runtime(kOpenOrNot);
  if (!passage) {
    return note_misuse(*runtime, {Misuse::Kind::fatal,
                                  "an intercept queue's writer was called outside its handler"});
  }
  InterceptQueue* queue = find(*runtime, passage->queue);
  if (!queue || runtime->generation() != passage->generation) return;
  const bool overflowed = !queue->outgoing_.empty();
  const auto* bytes = static_cast<const char*>(packets);  // they need not be aligned
  for (uint64_t at = 0; at < count; ++at) {
    queue->outgoing_.push_back(api::load<Packet>({bytes + at * sizeof(Packet), sizeof(Packet)}));
  }
  if (!overflowed) flush(runtime, passage->queue);
}

// How many outgoing packets can go now. A rewrite stays whole unless no ring could hold it. If some
// must wait, a barrier in the slot that is always kept free rings the doorbell when it retires.
size_t InterceptQueue::make_room(Locked& runtime) {
  HardwareQueue& beneath = *hardware();
  const size_t wanted =
      outgoing_.size() - std::count_if(outgoing_.begin(), outgoing_.end(), is_marker);
  const size_t free = size() - (beneath.write_index() - beneath.read_index());
  const bool retry_pending = retry_barrier_ && *retry_barrier_ >= beneath.read_index();
  const size_t room = retry_pending ? free : std::max<size_t>(free, 1) - 1;
  if (wanted <= room) return wanted;
  if (!retry_pending) {
    const uint64_t index = beneath.write_index()++;
    retry_barrier_ = index;
    beneath.publish(index, {.header = HSA_PACKET_TYPE_BARRIER_AND | 1 << HSA_PACKET_HEADER_BARRIER,
                            .completion_signal = abi().hsa_queue.doorbell_signal});
    beneath.ring(runtime, static_cast<hsa_signal_value_t>(index));
  }
  return wanted >= size() ? room : 0;
}

void InterceptQueue::flush(Locked& runtime, hsa_queue_t* handle) {
  InterceptQueue* queue = find(*runtime, handle);
  if (queue->outgoing_.empty()) return;
  const size_t count = queue->make_room(runtime);
  const uint64_t first = queue->hardware()->write_index().fetch_add(count);

  // A marker never reaches the hardware. It learns the index of the packet after it, in advance.
  std::vector<Packet> packets;
  std::vector<std::pair<amd_aql_intercept_marker_t, uint64_t>> markers;
  for (auto& outgoing = queue->outgoing_; !outgoing.empty(); outgoing.pop_front()) {
    // One whose packet has to wait, waits with it: a retry barrier may yet take that index.
    if (packets.size() == count && !std::all_of(outgoing.begin(), outgoing.end(), is_marker)) break;
    if (is_marker(outgoing.front())) {
      markers.emplace_back(outgoing.front().as<amd_aql_intercept_marker_t>(),
                           first + packets.size());
    } else {
      packets.push_back(outgoing.front());
    }
  }
  const auto tell_markers = [&, real = queue->hardware()->as<hsa_queue_t*>()] {
    for (const auto& [marker, index] : markers) marker.callback(&marker, real, index);
  };
  if (!markers.empty() && !(runtime.while_unlocked(tell_markers) && find(*runtime, handle))) return;

  if (packets.empty()) return;
  HardwareQueue& beneath = *queue->hardware();
  for (size_t at = 0; at < count; ++at) beneath.publish(first + at, packets[at]);
  beneath.ring(runtime, static_cast<hsa_signal_value_t>(first + count - 1));
}

}  // namespace

hsa_status_t simulated::hsa_amd_queue_intercept_create(
    hsa_agent_t gpu, uint32_t size, hsa_queue_type32_t type,
    void (*on_error)(hsa_status_t, hsa_queue_t*, void*), void* data, uint32_t private_segment_size,
    uint32_t /*group_segment_size*/, hsa_queue_t** handle) {
  const Locked runtime;
  require(handle, "the pointer for the queue is null");
  const HardwareQueue::Request request{gpu, size, type, on_error, data, private_segment_size};
  if (const hsa_status_t status = HardwareQueue::check(*runtime, request)) return status;
  auto& proxy =
      Queue::create<InterceptQueue>(*runtime, HardwareQueue::ring_size(*runtime, request));
  proxy.cover(HardwareQueue::open(*runtime, request, &proxy));
  *handle = proxy.as<hsa_queue_t*>();
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_queue_intercept_register(hsa_queue_t* handle,
                                                         hsa_amd_queue_intercept_handler handler,
                                                         void* data) {
  const Locked runtime;
  require(handler, "the handler is null");
  auto* queue = dynamic_cast<InterceptQueue*>(&runtime->objects.get<Queue>(handle));
  if (!queue) refuse(HSA_STATUS_ERROR_INVALID_QUEUE, "it is no intercept queue");
  queue->handlers.emplace_back(handler, data);
  return HSA_STATUS_SUCCESS;
}

}  // namespace hsarr::mock
