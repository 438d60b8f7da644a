// The one place where anything else gets between the tools and the simulator.
//
// Every call that reaches the bottom of the table, the loader extension's included, passes the
// attached plug-ins in the order of Stage. Each may answer it, or hand it on. With none attached,
// calls go straight to the simulator.
#pragma once

#include <hsarr/api/slots.h>

#define HSARR_MOCK_API __attribute__((visibility("default")))

namespace hsarr::mock {

// Code that includes this header reads the tables by its own HSA headers, so the simulator presents
// their release.
HSARR_MOCK_API bool note_headers(api::Release release);
#ifndef HSARR_OWN_CODE
static const bool kHeadersAreNoted = note_headers(api::kReleaseOfHeaders);
#endif

enum class Stage : uint8_t { faults, expectations, log };

// Hands a call to the stages after `stage`, and last to the simulator.
HSARR_MOCK_API api::Word pass_on(Stage stage, api::Function function, api::Word* args);

// The simulator's own functions, which neither tools nor plug-ins see being called.
HSARR_MOCK_API const HsaApiTable& simulator_table();

// A kernel dispatch or an asynchronous copy, as the device takes it up.
struct DeviceWork {
  const hsa_kernel_dispatch_packet_t* dispatch = nullptr;  // null for a copy
  const void* destination = nullptr;                       // of a copy; the base of a rectangle
  const void* source = nullptr;
  uint64_t id = 0;  // the same in both notifications of one piece of work
};

class HSARR_MOCK_API Plugin {
 public:
  virtual ~Plugin() = default;

  // Runs on the caller's thread, with no lock of the simulator's held.
  virtual api::Word intercept(api::Function function, api::Word* args) = 0;

  // In the hsa_init that opens the runtime: before the machine is read; when the simulator answers
  // but no tool is loaded; and when every tool has patched `table`.
  virtual void opening() {}
  virtual void opened() {}
  virtual void tools_loaded(HsaApiTable& /*table*/) {}

  // In the last hsa_shut_down, after the tools have been unloaded.
  virtual void closing() {}

  // These two may run on any thread with the simulator's lock held, so they make no HSA call.
  // The work's dependencies are met. Returns the nanoseconds that it takes, if the plug-in knows.
  virtual std::optional<uint64_t> work_started(const DeviceWork& /*work*/) { return std::nullopt; }
  // The simulator has moved whatever bytes it moves, and is about to signal completion.
  virtual void work_completing(const DeviceWork& /*work*/) {}
};

// A stage has one plug-in at most; null detaches it. No call may be in progress.
HSARR_MOCK_API void attach(Stage stage, Plugin* plugin);

}  // namespace hsarr::mock
