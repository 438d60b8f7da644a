#include "replayer/player/live_queues.h"

#include <algorithm>

#include "mock_hsa/setup.h"

namespace hsarr::replayer {
namespace {

// Gives a recorded packet a header with which it can run.
void make_runnable(model::RungPacket& packet) {
  // A marker's callback was the program's.
  if (model::is_marker(packet)) packet.bytes = {HSA_PACKET_TYPE_BARRIER_AND};
  if (packet.bytes.front() != HSA_PACKET_TYPE_INVALID) return;
  // The device had consumed it, and cleared its type, before the recorder copied it.
  const bool has_a_vendor_format = packet.bytes[sizeof(uint16_t)] != 0;
  packet.bytes.front() = model::type_of(packet) == HSA_PACKET_TYPE_KERNEL_DISPATCH
                             ? HSA_PACKET_TYPE_KERNEL_DISPATCH
                         : has_a_vendor_format ? HSA_PACKET_TYPE_VENDOR_SPECIFIC
                                               : HSA_PACKET_TYPE_BARRIER_AND;
}

}  // namespace

void LiveQueues::add(hsa_queue_t* queue) {
  const std::lock_guard guard(mutex_);
  by_doorbell_.emplace(queue->doorbell_signal.handle, queue);
}

void LiveQueues::remove(const hsa_queue_t* queue) {
  const std::lock_guard guard(mutex_);
  const auto found =
      std::ranges::find_if(by_doorbell_, [&](const auto& entry) { return entry.second == queue; });
  if (found != by_doorbell_.end()) by_doorbell_.erase(found);
}

void LiveQueues::clear() {
  const std::lock_guard guard(mutex_);
  by_doorbell_.clear();
}

void LiveQueues::write(Word doorbell, std::span<const model::RungPacket> packets) {
  const std::lock_guard guard(mutex_);
  const auto found = by_doorbell_.find(doorbell);
  if (found != by_doorbell_.end()) write_slots(*found->second, packets);
}

void LiveQueues::write_and_ring(Word queue, std::span<const model::RungPacket> packets) {
  std::unique_lock guard(mutex_);
  const auto found = std::ranges::find_if(
      by_doorbell_, [&](const auto& entry) { return api::to_word(entry.second) == queue; });
  if (found == by_doorbell_.end() || packets.empty()) return;
  hsa_queue_t* const live = found->second;
  write_slots(*live, packets);
  const CoreApiTable& simulator = *mock::simulator_table().core_;
  const uint64_t last = packets.back().index;
  // The program may have moved the write index with a plain store as well.
  if (simulator.hsa_queue_load_write_index_relaxed_fn(live) <= last) {
    simulator.hsa_queue_store_write_index_screlease_fn(live, last + 1);
  }
  const hsa_signal_t doorbell = live->doorbell_signal;
  guard.unlock();
  simulator.hsa_signal_store_screlease_fn(doorbell, static_cast<hsa_signal_value_t>(last));
}

bool LiveQueues::reserve_from(uint64_t index, const hsa_queue_t* queue,
                              const std::function<bool()>& reserve) {
  const CoreApiTable& simulator = *mock::simulator_table().core_;
  const uint64_t before = simulator.hsa_queue_load_write_index_relaxed_fn(queue);
  if (before == index) return reserve();
  simulator.hsa_queue_store_write_index_screlease_fn(queue, index);
  const bool succeeded = reserve();
  if (simulator.hsa_queue_load_write_index_relaxed_fn(queue) < before)
    simulator.hsa_queue_store_write_index_screlease_fn(queue, before);
  return succeeded;
}

void LiveQueues::write_slots(const hsa_queue_t& queue,
                             std::span<const model::RungPacket> packets) const {
  for (model::RungPacket packet : packets) {
    make_runnable(packet);
    translator_.elements(api::Type::packet, packet.bytes);
    char* slot =
        static_cast<char*>(queue.base_address) + packet.index % queue.size * packet.bytes.size();
    // The header goes last, since it hands the packet to the device.
    const auto header = api::load<uint16_t>(api::bytes_of(packet.bytes));
    std::copy(packet.bytes.begin() + sizeof header, packet.bytes.end(), slot + sizeof header);
    __atomic_store_n(reinterpret_cast<uint16_t*>(slot), header, __ATOMIC_RELEASE);
  }
}

}  // namespace hsarr::replayer
