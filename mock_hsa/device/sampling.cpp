#include "mock_hsa/device/sampling.h"

#include <unistd.h>

#include <algorithm>

#include "core/base/old_libc.h"
#include "mock_hsa/queries/clock.h"
#include "mock_hsa/runtime/simulated.h"
#include "mock_hsa/sampling_modes.h"

namespace hsarr::mock {
namespace {

struct SampledGpus : Part {
  struct Gpu {
    Sampler* sampler = nullptr;
    SampleCounts counts;
  };
  std::map<const Agent*, Gpu> gpus;
};

hsa_status_t copy_out(void* token, size_t bytes, void* destination) {
  const auto& samples = *static_cast<const std::vector<Sample>*>(token);
  if (bytes != samples.size() * sizeof(Sample)) return HSA_STATUS_ERROR_EXCEPTION;
  if (bytes != 0) std::memcpy(destination, samples.data(), bytes);
  return HSA_STATUS_SUCCESS;
}

}  // namespace

Sampler* Sampler::of(Runtime& runtime, const Agent& gpu) {
  auto* sampled = runtime.find_part<SampledGpus>();
  return sampled ? sampled->gpus[&gpu].sampler : nullptr;
}

SampleCounts Sampler::counts_of(Runtime& runtime, const Agent& gpu) {
  return runtime.part<SampledGpus>().gpus[&gpu].counts;
}

Sampler::Sampler(Runtime& runtime, const Agent& gpu, Client client)
    : runtime_(runtime),
      gpu_(gpu),
      client_(client),
      counts_(runtime.part<SampledGpus>().gpus[&gpu].counts) {
  runtime.part<SampledGpus>().gpus[&gpu].sampler = this;
}

Sampler::~Sampler() {
  stop();
  runtime_.part<SampledGpus>().gpus[&gpu_].sampler = nullptr;
}

void Sampler::start() {
  started_ = true;
  post_if_full();
}

void Sampler::stop() {
  started_ = false;
  runtime_.part<Scheduler>().callbacks.cancel(std::exchange(delivery_, 0));
}

size_t Sampler::room() const {
  return device_capacity() - filling_.size() + (older_.empty() ? device_capacity() : 0);
}

void Sampler::produce(const Sample& sample) {
  if (room() == 0) return lose(1);
  if (filling_.size() == device_capacity()) older_.swap(filling_);
  filling_.push_back(sample);
  ++counts_.produced;
  ++counts_.pending;
  post_if_full();
}

void Sampler::lose(uint64_t count) {
  unreported_ += count;
  counts_.produced += count;
  counts_.pending += count;
}

void Sampler::post_if_full() {
  const bool full = std::max(filling_.size(), older_.size()) == device_capacity();
  if (started_ && full && delivery_ == 0) delivery_ = post_delivery(false);
}

// Each implicit delivery follows one drain, and the host and the device together hold less than two
// client buffers. So no sample outlasts two deliveries, which correlation ids rely on.
void Sampler::drain() {
  host_.insert(host_.end(), older_.begin(), older_.end());
  older_ = std::exchange(filling_, {});
}

Callbacks::Id Sampler::post_delivery(bool forced) {
  const auto deliver = [forced, handle = as<hsa_ven_amd_pcs_t>()](Locked& runtime) {
    Sampler* self = when_quiet(runtime, handle);
    if (!self) return;
    if (!forced) self->delivery_ = 0;
    if (!forced && !self->started_) return;
    self->drain();
    const bool due = forced || self->host_.size() >= self->client_.capacity;
    if (!due || self->call_client(runtime)) self->post_if_full();
  };
  return runtime_.part<Scheduler>().post(
      (forced ? "forced samples of " : "samples of ") + gpu_.name(), deliver, Event::Kind::samples);
}

bool Sampler::call_client(Locked& runtime) {
  const auto end = host_.begin() + static_cast<ptrdiff_t>(std::min(host_.size(), client_.capacity));
  std::vector<Sample> samples(host_.begin(), end);
  host_.erase(host_.begin(), end);
  for (Sample& sample : samples)
    sample.timestamp = runtime->part<Clock>().from_device(sample.timestamp);
  const uint64_t lost = std::exchange(unreported_, 0);
  counts_.delivered += samples.size();
  counts_.lost += lost;
  counts_.pending -= samples.size() + lost;

  caller_ = gettid();
  const api::Word own_handle = handle();
  const bool still_open = runtime.while_unlocked([&, client = client_] {
    client.ready(client.data, samples.size() * sizeof(Sample), lost, &copy_out, &samples);
  });
  if (!still_open || !runtime->objects.find<Sampler>(own_handle)) return false;
  caller_ = 0;
  runtime->part<Scheduler>().notify();
  return true;
}

Sampler* Sampler::when_quiet(Locked& runtime, hsa_ven_amd_pcs_t handle) {
  const auto is_quiet = [&] {
    const auto* sampler = runtime->objects.find<Sampler>(handle);
    return !sampler || sampler->caller_ == 0 || sampler->caller_ == gettid();
  };
  const auto describe = [] { return "a delivery of samples to return"; };
  if (!is_quiet() && !runtime->part<Scheduler>().block(runtime, {is_quiet, describe})) {
    return nullptr;
  }
  return runtime->objects.find<Sampler>(handle);
}

void Sampler::flush(Locked& runtime, hsa_ven_amd_pcs_t handle) {
  Sampler* self = when_quiet(runtime, handle);
  if (!self) return;
  if (self->caller_ != 0) {
    throw Refusal{HSA_STATUS_ERROR, "called while delivering samples, where ROCr deadlocks",
                  Misuse::Kind::fatal, false};
  }
  self->drain();
  self->drain();
  runtime->part<Scheduler>().callbacks.cancel(std::exchange(self->delivery_, 0));
  bool more = !self->host_.empty() || self->unreported_ != 0;
  while (more) more = self->call_client(runtime) && !self->host_.empty();
}

Sample take_sample(const HardwareQueue& queue, HardwareQueue::Dispatch dispatch, uint64_t offset,
                   uint64_t tick) {
  // A kernel's descriptor says where its code starts. A made-up kernel object stands for itself.
  constexpr uint64_t kEntryField = 16;
  uint64_t entry = 0;
  try_read(dispatch.kernel_object + kEntryField, &entry, sizeof entry);
  Sample sample{};
  sample.pc = dispatch.kernel_object + entry + offset;
  sample.exec_mask = UINT64_MAX;
  sample.timestamp = tick;
  const uint64_t doorbell = api::to_word(&queue.doorbell_register()) >> 3 & 0x3ff;
  sample.correlation_id = doorbell << 32 | dispatch.index % queue.size();
  return sample;
}

void sample_dispatch(Runtime& runtime, const HardwareQueue& queue, const Job& job) {
  Sampler* sampler = Sampler::of(runtime, queue.gpu());
  if (!sampler || !sampler->is_started()) return;
  const uint64_t count = runtime.settings().samples_per_dispatch.value_or(
      std::max<uint64_t>(job.task.duration / sampler->interval(), 1));
  const uint64_t stored = std::min<uint64_t>(count, sampler->room());
  Sample sample = take_sample(queue, {job.index, job.packet.kernel_object}, 0, 0);
  for (uint64_t at = 0; at < stored; ++at) {
    sample.timestamp = runtime.part<Clock>().to_ticks(job.start + job.task.duration / count * at);
    sampler->produce(sample);
  }
  sampler->lose(count - stored);
}

hsa_status_t simulated::hsa_ven_amd_pcs_iterate_configuration(
    hsa_agent_t agent, hsa_ven_amd_pcs_iterate_configuration_callback_t callback, void* data) {
  Locked runtime;
  const Agent& gpu = get_gpu(*runtime, agent);
  require(callback, "the callback is null");
  if (!can_sample(*gpu.description)) return HSA_STATUS_ERROR;
  runtime.unlock();
  callback(&kHostTrap, data);  // ROCr passes on no failure of the callback's
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_ven_amd_pcs_create(hsa_agent_t agent,
                                               hsa_ven_amd_pcs_method_kind_t method,
                                               hsa_ven_amd_pcs_units_t units, size_t interval,
                                               size_t /*latency*/, size_t buffer_size,
                                               hsa_ven_amd_pcs_data_ready_callback_t ready,
                                               void* data, hsa_ven_amd_pcs_t* handle) {
  const Locked runtime;
  const Agent& gpu = get_gpu(*runtime, agent);
  require(handle && ready, "the callback or the pointer for the handle is null");
  require(api::to_word(method) <= HSA_VEN_AMD_PCS_METHOD_STOCHASTIC_V1, "there is no such method");
  require(interval != 0, "the interval is 0");
  require(buffer_size != 0 && buffer_size % (2 * sizeof(Sample)) == 0,
          "the buffer's size is not a positive multiple of 128");
  if (!can_sample(*gpu.description) || method != kHostTrap.method || units != kHostTrap.units) {
    return HSA_STATUS_ERROR;
  }
  if (Sampler::of(*runtime, gpu)) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  const Sampler::Client client{ready, data, buffer_size / sizeof(Sample),
                               std::min(interval, SIZE_MAX / 1000) * 1000};
  *handle = runtime->objects.add(std::make_unique<Sampler>(*runtime, gpu, client))
                .as<hsa_ven_amd_pcs_t>();
  return HSA_STATUS_SUCCESS;
}

// The id is the driver's, and the simulated driver keeps nothing under it that is needed here.
hsa_status_t simulated::hsa_ven_amd_pcs_create_from_id(
    uint32_t /*id*/, hsa_agent_t agent, hsa_ven_amd_pcs_method_kind_t method,
    hsa_ven_amd_pcs_units_t units, size_t interval, size_t latency, size_t buffer_size,
    hsa_ven_amd_pcs_data_ready_callback_t ready, void* data, hsa_ven_amd_pcs_t* handle) {
  return simulated::hsa_ven_amd_pcs_create(agent, method, units, interval, latency, buffer_size,
                                           ready, data, handle);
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
