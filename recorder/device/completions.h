// Knows which submitted work is over, from its completion signals, and how long it took.
//
// Most dispatches have no signal. They are over when the next packet of their queue that has one
// is, and together with it they make a batch. "Next" goes by slot: threads that share a queue ring
// their packets in any order.
//
// A program may have tens of thousands of batches in flight, so a look costs only what is over. The
// batches of a queue are looked at from the oldest on, until several are not over, and a
// signal that the program has looked at, or that a finished batch waited for, is looked up.
#pragma once

#include <functional>

#include "core/interpose/arguments.h"
#include "core/log/thread_writer.h"
#include "recorder/device/recycled.h"

namespace hsarr::recorder {

using api::Word;

// Its user serialises all calls but any().
class Completions {
 public:
  struct Piece {
    uint64_t number;
    uint64_t submitted;  // in the log's time
    uint64_t slot;
  };
  struct Batch {
    RecycledVector<Piece> works;  // by slot
    Word queue = 0;               // 0 for a copy
    Word signal = 0;
    bool signal_is_last_works = false;  // and not a barrier's
    bool follows_the_rest = false;
    int64_t threshold = 0;  // it is over when the signal is down to this
    bool is_over_at_zero = false;
    uint64_t stale_end_time = 0;   // what the signal held from an earlier use
    RecycledVector<Word> awaited;  // the signals of other batches that it waited for
  };
  // Copies have the default.
  struct Place {
    Word queue = 0;
    uint64_t slot = 0;

    auto operator<=>(const Place&) const = default;
  };
  using Picker = std::function<bool(const Batch&)>;

  bool any() const { return signalled_count_.load(std::memory_order_acquire) != 0; }

  bool is_in_use(Word signal) const { return by_signal_.contains(signal); }
  // A later packet that waits for this one has got past it, before this one was rung.
  bool is_passed(Place place) const;
  void add_work(Place place, uint64_t number, uint64_t now);
  // Before the packet or copy that waits for this signal is added.
  void add_dependency(Word queue, Word signal);
  struct Closer {
    Word signal;
    bool is_last_work = true;
    bool follows_the_rest = false;  // it waits for all that is before it in its queue
    // Asked when the signal has been read: whether the device had taken the packet by then.
    std::function<bool()> is_taken = [] { return true; };
  };
  // Closes a batch with a packet or a copy that has a completion signal.
  void add_signal(Place place, const Closer& closer);
  // The host has added to a signal.
  void shift(Word signal, int64_t by);

  // `seen` is a signal that the program has looked at, or 0, or kAnySignal.
  static constexpr Word kAnySignal = 1;
  // Allocates nothing.
  bool has_finished(Word seen) const;
  // The caller of these logs the batches' writes, and then calls settled(), so that no other thread
  // passes any() too early.
  RecycledVector<Batch> take_finished(Word seen);
  RecycledVector<Batch> take_all_of(Word signal);
  RecycledVector<Batch> take_if(const Picker& is_picked);
  Batch take_copies_at_once();
  void settled() { signalled_count_.store(signalled_.size(), std::memory_order_release); }

 private:
  using Batches = RecycledMap<Place, Batch>;
  // What a queue has that no signal follows yet.
  struct Lane {
    RecycledVector<Piece> works;
    RecycledVector<Word> awaited;
    uint64_t passed = 0;  // the slots before this one are over
  };
  struct Sharers {
    RecycledSet<Place> places;
    int64_t lowest = INT64_MAX;  // of their thresholds
  };

  // Those of the first batch that a later packet of that queue has closed, or else the lane's.
  RecycledVector<Piece>& works_around(Place place, Lane& lane);
  // Stops when `visit` returns false.
  template <class Visit>
  void for_each_finished(Word seen, const Visit& visit) const;
  void take(Batches::iterator batch, RecycledVector<Batch>& taken);
  void note_passed(Place place);

  std::map<Word, Lane> lanes_;  // by queue
  Batches signalled_;           // copies have their order for a slot
  RecycledMap<Word, Sharers> by_signal_;
  uint64_t copies_ = 0;
  std::atomic<size_t> signalled_count_ = 0;
};

// Gives finished work its durations: the device's own where the program had profiling on, and
// otherwise the longest that each piece can have taken if all took the same.
class Stopwatch {
 public:
  explicit Stopwatch(const interpose::RuntimeFacts& facts) : facts_(facts) {}

  void add_queue(Word queue, Word agent) { queues_[queue] = {agent}; }
  // `end` is when it was seen to be over. A signal that unfinished work shares has that work's
  // times, or none, and a ROCr with assertions complains on the program's standard error if it is
  // asked.
  void log_durations(const Completions::Batch& batch, uint64_t end, bool is_signal_in_use,
                     log::ThreadWriter& writer);

 private:
  struct Queue {
    Word agent = 0;
    uint64_t free_at = 0;
  };
  struct Times {
    uint64_t start;
    uint64_t end;
  };

  // The runtime's clock at a moment of the log's.
  struct Reading {
    uint64_t time = 0;
    uint64_t ticks = 0;
    uint64_t frequency = 0;
  };

  const Reading& recent_reading(uint64_t now);
  std::optional<Times> profiled_times(const Completions::Batch& batch, uint64_t now);

  const interpose::RuntimeFacts& facts_;
  std::map<Word, Queue> queues_;
  Reading reading_;
};

}  // namespace hsarr::recorder
