// The hsa_ven_amd_pcs functions, and the driver's sessions beneath them.
#include <hsarr/api/process.h>

#include "core/base/own_mutex.h"
#include "core/machine/numbers.h"
#include "mock_hsa/device/sampling.h"
#include "mock_hsa/runtime/simulated.h"
#include "mock_hsa/system/sysfs/sampling_sessions.h"

namespace hsarr::mock {
namespace {

// Tools ask the driver with no runtime open, and while they hold any lock.
struct Driver {
  OwnMutex mutex;
  kfd::SamplingSessions sessions;
};

std::span<const kfd::SamplingInfo> sampling_offers(const machine::Agent& gpu) {
  return kfd::sampling_offers(gpu.attributes.text(HSA_AGENT_INFO_NAME));
}

uint64_t nanoseconds_of(const kfd::SamplingInfo& wanted, const Agent& gpu) {
  const uint64_t thousands = std::min(wanted.interval, UINT64_MAX / 1000) * 1000;
  if (wanted.units == kfd::SamplingInfo::kMicroseconds) return thousands;
  const auto megahertz = gpu.attribute<uint32_t>(HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY);
  return std::max<uint64_t>(thousands / std::max(megahertz, 1U), 1);
}

hsa_status_t create_sampler(std::optional<uint32_t> session, hsa_agent_t agent,
                            hsa_ven_amd_pcs_method_kind_t method, hsa_ven_amd_pcs_units_t units,
                            size_t interval, size_t buffer_size,
                            hsa_ven_amd_pcs_data_ready_callback_t ready, void* data,
                            hsa_ven_amd_pcs_t* handle) {
  const Locked runtime;
  const Agent& gpu = get_gpu(*runtime, agent);
  require(handle && ready, "the callback or the pointer for the handle is null");
  require(api::to_word(method) <= HSA_VEN_AMD_PCS_METHOD_STOCHASTIC_V1, "there is no such method");
  require(interval != 0, "the interval is 0");
  require(buffer_size != 0 && buffer_size % (2 * sizeof(Sample)) == 0,
          "the buffer's size is not a positive multiple of 128");
  kfd::SamplingInfo wanted{.interval = interval,
                           .method = static_cast<uint32_t>(method) + 1,
                           .units = static_cast<uint32_t>(api::to_word(units))};
  if (std::ranges::none_of(sampling_offers(*gpu.description), [&](const kfd::SamplingInfo& offer) {
        return offer.method == wanted.method && offer.units == wanted.units;
      })) {
    return HSA_STATUS_ERROR;
  }
  if (Sampler::of(*runtime, gpu)) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  if (!session) {
    kfd::SamplingRequest request{&wanted, 1, kfd::SamplingRequest::create,
                                 gpu.attribute<uint32_t>(HSA_AMD_AGENT_INFO_DRIVER_UID)};
    if (answer_sampling_request(request, *gpu.description) != 0) return HSA_STATUS_ERROR;
    session = request.session;
  }
  const Sampler::Client client{ready,
                               data,
                               buffer_size / sizeof(Sample),
                               nanoseconds_of(wanted, gpu),
                               *session,
                               wanted.method == kfd::SamplingInfo::kStochastic};
  *handle = runtime->objects.add(std::make_unique<Sampler>(*runtime, gpu, client))
                .as<hsa_ven_amd_pcs_t>();
  return HSA_STATUS_SUCCESS;
}

}  // namespace

int answer_sampling_request(kfd::SamplingRequest& request, const machine::Agent& gpu) {
  auto& driver = immortal<Driver>();
  const std::lock_guard lock(driver.mutex);
  return driver.sessions.answer(request, sampling_offers(gpu));
}

hsa_status_t simulated::hsa_ven_amd_pcs_iterate_configuration(
    hsa_agent_t agent, hsa_ven_amd_pcs_iterate_configuration_callback_t callback, void* data) {
  Locked runtime;
  const Agent& gpu = get_gpu(*runtime, agent);
  require(callback, "the callback is null");
  if (sampling_offers(*gpu.description).empty()) return HSA_STATUS_ERROR;
  auto infos = kfd::kSamplingOffers;
  kfd::SamplingRequest request{infos.data(), infos.size(), kfd::SamplingRequest::query,
                               gpu.attribute<uint32_t>(HSA_AMD_AGENT_INFO_DRIVER_UID)};
  answer_sampling_request(request, *gpu.description);
  runtime.unlock();
  for (const kfd::SamplingInfo& info : std::span(infos).first(request.info_count)) {
    const hsa_ven_amd_pcs_configuration_t offer{
        static_cast<hsa_ven_amd_pcs_method_kind_t>(info.method - 1),
        static_cast<hsa_ven_amd_pcs_units_t>(info.units), info.min_interval, info.max_interval,
        info.flags};
    // ROCr passes on no failure of the callback's.
    if (callback(&offer, data) == HSA_STATUS_INFO_BREAK) break;
  }
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_ven_amd_pcs_create(hsa_agent_t agent,
                                               hsa_ven_amd_pcs_method_kind_t method,
                                               hsa_ven_amd_pcs_units_t units, size_t interval,
                                               size_t /*latency*/, size_t buffer_size,
                                               hsa_ven_amd_pcs_data_ready_callback_t ready,
                                               void* data, hsa_ven_amd_pcs_t* handle) {
  return create_sampler(std::nullopt, agent, method, units, interval, buffer_size, ready, data,
                        handle);
}

hsa_status_t simulated::hsa_ven_amd_pcs_create_from_id(
    uint32_t id, hsa_agent_t agent, hsa_ven_amd_pcs_method_kind_t method,
    hsa_ven_amd_pcs_units_t units, size_t interval, size_t /*latency*/, size_t buffer_size,
    hsa_ven_amd_pcs_data_ready_callback_t ready, void* data, hsa_ven_amd_pcs_t* handle) {
  return create_sampler(id, agent, method, units, interval, buffer_size, ready, data, handle);
}

hsa_status_t simulated::hsa_ven_amd_pcs_start(hsa_ven_amd_pcs_t handle) {
  const Locked runtime;
  runtime->objects.get<Sampler>(handle).start();
  runtime->part<Scheduler>().notify();
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_ven_amd_pcs_stop(hsa_ven_amd_pcs_t handle) {
  Locked runtime;
  runtime->objects.get<Sampler>(handle).stop();
  Sampler::when_quiet(runtime, handle);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_ven_amd_pcs_flush(hsa_ven_amd_pcs_t handle) {
  Locked runtime;
  runtime->objects.get<Sampler>(handle);
  Sampler::flush(runtime, handle);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_ven_amd_pcs_destroy(hsa_ven_amd_pcs_t handle) {
  Locked runtime;
  runtime->objects.get<Sampler>(handle).stop();
  if (Sampler* sampler = Sampler::when_quiet(runtime, handle)) runtime->objects.destroy(*sampler);
  return HSA_STATUS_SUCCESS;
}

}  // namespace hsarr::mock
