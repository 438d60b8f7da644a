// Finds the packets behind a store to a doorbell.
//
// Programs write packets with plain stores, so the doorbell is the first that a layer hears of
// them, and it must copy them before it passes the store on. Each packet is reported once, with
// the thread that reserved its slot: with several producers, the thread that rings may be
// releasing another's packet.
//
// A program may also store to the hardware's doorbell itself, with no call. Nothing can watch that
// address, so such packets are found afterwards: the device has taken them, and no call rang for
// them.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "core/base/handle_map.h"
#include "core/base/own_mutex.h"
#include "core/interpose/function_table.h"
#include "core/log/record.h"

namespace hsarr::interpose {

class WatchedQueue {
 public:
  WatchedQueue(hsa_queue_t* queue, uint32_t creator);

  // The first handle that the program had for it.
  hsa_queue_t* queue() const { return handle_; }

  void note_reservation(uint64_t first, uint64_t count, uint32_t thread);

  // Held from take_packets() until they have been put in order with their authors' other work.
  std::mutex& lock() { return lock_; }
  void take_packets(uint64_t doorbell_value, uint32_t thread,
                    std::vector<model::RungPacket>& packets);

  // A ring lets the device run every earlier slot as soon as it is written, before its author can
  // tell of it. The device cannot pass such a slot, so this waits a little for other threads' to be
  // written. Once that has been in vain, it never does again.
  void await_earlier_slots(uint64_t doorbell_value, uint32_t thread,
                           std::unique_lock<std::mutex>& held);

  // Until its first doorbell is seen, nobody knows.
  bool may_be_rung_plainly() const {
    return can_be_rung_plainly_ && (rung_end_ == 0 || is_rung_plainly_);
  }
  bool is_rung_plainly() const { return is_rung_plainly_; }
  bool has_plainly_rung_packets() const;
  // It lasts as long as the queue, which may be longer than this.
  const volatile uint64_t& read_index() const;
  bool is_taken_by_device(uint64_t index) const;
  // Of a packet that has just been taken. A device may run one as soon as it is published, and does
  // if another thread has rung for a later slot.
  bool may_have_started(uint64_t index) const;
  // Whether the latest ring went past a slot that another thread has yet to write.
  bool has_overtaken_slots(uint32_t thread) const;
  // Whether a packet was left for its author to ring, who never did.
  bool has_lost_packets() const { return !awaiting_rings_.empty(); }
  // Those that the device has taken. If a call is about to ring for `ringing`, only those before
  // it, and on a queue that is rung plainly all of them that are published. Returns false if the
  // queue has wrapped, and some are lost. On a queue that calls ring, another thread's packet has
  // more likely started early, and is left for that thread.
  bool take_plainly_rung_packets(std::optional<uint64_t> ringing, uint32_t thread,
                                 std::vector<model::RungPacket>& packets);

 private:
  friend class Doorbells;

  struct SlotState {
    uint16_t header;
    uint64_t read_index;  // read after the header

    bool is_published() const { return model::Packet{header}.is_published(); }
  };

  uint64_t place_of(uint64_t index) const { return index & (size_ - 1); }
  const char* slot_of(uint64_t index) const;
  SlotState state_of(uint64_t index, bool is_ringing);
  bool is_reserved(uint64_t index) const;

  uint32_t author_of(uint64_t index, uint32_t fallback) const;

  hsa_queue_t* handle_;
  const hsa_queue_t* queue_;
  Word doorbell_;
  uint64_t size_;  // a power of two
  // Twice the ring, since producers reserve slots that are still occupied.
  std::vector<std::atomic<uint64_t>> reservations_;
  OwnMutex lock_;
  std::vector<uint64_t> taken_;  // for each slot, one more than the last index taken from it
  uint64_t first_untaken_;
  uint32_t creator_;
  bool can_be_rung_plainly_;  // it is the program's, and has a doorbell of the hardware's
  std::atomic<bool> is_rung_plainly_ = false;
  std::atomic<uint64_t> rung_end_ = 0;  // one past the last index that is known to have been rung
  uint64_t earlier_rung_end_ = 0;       // before the latest ring
  uint64_t latest_plain_ = UINT64_MAX;
  bool is_rung_early_ = false;  // the program has rung for a packet before writing it
  bool has_awaited_in_vain_ = false;
  std::set<uint64_t> awaiting_rings_;
  std::multiset<Word> handles_;  // every request for a cooperative queue gets the same one
};

// After a call that makes queues.
std::vector<hsa_queue_t*> queues_made_by(Function function, const Word* args, Word result);

class Doorbells {
 public:
  static bool concerns(const api::FunctionInfo& function) {
    using enum api::Effect;
    return function.does(makes_queue, ends_queue, rings, reserves_slots);
  }

  // Null if it is no doorbell.
  WatchedQueue* rung_by(Word signal) const { return by_doorbell_.find(signal); }
  bool is_doorbell(Word signal) const { return rung_by(signal) != nullptr; }

  // For the functions that it concerns. before() returns the queue that a call rings, if any.
  WatchedQueue* before(Function function, const Word* args);
  void after(Function function, const Word* args, Word result, uint32_t thread);
  // The same, for a function that is known to reserve slots.
  void after_reservation(Function function, const Word* args, Word result, uint32_t thread);

  const WatchedQueue* find(Word queue) const { return by_queue_.find(queue); }
  bool may_be_rung_plainly(Word queue) const {
    const WatchedQueue* watched = by_queue_.find(queue);
    return watched && watched->may_be_rung_plainly();
  }
  bool is_any_rung_plainly() const { return is_any_plain_.load(std::memory_order_relaxed); }
  bool may_any_be_rung_plainly() const { return plain_count_.load(std::memory_order_relaxed) != 0; }
  // No queue comes or goes meanwhile.
  template <class Visit>
  void for_each_queue(const Visit& visit) {
    const std::lock_guard guard(changing_);
    size_t count = 0;
    for (auto& [handle, queue] : queues_) {
      visit(queue);
      count += queue.may_be_rung_plainly() ? 1 : 0;
      if (queue.is_rung_plainly()) is_any_plain_ = true;
    }
    plain_count_ = count;
  }

  // The runtime has closed, and taken its queues with it.
  void forget_all();

 private:
  void add(hsa_queue_t* queue, uint32_t thread);
  void remove(Word queue);

  HandleMap<WatchedQueue*> by_queue_;
  HandleMap<WatchedQueue*> by_doorbell_;
  std::atomic<bool> is_any_plain_ = false;
  std::atomic<size_t> plain_count_ = 0;  // never too low
  OwnMutex changing_;
  std::map<Word, WatchedQueue> queues_;
};

}  // namespace hsarr::interpose
