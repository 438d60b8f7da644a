// Finds the packets behind a store to a doorbell.
//
// Programs write packets with plain stores, so the doorbell is the first that a layer hears of
// them, and it must copy them before it passes the store on. Each packet is reported once, with
// the thread that reserved its slot: with several producers, the thread that rings may be
// releasing another's packet.
#pragma once

#include <map>
#include <mutex>

#include "core/base/handle_map.h"
#include "core/interpose/function_table.h"
#include "core/log/record.h"

namespace hsarr::interpose {

class WatchedQueue {
 public:
  explicit WatchedQueue(hsa_queue_t* queue);

  hsa_queue_t* queue() const { return queue_; }

  void note_reservation(uint64_t first, uint64_t count, uint32_t thread);

  // Held from take_packets() until they have been put in order with their authors' other work.
  std::mutex& lock() { return lock_; }
  void take_packets(uint64_t doorbell_value, uint32_t thread,
                    std::vector<model::RungPacket>& packets);

 private:
  friend class Doorbells;

  uint32_t author_of(uint64_t index, uint32_t fallback) const;

  hsa_queue_t* queue_;
  Word doorbell_;
  uint64_t size_;
  // Twice the ring, since producers reserve slots that are still occupied.
  std::vector<std::atomic<uint64_t>> reservations_;
  std::mutex lock_;
  std::vector<uint64_t> taken_;  // for each slot, one more than the last index taken from it
  uint64_t first_untaken_;
  uint64_t highest_rung_ = 0;
  int users_ = 0;  // every request for a cooperative queue gets the same one
};

class Doorbells {
 public:
  static bool concerns(Function function);

  static bool may_ring(Function function);
  bool is_doorbell(Word signal) const { return by_doorbell_.find(signal) != nullptr; }

  // For the functions that it concerns. before() returns the queue that a call rings, if any.
  WatchedQueue* before(Function function, const Word* args);
  void after(Function function, const Word* args, Word result, uint32_t thread);

  // The runtime has closed, and taken its queues with it.
  void forget_all();

 private:
  void add(hsa_queue_t* queue);
  void remove(Word queue);

  HandleMap<WatchedQueue*> by_queue_;
  HandleMap<WatchedQueue*> by_doorbell_;
  std::mutex changing_;
  std::map<Word, WatchedQueue> queues_;
};

}  // namespace hsarr::interpose
