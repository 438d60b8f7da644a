// The queues that the player has made, into whose rings it writes the log's packets.
#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "replayer/player/translator.h"

namespace hsarr::replayer {

class LiveQueues {
 public:
  explicit LiveQueues(const Translator& translator) : translator_(translator) {}

  void add(hsa_queue_t* queue);
  // Packets are written straight into rings, so call these before the queues are destroyed.
  void remove(const hsa_queue_t* queue);
  void clear();

  // Translates recorded packets, and writes them to the queue that has this live doorbell.
  void write(Word doorbell, std::span<const model::RungPacket> packets);
  // The same for a live queue whose doorbell the program rang with no call. This rings it too,
  // beneath the tools.
  void write_and_ring(Word queue, std::span<const model::RungPacket> packets);

  // Threads' reservations may have begun in another order than they got their slots. This makes
  // one, with the live queue's write index at what the recorded one found.
  static bool reserve_from(uint64_t index, const hsa_queue_t* queue,
                           const std::function<bool()>& reserve);

 private:
  void write_slots(const hsa_queue_t& queue, std::span<const model::RungPacket> packets) const;

  const Translator& translator_;
  std::mutex mutex_;
  std::multimap<Word, hsa_queue_t*> by_doorbell_;  // counted queues may share one
};

}  // namespace hsarr::replayer
