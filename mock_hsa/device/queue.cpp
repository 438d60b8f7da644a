#include "mock_hsa/device/queue.h"

#include "mock_hsa/setup.h"

namespace hsarr::mock {
namespace {

// A queue's memory is a doorbell region like the driver's, its amd_queue_t, and its ring.
constexpr size_t kDoorbells = 1024;
constexpr size_t kDoorbellBytes = kDoorbells * sizeof(uint64_t);
constexpr size_t kRingOffset = kDoorbellBytes + kPageSize;

struct QueueIds : Part {
  uint64_t next = 0;
};

constinit thread_local uint64_t next_placement = 0;

std::atomic_ref<uint16_t> header_of(Packet& packet) { return std::atomic_ref(packet.header); }

}  // namespace

void place_next_queue(uint64_t address) { next_placement = address; }

Queue::Queue(Runtime& runtime, uint32_t size)
    : owner_(runtime),
      memory_(static_cast<std::byte*>(runtime.address_space.allocate_dense(
          kRingOffset + size * sizeof(Packet), kDoorbellBytes))),
      size_(size) {
  require(memory_, "there is no memory for the ring", HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  const uint64_t wanted = std::exchange(next_placement, 0);
  void* const placed = wanted ? runtime.address_space.allocate_at(wanted, kPageSize) : nullptr;
  indices_ = abi_ = static_cast<amd_queue_t*>(placed ? placed : memory_ + kDoorbellBytes);
  ring_ = reinterpret_cast<Packet*>(memory_ + kRingOffset);
  for (Packet& packet : std::span(ring_, size)) packet.header = HSA_PACKET_TYPE_INVALID;
  abi_->hsa_queue.type = HSA_QUEUE_TYPE_MULTI;
  abi_->hsa_queue.features = HSA_QUEUE_FEATURE_KERNEL_DISPATCH;
  abi_->hsa_queue.base_address = ring_;
  abi_->hsa_queue.size = size;
  abi_->hsa_queue.id = runtime.part<QueueIds>().next++;
  abi_->queue_properties = AMD_QUEUE_PROPERTIES_IS_PTR64;
  abi_->read_dispatch_id_field_base_byte_offset = offsetof(amd_queue_t, read_dispatch_id);
}

Queue::~Queue() {
  if (auto* doorbell = owner_.objects.find<Signal>(own_doorbell_)) {
    owner_.part<Scheduler>().callbacks.drop_handlers(own_doorbell_);
    owner_.objects.destroy(*doorbell);
  }
  owner_.address_space.release(abi_);  // if it was placed apart
  owner_.address_space.release(memory_);
}

Signal& Queue::add_doorbell(Doorbell& target) {
  Signal* doorbell = Signal::create(owner_, 0, model::doorbell_name(name()));
  require(doorbell, "there is no room for its doorbell", HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  doorbell->become_doorbell(target);
  abi_->hsa_queue.doorbell_signal = own_doorbell_ = doorbell->as<hsa_signal_t>();
  return *doorbell;
}

void Queue::alias(const Queue& other) {
  std::memcpy(abi_, other.abi_, sizeof *abi_);
  indices_ = other.abi_;
}

uint64_t& Queue::doorbell_register() const {
  return reinterpret_cast<uint64_t*>(memory_)[abi_->hsa_queue.id % kDoorbells];
}

bool Queue::is_published(uint64_t index) const {
  return Packet{header_of(slot(index)).load(std::memory_order_acquire)}.is_published();
}

void Queue::publish(uint64_t index, const Packet& packet) const {
  constexpr size_t kHeader = sizeof packet.header;
  api::bytes_of(packet).copy(reinterpret_cast<char*>(&slot(index)) + kHeader,
                             sizeof packet - kHeader, kHeader);
  header_of(slot(index)).store(packet.header, std::memory_order_release);
}

void Queue::consume(uint64_t index) const {
  header_of(slot(index)).store(HSA_PACKET_TYPE_INVALID, std::memory_order_release);
  read_index().store(index + 1, std::memory_order_release);
}

}  // namespace hsarr::mock
