#include "core/interpose/doorbells.h"

#include <algorithm>

namespace hsarr::interpose {
namespace {

enum class QueueEffect : uint8_t { none, creates, destroys, rings, adds, swaps };

QueueEffect effect_of(Function function) {
  switch (function) {
    case Function::hsa_queue_create:
    case Function::hsa_soft_queue_create:
    case Function::hsa_amd_queue_intercept_create:
      return QueueEffect::creates;
    case Function::hsa_queue_destroy:
      return QueueEffect::destroys;
    case Function::hsa_signal_store_relaxed:
    case Function::hsa_signal_store_screlease:
      return QueueEffect::rings;
    case Function::hsa_queue_add_write_index_relaxed:
    case Function::hsa_queue_add_write_index_scacquire:
    case Function::hsa_queue_add_write_index_screlease:
    case Function::hsa_queue_add_write_index_scacq_screl:
      return QueueEffect::adds;
    case Function::hsa_queue_cas_write_index_relaxed:
    case Function::hsa_queue_cas_write_index_scacquire:
    case Function::hsa_queue_cas_write_index_screlease:
    case Function::hsa_queue_cas_write_index_scacq_screl:
      return QueueEffect::swaps;
    default:
      return QueueEffect::none;
  }
}

template <class T>
T acquire(const volatile T& shared) {
  return __atomic_load_n(&shared, __ATOMIC_ACQUIRE);
}

const amd_queue_t& descriptor_of(const hsa_queue_t* queue) {
  return *reinterpret_cast<const amd_queue_t*>(queue);
}

// A reservation is the low half of its index, and its thread plus one.
constexpr uint64_t reservation(uint64_t index, uint32_t thread) {
  return index << 32 | (thread + 1);
}

}  // namespace

WatchedQueue::WatchedQueue(hsa_queue_t* queue)
    : queue_(queue),
      doorbell_(queue->doorbell_signal.handle),
      size_(std::max(queue->size, 1U)),
      reservations_(2 * size_),
      taken_(size_),
      first_untaken_(acquire(descriptor_of(queue).write_dispatch_id)) {}

void WatchedQueue::note_reservation(uint64_t first, uint64_t count, uint32_t thread) {
  for (uint64_t index = first; index - first < std::min(count, 2 * size_); ++index) {
    reservations_[index % (2 * size_)].store(reservation(index, thread), std::memory_order_relaxed);
  }
}

uint32_t WatchedQueue::author_of(uint64_t index, uint32_t fallback) const {
  const uint64_t noted = reservations_[index % (2 * size_)].load(std::memory_order_relaxed);
  const uint32_t thread = static_cast<uint32_t>(noted) - 1;
  return noted != 0 && noted == reservation(index, thread) ? thread : fallback;
}

void WatchedQueue::take_packets(uint64_t doorbell_value, uint32_t thread,
                                std::vector<model::RungPacket>& packets) {
  const amd_queue_t& descriptor = descriptor_of(queue_);
  // Slots past this still hold the previous lap's packets.
  const uint64_t end =
      std::min(acquire(descriptor.write_dispatch_id), acquire(descriptor.read_dispatch_id) + size_);
  first_untaken_ = std::max(first_untaken_, end - std::min(end, size_));
  for (uint64_t index = first_untaken_; index < end; ++index) {
    if (taken_[index % size_] == index + 1) continue;
    model::RungPacket packet{index, author_of(index, thread)};
    const bool is_own = packet.author == thread;
    if (!is_own && index > doorbell_value) continue;
    const char* slot = static_cast<const char*>(queue_->base_address) + index % size_ * 64;
    const uint16_t header = acquire(*reinterpret_cast<const uint16_t*>(slot));
    const bool is_published = (header & 0xff) != HSA_PACKET_TYPE_INVALID;
    // Another thread's doorbell can let the device take a packet before its own author rings.
    const bool is_consumed = is_own && (index < acquire(descriptor.read_dispatch_id) ||
                                        (index == doorbell_value && index < highest_rung_));
    if (!is_published && !is_consumed) continue;
    std::memcpy(packet.bytes.data(), &header, sizeof header);
    std::memcpy(&packet.bytes[sizeof header], slot + sizeof header, 64 - sizeof header);
    taken_[index % size_] = index + 1;
    packets.push_back(packet);
  }
  while (taken_[first_untaken_ % size_] == first_untaken_ + 1) ++first_untaken_;
  highest_rung_ = std::max(highest_rung_, doorbell_value);
}

bool Doorbells::concerns(Function function) { return effect_of(function) != QueueEffect::none; }

bool Doorbells::may_ring(Function function) { return effect_of(function) == QueueEffect::rings; }

WatchedQueue* Doorbells::before(Function function, const Word* args) {
  const QueueEffect effect = effect_of(function);
  if (effect == QueueEffect::destroys) remove(args[0]);
  return effect == QueueEffect::rings ? by_doorbell_.find(args[0]) : nullptr;
}

void Doorbells::after(Function function, const Word* args, Word result, uint32_t thread) {
  const QueueEffect effect = effect_of(function);
  if (effect == QueueEffect::creates && result == HSA_STATUS_SUCCESS) {
    add(*api::from_word<hsa_queue_t**>(args[api::info(function).param_count - 1]));
  } else if (effect == QueueEffect::adds || (effect == QueueEffect::swaps && result == args[1])) {
    if (WatchedQueue* watched = by_queue_.find(args[0])) {
      watched->note_reservation(result, effect == QueueEffect::adds ? args[1] : args[2] - result,
                                thread);
    }
  }
}

void Doorbells::forget_all() {
  const std::lock_guard guard(changing_);
  for (const auto& [queue, watched] : queues_) {
    by_queue_.erase(queue);
    by_doorbell_.erase(watched.doorbell_);
  }
  queues_.clear();
}

void Doorbells::add(hsa_queue_t* queue) {
  const std::lock_guard guard(changing_);
  WatchedQueue& watched = queues_.try_emplace(api::to_word(queue), queue).first->second;
  ++watched.users_;
  by_queue_.set(api::to_word(queue), &watched);
  by_doorbell_.set(watched.doorbell_, &watched);
}

void Doorbells::remove(Word queue) {
  const std::lock_guard guard(changing_);
  WatchedQueue* watched = by_queue_.find(queue);
  if (!watched || --watched->users_ > 0) return;
  by_queue_.erase(queue);
  if (by_doorbell_.find(watched->doorbell_) == watched) by_doorbell_.erase(watched->doorbell_);
  queues_.erase(queue);
}

}  // namespace hsarr::interpose
