// Logs what the devices are asked to do, and what they did: regions, work, writes and durations.
//
// What a device wrote has to be read after it is complete and before the program can know that, and
// change it. A program learns of completion from a signal. So after every load and wait, and before
// every handler, the signals of pending work are looked at. That costs one atomic load while
// nothing is pending, and otherwise takes a lock.
#pragma once

#include "recorder/device/completions.h"

namespace hsarr::recorder {

class DeviceRecorder {
 public:
  // What a function has to do with devices.
  enum class Concern : uint8_t {
    none,
    observes,        // may show the program that work is over
    changes_signal,  // may also hide that from us
    other,
  };
  static Concern concern_of(Function function);

  DeviceRecorder(const interpose::RuntimeFacts& facts, MemoryMode mode);

  void open();
  // The runtime is closing, or the process is exiting.
  void flush();

  bool has_pending_work() const { return completions_.any(); }
  void observe() {
    if (has_pending_work()) settle();
  }

  // Around the calls of the program that concern it.
  void before(Function function, const Word* args, Concern concern);
  void after(Function function, const Word* args, Word result, Concern concern);
  void ring(Word queue, std::span<const model::RungPacket> packets);

 private:
  using Picker = std::function<bool(const Completions::Batch&)>;

  void settle();
  void settle_locked(const Picker& is_over = {});
  void before_signal_change(Function function, const Word* args);
  void note_region(const model::RegionPtr& region);
  void submit(const model::Work& work, Word queue, uint32_t author);
  void submit_transfer(Function function, const Word* args);

  const interpose::RuntimeFacts& facts_;
  std::mutex lock_;
  interpose::DeviceMap map_;
  MemoryWatch memory_;
  Completions completions_;
  Stopwatch stopwatch_;
  std::map<uint64_t, std::shared_ptr<const model::LoadedKernel>> logged_kernels_;
  uint64_t works_ = 0;
};

}  // namespace hsarr::recorder
