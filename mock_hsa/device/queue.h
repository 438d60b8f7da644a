// Queues. A handle points at a real amd_queue_t, and programs write packets into its ring with no
// call. A soft queue is the base class alone, since the runtime never reads its packets.
#pragma once

#include <span>

#include "mock_hsa/device/scheduler.h"
#include "mock_hsa/device/scratch.h"
#include "mock_hsa/device/signal.h"
#include "mock_hsa/queries/topology.h"

namespace hsarr::mock {

using model::Packet;

class HardwareQueue;

class Queue : public Object {
 public:
  static constexpr ObjectKind kKind{api::Type::queue, "queue", HSA_STATUS_ERROR_INVALID_QUEUE};

  // Adds a queue of this class or a derived one. A queue with a name of its own is the runtime's.
  template <class T>
  static T& create(Runtime& runtime, uint32_t size, const std::string& name = {}) {
    auto queue = std::make_unique<T>(runtime, size);
    const Birth birth{
        .handle = api::to_word(&queue->abi()), .name = name, .internal = !name.empty()};
    return runtime.objects.add(std::move(queue), birth);
  }

  Queue(Runtime& runtime, uint32_t size);
  ~Queue() override;

  // The queue that runs its packets, if any does.
  virtual HardwareQueue* hardware() { return nullptr; }
  // Whether another thread is passing its packets through intercept handlers.
  virtual bool in_use_elsewhere() const { return false; }

  amd_queue_t& abi() const { return *abi_; }
  uint32_t size() const { return size_; }
  std::atomic_ref<uint64_t> read_index() const {
    return std::atomic_ref(const_cast<uint64_t&>(indices_->read_dispatch_id));
  }
  std::atomic_ref<uint64_t> write_index() const {
    return std::atomic_ref(const_cast<uint64_t&>(indices_->write_dispatch_id));
  }
  Packet& slot(uint64_t index) const { return ring_[index % size_]; }
  bool is_published(uint64_t index) const;
  void publish(uint64_t index, const Packet& packet) const;
  // Gives the slot back to the producers.
  void consume(uint64_t index) const;

  // Profilers tell queues apart by bits 3 to 12 of this word's address.
  uint64_t& doorbell_register() const;

 protected:
  Signal& add_doorbell(Doorbell& target);
  // Makes this another handle of that queue, with its ring, its doorbell and its indices.
  void alias(const Queue& other);

  Runtime& owner_;

 private:
  std::byte* memory_;
  amd_queue_t* abi_;
  amd_queue_t* indices_;  // its own, unless it is an alias
  Packet* ring_;
  uint32_t size_;
  hsa_signal_t own_doorbell_{};
};

class HardwareQueue final : public Queue, public Engine, public Doorbell {
 public:
  struct Request {
    hsa_agent_t gpu;
    uint32_t size;
    hsa_queue_type32_t type;
    void (*on_error)(hsa_status_t, hsa_queue_t*, void*);
    void* data;
    uint32_t private_segment_size;
  };
  // Refuses a bad request as hsa_queue_create does. Otherwise, the status of one that cannot be
  // met.
  static hsa_status_t check(Runtime& runtime, const Request& request);
  static uint32_t ring_size(Runtime& runtime, const Request& request);
  // A new queue, or another reference to the GPU's one cooperative queue. Errors and events go by
  // the name of `proxy`, if there is one. A queue that is given a name is the runtime's.
  static HardwareQueue& open(Runtime& runtime, const Request& request, const Queue* proxy = nullptr,
                             std::string_view name = {});
  void release();

  HardwareQueue(Runtime& runtime, uint32_t size) : Queue(runtime, size), Engine(runtime, {}) {}
  ~HardwareQueue() override;

  HardwareQueue* hardware() override { return this; }
  void ring(Locked& runtime, hsa_signal_value_t value) override;
  std::string user_of(hsa_signal_t signal) const override;
  std::string explain() override;

  const Agent& gpu() const { return *gpu_; }
  bool is_shared() const { return references_ > 1; }
  bool is_suspended() const { return suspended_; }
  void suspend();
  void fail(hsa_status_t error);

  struct Dispatch {
    uint64_t index;
    uint64_t kernel_object;
  };
  // The oldest unfinished one, or else the latest.
  std::optional<Dispatch> current_dispatch() const;

  std::vector<uint32_t> cu_mask;
  std::optional<uint32_t> counted_users;  // set if counted queues share it

 private:
  void take_ring(uint64_t value);
  void refill() override;
  void retiring(const Job& job) override;
  void retired(const Job& job) override;
  void halt(std::optional<hsa_status_t> error) override { error ? fail(*error) : suspend(); }
  bool signals_exist(const Job& job);
  // The end of the packets that producers have finished writing, from `next_` on.
  uint64_t published_end() const;

  const Agent* gpu_ = nullptr;
  model::GpuLimits limits_;
  Request request_{};
  hsa_queue_t* public_handle_ = nullptr;
  uint32_t references_ = 1;
  uint64_t next_ = 0;      // the oldest unfinished packet
  uint64_t rung_end_ = 0;  // one past the highest index that the doorbell has named
  bool suspended_ = false;
  bool was_rung_too_far_ = false;
  std::optional<Dispatch> last_dispatch_;
  Scratch scratch_;
};

// Leaves a retiring dispatch's PC samples, if its GPU is being sampled.
void sample_dispatch(Runtime& runtime, const HardwareQueue& queue, const Job& job);
// Once its completion signal has changed.
void note_end_for_samples(Runtime& runtime);
// Of the GPU, in microseconds, or 0 if it is not being sampled.
uint64_t sampling_interval(Runtime& runtime, const Agent& gpu);

}  // namespace hsarr::mock
