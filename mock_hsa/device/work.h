// What a device does, as the scheduler sees it. This is all that the memory and code subsystems
// need in order to give it work.
#pragma once

#include "mock_hsa/runtime/runtime.h"

namespace hsarr::mock {

struct Agent;

struct Condition {
  Condition(hsa_signal_t on, hsa_signal_condition_t how = HSA_SIGNAL_CONDITION_EQ,
            hsa_signal_value_t with = 0)
      : signal(on), comparison(how), value(with) {}

  bool holds_for(hsa_signal_value_t current) const {
    current &= mask;
    switch (comparison) {
      case HSA_SIGNAL_CONDITION_EQ:
        return current == value;
      case HSA_SIGNAL_CONDITION_NE:
        return current != value;
      case HSA_SIGNAL_CONDITION_LT:
        return current < value;
      case HSA_SIGNAL_CONDITION_GTE:
        return current >= value;
    }
    return false;
  }

  hsa_signal_t signal;
  hsa_signal_condition_t comparison;
  hsa_signal_value_t value;
  hsa_signal_value_t mask = -1;
};

// A packet, a copy or a prefetch. When its dependencies hold and its engine is free it starts. When
// the scheduler picks it, its effect runs, its times are noted, and its completion signal falls
// by 1.
struct Work {
  Event::Kind kind = Event::Kind::copy;
  std::vector<Condition> dependencies;
  bool any_dependency = false;  // one of them is enough
  // If set, it too must hold. It is asked with the lock held, and again from time to time.
  std::function<bool()> gate;
  hsa_signal_t completion{};  // may be null
  // Nanoseconds, unless a plug-in knows better. A little is added, so that no two in a row agree.
  uint64_t duration = 1000;
  // Runs with the lock held, on any thread. It must not refuse.
  std::function<void(Runtime&)> effect;
  // Plug-ins hear of dispatches, and of copies that have a destination here. The id is filled in.
  DeviceWork identity;
};

// Queues a copy or a prefetch on an engine, which is made on first use and works in order:
// "gpu0.sdma1". Under the automatic policy it may be complete when this returns. Refuses a bad
// signal among the dependencies, or as the completion unless that is null.
void submit_copy(Runtime& runtime, const std::string& engine, Work work);

// Has the runtime's thread tell the system event handlers. If none returns success, ROCr aborts,
// and the simulator reports `what` as fatal misuse.
void post_memory_fault(Runtime& runtime, const Agent& gpu, uint64_t address, uint32_t reasons,
                       std::string what);
bool has_system_event_handler(Runtime& runtime);

// Called with the lock held as each dispatch retires. A program's own kernels do not execute, but
// the code subsystem defines this to carry out the copy and fill kernels that HIP brings along.
void run_builtin_kernel(Runtime& runtime, const Agent& gpu,
                        const hsa_kernel_dispatch_packet_t& packet);
// The Work::gate of a dispatch. Empty unless it is of HIP's kernel that waits for a word of memory.
std::function<bool()> builtin_kernel_gate(Runtime& runtime, const Agent& gpu,
                                          const hsa_kernel_dispatch_packet_t& packet);

}  // namespace hsarr::mock
