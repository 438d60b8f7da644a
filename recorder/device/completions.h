// Knows which submitted work is over, from its completion signals, and how long it took.
//
// Most dispatches have no signal. They are over when the next packet of their queue that has one
// is, and together with it they make a batch. "Next" goes by slot: threads that share a queue ring
// their packets in any order.
#pragma once

#include <list>

#include "recorder/device/memory_watch.h"

namespace hsarr::recorder {

// Its user serialises all calls but any().
class Completions {
 public:
  struct Batch {
    std::vector<MemoryWatch::Pending> works;
    std::vector<uint64_t> submitted;  // when each of those was, in the log's time
    std::vector<uint64_t> slots;      // where each stands in the queue, in rising order
    Word queue = 0;                   // 0 for a copy
    Word signal = 0;
    uint64_t signals_slot = 0;
    bool signal_is_last_works = false;  // and not a barrier's
    int64_t threshold = 0;              // it is over when the signal is down to this
    bool is_over_at_zero = false;
    uint64_t stale_end_time = 0;  // what the signal held from an earlier use
  };

  bool any() const { return signalled_count_.load(std::memory_order_acquire) != 0; }

  // Copies have the default.
  struct Place {
    Word queue = 0;
    uint64_t slot = 0;
  };

  void add_work(Place place, MemoryWatch::Pending work, uint64_t now);
  // Closes a batch with a packet that has this completion signal.
  // With `may_be_over`, the signal may have been counted down already.
  void add_signal(Place place, Word signal, bool is_last_works, bool may_be_over = false);
  // The host has added to a signal.
  void shift(Word signal, int64_t by);

  // `is_over` picks batches beyond those that their signals show to be over. The caller logs their
  // writes, and then calls settled(), so that no other thread passes any() too early.
  std::vector<Batch> take_finished(const std::function<bool(const Batch&)>& is_over = {});
  void settled() { signalled_count_.store(signalled_.size(), std::memory_order_release); }

 private:
  // The first that a later packet of that queue has closed, or the end.
  std::list<Batch>::iterator batch_after(Place place);

  std::map<Word, Batch> open_;  // by queue
  std::list<Batch> signalled_;
  std::atomic<size_t> signalled_count_ = 0;
};

// Gives finished work its durations: the device's own where the program had profiling on, and
// otherwise the longest that each piece can have taken if all took the same.
class Stopwatch {
 public:
  explicit Stopwatch(const interpose::RuntimeFacts& facts) : facts_(facts) {}

  void add_queue(Word queue, Word agent) { queues_[queue] = {agent}; }
  void log_durations(const Completions::Batch& batch, log::ThreadWriter& writer);

 private:
  struct Queue {
    Word agent = 0;
    uint64_t free_at = 0;
  };
  struct Times {
    uint64_t start;
    uint64_t end;
  };

  std::optional<Times> profiled_times(const Completions::Batch& batch, uint64_t now);

  const interpose::RuntimeFacts& facts_;
  std::map<Word, Queue> queues_;
};

}  // namespace hsarr::recorder
