// The times of dispatches and copies, which devices leave in completion signals.
#include "mock_hsa/device/queue.h"
#include "mock_hsa/queries/clock.h"
#include "mock_hsa/runtime/simulated.h"

namespace hsarr::mock {
namespace {

template <class Times>
Times times_in(Runtime& runtime, const Signal& signal) {
  const auto& clock = runtime.part<Clock>();
  return {clock.from_device(signal.cell.abi.start_ts), clock.from_device(signal.cell.abi.end_ts)};
}

}  // namespace

hsa_status_t simulated::hsa_amd_profiling_set_profiler_enabled(hsa_queue_t* handle, int enable) {
  const Locked runtime;
  auto& queue = runtime->objects.get<Queue>(handle);
  for (Queue* layer : {&queue, static_cast<Queue*>(queue.hardware())}) {
    if (!layer) continue;
    layer->abi().queue_properties &= ~AMD_QUEUE_PROPERTIES_ENABLE_PROFILING;
    if (enable) layer->abi().queue_properties |= AMD_QUEUE_PROPERTIES_ENABLE_PROFILING;
  }
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_profiling_async_copy_enable(bool enable) {
  const Locked runtime;
  runtime->part<Scheduler>().profile_copies = enable;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_profiling_get_dispatch_time(
    hsa_agent_t agent, hsa_signal_t handle, hsa_amd_profiling_dispatch_time_t* times) {
  const Locked runtime;
  require(times, "the pointer for the times is null");
  runtime->objects.get<Agent>(agent);
  const Signal& signal = Signal::get(*runtime, handle);
  get_gpu(*runtime, agent);
  *times = times_in<hsa_amd_profiling_dispatch_time_t>(*runtime, signal);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_profiling_get_async_copy_time(
    hsa_signal_t handle, hsa_amd_profiling_async_copy_time_t* times) {
  const Locked runtime;
  require(times, "the pointer for the times is null");
  const Signal& signal = Signal::get(*runtime, handle);
  if (!signal.has_copy_times) return HSA_STATUS_ERROR;
  *times = times_in<hsa_amd_profiling_async_copy_time_t>(*runtime, signal);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_profiling_convert_tick_to_system_domain(hsa_agent_t agent,
                                                                        uint64_t tick,
                                                                        uint64_t* system_tick) {
  const Locked runtime;
  require(system_tick, "the pointer for the tick is null");
  get_gpu(*runtime, agent);
  *system_tick = runtime->part<Clock>().from_device(tick);
  return HSA_STATUS_SUCCESS;
}

}  // namespace hsarr::mock
