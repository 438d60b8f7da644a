// Signals. A handle is the address of a real amd_signal_t, which programs may write with no call.
//
// Loads and stores take no lock. Whoever finds that a condition does not hold yet marks the signal
// as watched, and a store that sees the mark tells the scheduler. The two can cross, and a plain
// store tells nobody, so everything that waits also looks again from time to time.
#pragma once

#include <atomic>

#include "mock_hsa/device/task.h"
#include "mock_hsa/runtime/segment.h"

namespace hsarr::mock {

struct alignas(128) SignalCell {
  enum class State : uint8_t { dead, value, doorbell };

  // Null unless a signal has, or once had, this handle.
  static SignalCell* at(hsa_signal_t signal) {
    const uint64_t bytes = mapped_bytes.load(std::memory_order_acquire);
    const uint64_t offset = signal.handle - first.load(std::memory_order_relaxed);
    if (offset >= bytes || offset % sizeof(SignalCell) != 0) return nullptr;
    return reinterpret_cast<SignalCell*>(signal.handle);
  }

  std::atomic_ref<int64_t> value() { return std::atomic_ref(const_cast<int64_t&>(abi.value)); }
  int64_t watch() {
    watched = true;
    return value().load(std::memory_order_acquire);
  }

  amd_signal_t abi;
  std::atomic<State> state;
  std::atomic<bool> watched;

  // Cells stay mapped for the life of the process.
  static inline std::atomic<uint64_t> first{0};
  static inline std::atomic<uint64_t> mapped_bytes{0};
};

// The queue behind a doorbell signal.
class Doorbell {
 public:
  virtual void ring(Locked& runtime, hsa_signal_value_t value) = 0;
  // As the completion signal of a packet.
  virtual void ring_from_device() {}

 protected:
  ~Doorbell() = default;
};

class SignalCells;

class Signal : public Object {
 public:
  static constexpr ObjectKind kKind{api::Type::signal, "signal", HSA_STATUS_ERROR_INVALID_SIGNAL,
                                    true};

  // Null if there is no room. A signal with a name of its own is the runtime's.
  static Signal* create(Runtime& runtime, hsa_signal_value_t value, std::string name = {});
  // The same, on a page of its own that other processes can map.
  static Signal* create_for_ipc(Runtime& runtime, hsa_signal_value_t value);
  // Another handle for such a signal. Null if it has gone, or there is no room.
  static Signal* attach(Runtime& runtime, const Segment::Name& name);
  // Unlike other null handles, ROCr calls a null signal an invalid argument.
  static Signal& get(Runtime& runtime, hsa_signal_t handle);

  Signal(SignalCells& cells, SignalCell& taken) : cell(taken), cells_(cells) {}
  ~Signal() override;

  void become_doorbell(Doorbell& queue);

  SignalCell& cell;
  Doorbell* doorbell = nullptr;
  std::unique_ptr<Segment> segment;  // that holds its cell, if it is for IPC
  bool polled = false;               // raises no interrupt, so can have no handler
  bool has_copy_times = false;
  uint64_t completed_at = 0;  // when the last work to complete it ended

 private:
  SignalCells& cells_;
};

// `signal#3 == 0 (it is 1)`
std::string describe(const Runtime& runtime, const Condition& condition);

}  // namespace hsarr::mock
