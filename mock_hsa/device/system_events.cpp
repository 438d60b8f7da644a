// What the runtime's thread does on request: asynchronous functions and system events.
#include <fmt/format.h>

#include "mock_hsa/device/scheduler.h"
#include "mock_hsa/queries/topology.h"
#include "mock_hsa/runtime/simulated.h"

namespace hsarr::mock {
namespace {

struct SystemEvents : Part {
  std::vector<std::pair<hsa_amd_system_event_callback_t, void*>> handlers;
  uint64_t function_count = 0;
};

}  // namespace

hsa_status_t simulated::hsa_amd_async_function(void (*function)(void*), void* data) {
  const Locked runtime;
  require(function, "the function is null");
  auto& scheduler = runtime->part<Scheduler>();
  scheduler.post(fmt::format("function#{}", ++runtime->part<SystemEvents>().function_count),
                 [=](Locked& locked) { locked.while_unlocked([&] { function(data); }); });
  scheduler.notify();
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_register_system_event_handler(
    hsa_amd_system_event_callback_t handler, void* data) {
  const Locked runtime;
  if (handler) runtime->part<SystemEvents>().handlers.emplace_back(handler, data);
  return HSA_STATUS_SUCCESS;
}

bool has_system_event_handler(Runtime& runtime) {
  return !runtime.part<SystemEvents>().handlers.empty();
}

void announce_shutdown(Locked& runtime) {
  if (!has(Quirk::announces_shutdown)) return;
  constexpr api::Word kShutdown = 3;  // HSA_AMD_SYSTEM_SHUTDOWN_EVENT
  const hsa_amd_event_t event{api::from_word<hsa_amd_event_type_t>(kShutdown)};
  runtime.while_unlocked([&, handlers = runtime->part<SystemEvents>().handlers] {
    for (const auto& [handler, data] : handlers) handler(&event, data);
  });
}

void post_memory_fault(Runtime& runtime, const Agent& gpu, uint64_t address, uint32_t reasons,
                       std::string what) {
  hsa_amd_event_t event{};
  event.event_type = HSA_AMD_GPU_MEMORY_FAULT_EVENT;
  event.memory_fault = {gpu.as<hsa_agent_t>(), address, reasons};
  const auto tell_handlers = [event, what = std::move(what)](Locked& locked) {
    bool handled = false;
    locked.while_unlocked([&, handlers = locked->part<SystemEvents>().handlers] {
      for (const auto& [handler, data] : handlers) {
        if (handler(&event, data) == HSA_STATUS_SUCCESS) handled = true;
      }
    });
    if (!handled) note_misuse(*locked, {Misuse::Kind::fatal, "unhandled memory fault: " + what});
  };
  runtime.part<Scheduler>().post("memory fault on " + gpu.name(), tell_handlers);
}

}  // namespace hsarr::mock
