// What a test can do to the simulator from outside the HSA API.
//
// Settings (policy, time, tools, misuse, watchdog) may be changed whether or not the runtime is
// open, and last until reset(). Functions that name a queue or an agent need an open runtime, and
// throw std::invalid_argument if the handle or the request makes no sense. Nothing here passes
// through the table, so neither tools nor plug-ins see it.
#pragma once

#include <hsarr/mock/seam.h>

#include <chrono>
#include <functional>
#include <string>
#include <vector>

namespace hsarr::mock {

// ---- The runtime ----

// The table that tools patch and the exported functions jump through.
HSARR_MOCK_API HsaApiTable& live_table();

// Shuts the runtime down however often it was initialised, unloading its tools. The tools' wrappers
// of hsa_shut_down do not see this. Does nothing if it is not open.
HSARR_MOCK_API void force_shut_down();

// force_shut_down(), after which the lists of leaks and misuse are empty and every setting is what
// the environment says. Plug-ins stay attached.
HSARR_MOCK_API void reset();

// Presents this release from the next opening hsa_init on, in place of that of your headers. If
// their layouts differ, reach the tables' slots through api::find_slot.
HSARR_MOCK_API void use_release(api::Release release);

// A tool for every later opening hsa_init to load. They load in the order added, so the first is
// innermost: after those of HSA_TOOLS_LIB, and before those found by their priority.
using OnLoad = std::function<bool(HsaApiTable* table, uint64_t runtime_version,
                                  uint64_t failed_count, const char* const* failed_names)>;
HSARR_MOCK_API void add_tool(std::string name, OnLoad on_load,
                             std::function<void()> on_unload = {});
// Unlike a name in HSA_TOOLS_LIB, one that cannot be opened ends the process with status 125.
HSARR_MOCK_API void add_tool_library(std::string path);

// ---- Objects and misuse ----

// `gpu0`, `queue#1`, `alloc#3+0x40`; empty if the simulator never made such a thing. Recently
// destroyed objects keep their names. Fits api::Namer.
HSARR_MOCK_API std::string name_of(api::Type type, api::Word handle);

// What the program and its tools have made and not destroyed, as `signal#7, made by
// hsa_signal_create`. Once the runtime has closed: what was left after the tools were unloaded.
HSARR_MOCK_API std::vector<std::string> leaks();

struct Misuse {
  enum class Kind : uint8_t {
    refused,  // a call failed because of its arguments or the runtime's state, as in ROCr
    use_after_destroy,
    wild_handle,
    destroyed_in_use,  // a signal, while a packet or a copy refers to it
    fatal,             // anything else at which ROCr would abort or hang
  };
  Kind kind = Kind::refused;
  std::string message;
};

// By default, misuse that would crash ROCr ends the process with status 120. While collecting, all
// misuse goes on a list instead, and the call returns an error, or zero if it has no status.
HSARR_MOCK_API void collect_misuse(bool collect);
// Empties that list.
HSARR_MOCK_API std::vector<Misuse> take_misuse();

// How long a deadlock lasts before the process ends with status 120. Zero turns the watchdog off.
HSARR_MOCK_API void set_watchdog(std::chrono::milliseconds timeout);

// Kernels that are dispatched from now on really execute, unless a log is being replayed. Under any
// policy but the automatic one, a long kernel takes several events.
HSARR_MOCK_API void execute_kernels(bool execute = true);

// ---- The order of device events ----

// Something that the device or the runtime's own thread could do next.
struct Event {
  enum class Kind : uint8_t { dispatch, barrier, vendor_packet, copy, handler, callback, samples };
  Kind kind = Kind::dispatch;
  // The same in every run, and different for events that are ready together:
  // `queue#1 packet 3 (dispatch)`, `handler#2 of signal#7`.
  std::string description;
};

// Returns an index into `ready`, which is never empty. It runs with the simulator's lock held, so
// it calls neither HSA nor anything in this header, and does not throw.
using Chooser = std::function<size_t(const std::vector<Event>& ready)>;

// Work is done as soon as it can be, and handlers run alongside the program. The default.
HSARR_MOCK_API void run_automatically();
// Nothing happens until the test asks, with the functions below.
HSARR_MOCK_API void run_stepped();
// Events happen one at a time, in the chooser's order, while the program waits or polls and in
// settle(). Handlers still run on the runtime's thread, while the waiting thread stands still.
HSARR_MOCK_API void run_chosen(Chooser chooser);
// The same with random choices, and some work is also done as it is submitted. Each opening
// hsa_init starts the sequence again.
HSARR_MOCK_API void run_seeded(uint64_t seed);

// In a fixed order. Held queues have none.
HSARR_MOCK_API std::vector<Event> ready_events();
// Carries out one of ready_events() to its end. False if there is no such event.
HSARR_MOCK_API bool step(size_t index = 0);
// Under any policy, carries out events until none is ready and every handler has returned. A
// handler that has fired a thousand times on one value is not waited for.
HSARR_MOCK_API void settle();
// The same for handlers, callbacks and sample deliveries alone.
HSARR_MOCK_API void wait_for_handlers();

// ---- Queues and faults. An intercept queue stands for the hardware queue beneath it. ----

// A held queue takes up no packet, except a profiler's vendor packet at its head. Holds end when
// the process exits, and no longer stop anyone who waits during the last hsa_shut_down.
HSARR_MOCK_API void hold(const hsa_queue_t* queue);
HSARR_MOCK_API void release(const hsa_queue_t* queue);

// Retires the next dispatch, held or not, with the other packets before it and those between it and
// the dispatch after. False if no dispatch can be reached. Follow it with wait_for_handlers().
HSARR_MOCK_API bool complete_dispatch(const hsa_queue_t* queue,
                                      std::optional<std::chrono::nanoseconds> duration = {});

// Suspends the queue, and has the runtime's thread call its error callback.
HSARR_MOCK_API void raise_queue_error(const hsa_queue_t* queue, hsa_status_t error);
// Has the runtime's thread call the system event handlers.
HSARR_MOCK_API void raise_memory_fault(hsa_agent_t gpu, uint64_t address,
                                       uint32_t reasons = HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT);

enum class ScratchEvent : uint8_t { allocation, release, reclaim };
// Has the runtime's thread tell the tools of its start and its end. A dispatch that needs more
// scratch memory than its queue has raises the first two by itself. Needs ROCm 6.1 or later.
HSARR_MOCK_API void raise_scratch_event(const hsa_queue_t* queue, ScratchEvent event,
                                        size_t bytes = 0);

// ---- Time ----

enum class Time : uint8_t {
  real,       // CLOCK_BOOTTIME; work completes at once, unless a tool times it. The default.
  paced,      // the same clock, and work really takes its duration
  simulated,  // virtual: starts at one second in each runtime, and moves with work and timeouts
};
HSARR_MOCK_API void use_time(Time time);

// The system's clock. Reading virtual time, here or through HSA, moves it on by a nanosecond.
HSARR_MOCK_API std::chrono::nanoseconds now();
// Moves virtual time on.
HSARR_MOCK_API void advance_time(std::chrono::nanoseconds by);
// From now on, the times that devices report are this far ahead of the system's clock.
HSARR_MOCK_API void skew_clock(std::chrono::nanoseconds ahead);

// ---- PC sampling ----
//
// A GPU has two device buffers, each half the size of the client's. When one fills, the GPU goes on
// in the other; with both full, samples are lost. A full buffer is a device event, which moves the
// older buffer to the host and calls the client once the host has a whole client buffer.

using Sample = perf_sample_hosttrap_v1_t;

// How many samples each dispatch leaves as it retires, while its GPU's sampler is started. By
// default one for each sampling interval of its duration, and at least one. A kernel that executes,
// and one in a log that has samples, leaves its own.
HSARR_MOCK_API void set_samples_per_dispatch(std::optional<size_t> count);

// A sample, taken now, `offset` bytes into the kernel of the queue's oldest unfinished dispatch, or
// failing that its latest.
HSARR_MOCK_API Sample sample_of(const hsa_queue_t* queue, uint64_t offset = 0);

// Has the GPU write samples, if its sampler is started, and says whether it is.
HSARR_MOCK_API bool produce_samples(hsa_agent_t gpu, const std::vector<Sample>& samples);
// The same for samples that it takes and cannot store. The next delivery reports them.
HSARR_MOCK_API bool lose_samples(hsa_agent_t gpu, size_t count);

// Forces one implicit delivery, however few samples there are, and returns when the client has. It
// carries the older device buffer, so a sample arrives by the second delivery after it was taken.
HSARR_MOCK_API void deliver_samples(hsa_agent_t gpu);

// Of all the GPU's samplers in this runtime. Always, produced = delivered + lost + pending.
struct SampleCounts {
  uint64_t produced = 0;
  uint64_t delivered = 0;
  uint64_t lost = 0;     // and reported to the client as lost
  uint64_t pending = 0;  // not yet delivered or reported, or discarded with their sampler
};
HSARR_MOCK_API SampleCounts sample_counts(hsa_agent_t gpu);

}  // namespace hsarr::mock
