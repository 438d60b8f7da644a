// What a device does, as the scheduler sees it. This is all that the memory and code subsystems
// need in order to give it work.
#pragma once

#include <hsa/amd_hsa_queue.h>

#include "core/model/packet.h"
#include "mock_hsa/runtime/runtime.h"

namespace hsarr::mock {

struct Agent;
struct RunningKernel;

using model::Condition;

// A packet, a copy or a prefetch. When its dependencies hold and its engine is free it starts. When
// the scheduler picks it, its effect runs, its times are noted, and its completion signal falls
// by 1.
struct Task {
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
  // If set, the effect waits for its end.
  std::shared_ptr<RunningKernel> kernel;
  // Plug-ins hear of dispatches, and of copies that have a destination here. The id is filled in.
  DeviceWork identity;
};

// Queues a copy or a prefetch on an engine, which is made on first use and works in order:
// "gpu0.sdma1". Under the automatic policy it may be complete when this returns. Refuses a bad
// signal among the dependencies, or as the completion unless that is null.
void submit_copy(Runtime& runtime, const std::string& engine, Task task);

// Has the runtime's thread tell the system event handlers. If none returns success, ROCr aborts,
// and the simulator reports `what` as fatal misuse.
void post_memory_fault(Runtime& runtime, const Agent& gpu, uint64_t address, uint32_t reasons,
                       std::string what);
bool has_system_event_handler(Runtime& runtime);

// Tells the system event handlers that the runtime is about to close, as ROCr does from 7.2 on.
void announce_shutdown(Locked& runtime);

struct DispatchedKernel {
  const Agent& gpu;
  const hsa_kernel_dispatch_packet_t& packet;
  const amd_queue_t& queue;
  uint64_t index;
};

// A queue knows nothing of code, so the loader says here what its kernels do.
struct KernelEffects : Part {
  // Gives a dispatch's task its gate, its effect or its kernel.
  void (*add_to)(Task& task, Runtime& runtime, const DispatchedKernel& dispatch) = nullptr;
};

}  // namespace hsarr::mock
