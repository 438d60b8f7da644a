// Logs what the devices are asked to do, and what they did: regions, work, writes and durations.
//
// What a device wrote has to be read after it is complete and before the program can know that, and
// change it. A program learns of completion from a signal. So after every load and wait, and before
// every handler, the signals of pending work are looked at. That costs one atomic load while
// nothing is pending, and otherwise takes a lock.
#pragma once

#include <unordered_map>

#include "core/interpose/cpu_copies.h"
#include "core/interpose/doorbells.h"
#include "recorder/device/completions.h"
#include "recorder/device/memory_watch.h"

namespace hsarr::recorder {

class DeviceRecorder {
 public:
  // What a function has to do with devices.
  enum class Concern : uint8_t {
    none,
    polls,           // may show the program that work is over
    waits,           // the same, and may take its time
    changes_signal,  // may also hide that from us
    submits,         // may come before a packet is written
    other,
  };
  static Concern concern_of(const api::FunctionInfo& function);

  DeviceRecorder(const interpose::RuntimeFacts& facts, interpose::Doorbells& doorbells,
                 MemoryMode mode);

  void open();
  // Before a queue ends, or with 0 all do.
  void find_last_packets(Word ending);
  // The process is exiting.
  void flush();
  void close();

  bool has_pending_work() const { return completions_.any() || memory_.has_claims(); }
  void before_handler(Word signal) {
    find_plain_rings();
    if (has_pending_work()) settle(Lock(*this), signal);
  }
  void after_signal_call(Function function, const Word* args, Concern concern) {
    if (concern == Concern::none || concern == Concern::submits) return;
    const bool finds_rings = concern == Concern::waits ||
                             (concern == Concern::polls && doorbells_.may_any_be_rung_plainly());
    if (finds_rings || has_pending_work()) observe_after(function, args, finds_rings);
  }

  // Whether before() has anything to do.
  bool must_precede(Concern concern, const Word* args) const {
    if (concern == Concern::changes_signal) return has_pending_work();
    return concern == Concern::submits ? doorbells_.may_be_rung_plainly(*args)
                                       : concern == Concern::other;
  }
  // Around the calls of the program that concern it.
  void before(Function function, const Word* args, Concern concern);
  void after(Function function, const Word* args, Word result, Concern concern);
  // On a queue that is also rung by plain stores, earlier packets may be running already.
  void before_ring(interpose::WatchedQueue& queue, uint64_t index) {
    if (queue.is_rung_plainly() || queue.has_plainly_rung_packets()) take_plain_rings(queue, index);
  }
  void ring(const interpose::WatchedQueue& queue, std::span<const model::RungPacket> packets);

 private:
  // A thread that faults while it has the lock has really crashed.
  class Lock {
   public:
    explicit Lock(DeviceRecorder& recorder) : guard_(recorder.lock_) { is_held = true; }
    ~Lock() { is_held = false; }
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;

    [[gnu::tls_model("initial-exec")]] static inline constinit thread_local bool is_held = false;

   private:
    std::lock_guard<std::mutex> guard_;
  };

  static bool on_fault(uint64_t address);
  static bool on_cpu_copy(void* to, const void* from, size_t size);
  bool copy_by_cpu(const Lock& lock, void* to, const void* from, size_t size);

  void observe_after(Function function, const Word* args, bool finds_rings);
  void find_plain_rings();
  void take_plain_rings(interpose::WatchedQueue& queue, std::optional<uint64_t> ringing = {});
  void before_submitting(Word queue);
  void before_signal_change(Function function, const Word* args);

  void settle(const Lock& lock, Word seen = 0);
  // The same, where a signal handler may be the caller. False if one is.
  bool settle_outside_handler(const Lock& lock, Word seen);
  void finish(const Lock& lock, const RecycledVector<Completions::Batch>& batches);
  void note_region(const Lock& lock, const model::RegionPtr& region);
  uint64_t next_work(log::ThreadWriter& own);
  void submit(const Lock& lock, model::Work&& work, Completions::Place place,
              MemoryWatch::Submitted submitted);
  void submit_packets(const Lock& lock, const interpose::WatchedQueue& queue,
                      std::span<const model::RungPacket> packets, bool are_plainly_rung);
  void submit_transfers(const Lock& lock, Function function, const Word* args);

  const interpose::RuntimeFacts& facts_;
  interpose::Doorbells& doorbells_;

  // Taken after a queue's own.
  std::mutex lock_;
  interpose::DeviceMap map_;
  MemoryWatch memory_;
  Completions completions_;
  Stopwatch stopwatch_;
  std::unordered_map<uint64_t, std::shared_ptr<const model::LoadedKernel>> logged_kernels_;
  const model::LoadedKernel* latest_kernel_ = nullptr;  // of those
  uint64_t works_ = 0;
};

}  // namespace hsarr::recorder
