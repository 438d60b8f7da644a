#include "core/interpose/doorbells.h"

#include <algorithm>
#include <bit>
#include <thread>

#include "core/base/undisturbed.h"
#include "core/interpose/owners.h"

namespace hsarr::interpose {
namespace {

using api::Effect;

template <class T>
T acquire(const volatile T& shared) {
  return __atomic_load_n(&shared, __ATOMIC_ACQUIRE);
}

const amd_queue_t& descriptor_of(const hsa_queue_t* queue) {
  return *reinterpret_cast<const amd_queue_t*>(queue);
}

bool has_hardware_doorbell(const hsa_queue_t* queue) {
  const auto* doorbell = api::from_word<const amd_signal_t*>(queue->doorbell_signal.handle);
  return doorbell && doorbell->kind < 0;
}

// The handles of counted queues are copies, whose indices stand still. Several share one queue.
const hsa_queue_t* live_form_of(const hsa_queue_t* queue) {
  if (!has_hardware_doorbell(queue)) return queue;
  const amd_queue_t* shared = reinterpret_cast<const amd_queue_t*>(
      api::from_word<const amd_signal_t*>(queue->doorbell_signal.handle)->queue_ptr);
  return shared ? &shared->hsa_queue : queue;
}

// A reservation is the low half of its index, and its thread plus one.
constexpr uint64_t reservation(uint64_t index, uint32_t thread) {
  return index << 32 | (thread + 1);
}

}  // namespace

WatchedQueue::WatchedQueue(hsa_queue_t* queue, uint32_t creator)
    : handle_(queue),
      queue_(live_form_of(queue)),
      doorbell_(queue->doorbell_signal.handle),
      size_(std::bit_ceil(queue->size)),
      reservations_(2 * size_),
      taken_(size_),
      first_untaken_(acquire(descriptor_of(queue_).write_dispatch_id)),
      creator_(creator),
      can_be_rung_plainly_(this_thread.owner == Owner::program && has_hardware_doorbell(queue)) {}

const char* WatchedQueue::slot_of(uint64_t index) const {
  return static_cast<const char*>(queue_->base_address) + place_of(index) * 64;
}

bool WatchedQueue::is_reserved(uint64_t index) const {
  return author_of(index, UINT32_MAX) != UINT32_MAX;
}

void WatchedQueue::note_reservation(uint64_t first, uint64_t count, uint32_t thread) {
  for (uint64_t index = first; index - first < std::min(count, 2 * size_); ++index) {
    reservations_[index & (2 * size_ - 1)].store(reservation(index, thread),
                                                 std::memory_order_relaxed);
  }
}

uint32_t WatchedQueue::author_of(uint64_t index, uint32_t fallback) const {
  const uint64_t noted = reservations_[index & (2 * size_ - 1)].load(std::memory_order_relaxed);
  const uint32_t thread = static_cast<uint32_t>(noted) - 1;
  return noted != 0 && noted == reservation(index, thread) ? thread : fallback;
}

// A device clears a packet's type just before it moves the read index on. In between, the packet
// looks like one whose doorbell is rung before it is written. So if the caller `is_ringing` for its
// own packet, the two are read until they agree.
WatchedQueue::SlotState WatchedQueue::state_of(uint64_t index, bool is_ringing) {
  constexpr int kLooks = 1000;
  for (int look = 0;; ++look) {
    const SlotState state{acquire(*reinterpret_cast<const uint16_t*>(slot_of(index))),
                          acquire(descriptor_of(queue_).read_dispatch_id)};
    if (state.is_published() || state.read_index != index || !is_ringing || is_rung_early_)
      return state;
    is_rung_early_ = look == kLooks;
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

void WatchedQueue::take_packets(uint64_t doorbell_value, uint32_t thread,
                                std::vector<model::RungPacket>& packets) {
  const amd_queue_t& descriptor = descriptor_of(queue_);
  earlier_rung_end_ = rung_end_;
  // It has been found as if it were rung plainly, and had only started early.
  if (doorbell_value + 1 == earlier_rung_end_ && doorbell_value == latest_plain_)
    is_rung_plainly_ = false;
  // Slots past this still hold the previous lap's packets.
  const uint64_t end =
      std::min(acquire(descriptor.write_dispatch_id), acquire(descriptor.read_dispatch_id) + size_);
  first_untaken_ = std::max(first_untaken_, end - std::min(end, size_));
  for (uint64_t index = first_untaken_; index < end; ++index) {
    if (taken_[place_of(index)] == index + 1) continue;
    const SlotState state = state_of(
        index, can_be_rung_plainly_ && index <= doorbell_value &&
                   author_of(index, index == doorbell_value ? thread : UINT32_MAX) == thread);
    // Last, since a reservation is noted only some time before its packet is published.
    model::RungPacket packet{index, author_of(index, thread)};
    const bool is_own = packet.author == thread;
    if (!is_own && index > doorbell_value) continue;
    // Another thread's doorbell can let the device take a packet before its own author rings.
    const bool is_consumed =
        is_own && (index < state.read_index || (index == doorbell_value && index + 1 < rung_end_));
    if (!state.is_published() && !is_consumed) continue;
    constexpr size_t kHeader = sizeof state.header;
    std::memcpy(packet.bytes.data(), &state.header, kHeader);
    std::memcpy(&packet.bytes[kHeader], slot_of(index) + kHeader, packet.bytes.size() - kHeader);
    taken_[place_of(index)] = index + 1;
    awaiting_rings_.erase(index);
    packets.push_back(packet);
  }
  while (taken_[place_of(first_untaken_)] == first_untaken_ + 1) ++first_untaken_;
  rung_end_.store(std::max(earlier_rung_end_, std::min(doorbell_value + 1, end)),
                  std::memory_order_release);
}

void WatchedQueue::await_earlier_slots(uint64_t doorbell_value, uint32_t thread,
                                       std::unique_lock<std::mutex>& held) {
  constexpr int kLooks = 1000;
  const uint64_t end = std::min(doorbell_value, acquire(descriptor_of(queue_).write_dispatch_id));
  int looks = 0;
  for (uint64_t index = std::max(first_untaken_, end - std::min(end, size_)); index < end;
       ++index) {
    const auto is_awaited = [&] {
      const SlotState state = state_of(index, false);
      return index >= first_untaken_ && taken_[place_of(index)] != index + 1 &&
             !state.is_published() && index >= state.read_index &&
             author_of(index, UINT32_MAX) != thread;
    };
    while (!has_awaited_in_vain_ && is_awaited()) {
      has_awaited_in_vain_ = ++looks == kLooks;
      const Undisturbed undisturbed;
      held.unlock();
      std::this_thread::sleep_for(std::chrono::microseconds(50));
      held.lock();
    }
  }
}

bool WatchedQueue::has_plainly_rung_packets() const {
  return can_be_rung_plainly_ && acquire(read_index()) > rung_end_;
}

const volatile uint64_t& WatchedQueue::read_index() const {
  return descriptor_of(queue_).read_dispatch_id;
}

bool WatchedQueue::is_taken_by_device(uint64_t index) const {
  return acquire(read_index()) > index;
}

bool WatchedQueue::may_have_started(uint64_t index) const {
  return index < earlier_rung_end_ || is_taken_by_device(index);
}

bool WatchedQueue::has_overtaken_slots(uint32_t thread) const {
  return first_untaken_ < rung_end_ && author_of(first_untaken_, UINT32_MAX) != thread;
}

bool WatchedQueue::take_plainly_rung_packets(std::optional<uint64_t> ringing, uint32_t thread,
                                             std::vector<model::RungPacket>& packets) {
  uint64_t end = std::min(acquire(read_index()), ringing.value_or(UINT64_MAX));
  const uint64_t also_before = is_rung_plainly_ ? ringing.value_or(0) : 0;
  const uint64_t limit =
      std::min({also_before, acquire(descriptor_of(queue_).write_dispatch_id), end + size_});
  while (end < limit &&
         (model::Packet::load(slot_of(end)).is_published() || is_taken_by_device(end)))
    ++end;
  const uint64_t begin = std::max(rung_end_.load(), first_untaken_);
  // A tool may add packets through its own pointers to the runtime, and those calls are not seen.
  const bool needs_reservation = rung_end_ != 0 && !is_rung_plainly_;
  for (uint64_t index = std::max(begin, end - std::min(end, size_)); index < end; ++index) {
    if (taken_[place_of(index)] == index + 1 || (needs_reservation && !is_reserved(index)))
      continue;
    if (needs_reservation && author_of(index, thread) != thread) {
      awaiting_rings_.insert(index);
      continue;
    }
    latest_plain_ = index;
    model::RungPacket& packet =
        packets.emplace_back(model::RungPacket{index, author_of(index, creator_)});
    std::memcpy(packet.bytes.data(), slot_of(index), packet.bytes.size());
    taken_[place_of(index)] = index + 1;
    is_rung_plainly_ = true;
  }
  while (taken_[place_of(first_untaken_)] == first_untaken_ + 1) ++first_untaken_;
  rung_end_ = std::max(rung_end_.load(), end);
  return packets.empty() || end - begin <= size_;
}

std::vector<hsa_queue_t*> queues_made_by(Function function, const Word* words, Word result) {
  const api::Args args(function, words);
  std::vector<hsa_queue_t*> queues;
  if (!args.has("descs")) {
    if (result == HSA_STATUS_SUCCESS)
      queues.push_back(api::from_word<hsa_queue_t*>(args.created()));
    return queues;
  }
  // A call that refuses its arguments writes nothing. One that runs out may have made some queues.
  if (result != HSA_STATUS_SUCCESS && result != HSA_STATUS_ERROR_OUT_OF_RESOURCES) return queues;
  const size_t size =
      args.get<uint32_t>("num_descs") * size_t{api::info(api::Type::queue_description).size};
  for (const Word queue : model::queues_in_descriptions({args.get<const char*>("descs"), size})) {
    if (queue != 0) queues.push_back(api::from_word<hsa_queue_t*>(queue));
  }
  return queues;
}

WatchedQueue* Doorbells::before(Function function, const Word* args) {
  const api::FunctionInfo& info = api::info(function);
  const Word subject = api::Args(info, args).subject();
  if (info.does(Effect::ends_queue)) remove(subject);
  return info.does(Effect::rings) ? rung_by(subject) : nullptr;
}

void Doorbells::after(Function function, const Word* args, Word result, uint32_t thread) {
  const api::FunctionInfo& info = api::info(function);
  if (info.does(Effect::makes_queue)) {
    for (hsa_queue_t* queue : queues_made_by(function, args, result)) add(queue, thread);
  }
  if (info.does(Effect::reserves_slots)) after_reservation(function, args, result, thread);
}

void Doorbells::after_reservation(Function function, const Word* words, Word result,
                                  uint32_t thread) {
  const api::FunctionInfo& info = api::info(function);
  const api::Args args(info, words);
  WatchedQueue* const watched = by_queue_.find(args.subject());
  if (!watched) return;
  // An addition has the queue and a count, and a swap the queue, the old index and the new.
  if (info.param_count == 2) return watched->note_reservation(result, words[1], thread);
  if (result == args["expected"]) watched->note_reservation(result, args["value"] - result, thread);
}

void Doorbells::forget_all() {
  const std::lock_guard guard(changing_);
  for (const auto& [queue, watched] : queues_) {
    for (const Word handle : watched.handles_) by_queue_.erase(handle);
    by_doorbell_.erase(watched.doorbell_);
  }
  queues_.clear();
}

void Doorbells::add(hsa_queue_t* queue, uint32_t thread) {
  const std::lock_guard guard(changing_);
  WatchedQueue& watched =
      queues_.try_emplace(api::to_word(live_form_of(queue)), queue, thread).first->second;
  ++plain_count_;
  watched.handles_.insert(api::to_word(queue));
  by_queue_.set(api::to_word(queue), &watched);
  by_doorbell_.set(watched.doorbell_, &watched);
}

void Doorbells::remove(Word queue) {
  const std::lock_guard guard(changing_);
  WatchedQueue* watched = by_queue_.find(queue);
  if (!watched) return;
  watched->handles_.extract(queue);
  if (!watched->handles_.contains(queue)) by_queue_.erase(queue);
  if (!watched->handles_.empty()) return;
  if (by_doorbell_.find(watched->doorbell_) == watched) by_doorbell_.erase(watched->doorbell_);
  queues_.erase(api::to_word(watched->queue_));
}

}  // namespace hsarr::interpose
