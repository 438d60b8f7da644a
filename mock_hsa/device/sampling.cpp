#include "mock_hsa/device/sampling.h"

#include <hsarr/api/process.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/old_libc.h"
#include "mock_hsa/device/running_kernel.h"
#include "mock_hsa/device/snapshot.h"
#include "mock_hsa/queries/clock.h"
#include "mock_hsa/system/sysfs/sampling_sessions.h"

namespace hsarr::mock {
namespace {

struct SampledGpus : Part {
  struct Gpu {
    Sampler* sampler = nullptr;
    SampleCounts counts;
    std::optional<SampleReplay> replay;
    bool log_has_snapshots = false;
  };
  std::map<const Agent*, Gpu> gpus;
  uint64_t ending_work = 0;  // in the log
};

SampleSource* sample_source = nullptr;  // under the runtime's lock

void use_log(Runtime& runtime, const Agent& agent, size_t capacity) {
  SampledGpus::Gpu& gpu = runtime.part<SampledGpus>().gpus[&agent];
  if (!sample_source || gpu.replay) return;
  if (const auto* const deliveries = sample_source->deliveries(agent.name())) {
    gpu.replay.emplace(*deliveries, capacity);
    for (const model::RecordedDelivery& delivery : *deliveries) {
      gpu.log_has_snapshots |=
          std::ranges::any_of(delivery.samples, has_snapshot, &model::RecordedSample::sample);
    }
  } else if (!runtime.settings().samples_per_dispatch) {
    report(
        "the log holds no PC samples of " + agent.name() +
        ", so the tool gets the simulator's, all at the start of each kernel. To replay real ones, "
        "record with a tool that samples.");
  }
}

void post_recorded(const SampledGpus::Gpu& gpu, SampleReplay::Deliveries deliveries) {
  if (gpu.sampler) gpu.sampler->post_recorded(std::move(deliveries));
}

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
  use_log(runtime, gpu, client.capacity);
}

Sampler::~Sampler() {
  stop();
  runtime_.part<SampledGpus>().gpus[&gpu_].sampler = nullptr;
  kfd::SamplingRequest request{.operation = kfd::SamplingRequest::destroy,
                               .session = client_.session};
  answer_sampling_request(request, *gpu_.description);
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
    if (!due || self->deliver_from_host(runtime)) self->post_if_full();
  };
  return runtime_.part<Scheduler>().post(
      (forced ? "forced samples of " : "samples of ") + gpu_.name(), deliver, Event::Kind::samples);
}

void Sampler::add_recorded(SampleReplay::Delivery delivery) {
  counts_.produced += delivery.samples.size() + delivery.lost;
  counts_.pending += delivery.samples.size() + delivery.lost;
  // The log's deliveries were cut to the buffer of the GPU's first sampler.
  for (; delivery.samples.size() > client_.capacity; ++delivery.lost) delivery.samples.pop_back();
  in_sequence_.push_back(std::move(delivery));
}

void Sampler::post_next_in_sequence() {
  const uint64_t number = sequence_taken_ + in_sequence_.size();
  const auto deliver = [number, handle = as<hsa_ven_amd_pcs_t>()](Locked& runtime) {
    Sampler* const self = when_quiet(runtime, handle);
    while (self && self->started_ && self->sequence_taken_ < number &&
           self->deliver_in_sequence(runtime)) {
    }
  };
  runtime_.part<Scheduler>().callbacks.post_in_sequence(
      Event::Kind::samples, "samples of " + gpu_.name() + " in sequence", deliver);
}

void Sampler::post_recorded(SampleReplay::Deliveries deliveries) {
  for (SampleReplay::Delivery& delivery : deliveries) {
    add_recorded(std::move(delivery));
    post_next_in_sequence();
  }
}

void Sampler::produce_over_time(const std::vector<Sample>& samples) {
  drain();
  drain();
  counts_.produced += samples.size();
  counts_.pending += samples.size();
  std::vector<Sample> all = std::exchange(host_, {});
  all.insert(all.end(), samples.begin(), samples.end());
  for (const Sample& sample : all) {
    host_.push_back(sample);
    if (host_.size() < client_.capacity) continue;
    in_sequence_.push_back({std::exchange(host_, {}), std::exchange(unreported_, 0)});
    post_next_in_sequence();
  }
}

bool Sampler::deliver_in_sequence(Locked& runtime) {
  SampleReplay::Delivery delivery = std::move(in_sequence_.front());
  in_sequence_.pop_front();
  ++sequence_taken_;
  return call_client(runtime, std::move(delivery.samples), delivery.lost);
}

bool Sampler::deliver_from_host(Locked& runtime) {
  const auto end = host_.begin() + static_cast<ptrdiff_t>(std::min(host_.size(), client_.capacity));
  std::vector<Sample> samples(host_.begin(), end);
  host_.erase(host_.begin(), end);
  return call_client(runtime, std::move(samples), std::exchange(unreported_, 0));
}

bool Sampler::call_client(Locked& runtime, std::vector<Sample> samples, uint64_t lost) {
  const bool lacks_snapshots =
      client_.is_stochastic && !runtime->part<SampledGpus>().gpus[&gpu_].log_has_snapshots;
  for (Sample& sample : samples) {
    sample.timestamp = runtime->part<Clock>().from_device(sample.timestamp);
    if (lacks_snapshots && !has_snapshot(sample)) add_snapshot(sample);
  }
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
  if (auto& replay = runtime->part<SampledGpus>().gpus[&self->gpu_].replay) {
    for (SampleReplay::Delivery& delivery : replay->flush())
      self->add_recorded(std::move(delivery));
  }
  while (!self->in_sequence_.empty()) {
    if (!self->deliver_in_sequence(runtime)) return;
  }
  self->drain();
  self->drain();
  runtime->part<Scheduler>().callbacks.cancel(std::exchange(self->delivery_, 0));
  bool more = !self->host_.empty() || self->unreported_ != 0;
  while (more) more = self->deliver_from_host(runtime) && !self->host_.empty();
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
  sample.correlation_id = model::place_of_dispatch(api::to_word(&queue.doorbell_register()),
                                                   dispatch.index % queue.size());
  return sample;
}

namespace {

// A dispatch's samples lie evenly over its duration.
Sample spread(Runtime& runtime, Sample sample, const Job& job, uint64_t at, uint64_t count) {
  sample.timestamp = runtime.part<Clock>().to_ticks(job.start + job.task.duration / count * at);
  return sample;
}

void sample_execution(Runtime& runtime, Sampler& sampler, const Job& job, const Sample& first) {
  const gpu::WaveSamples::Taken taken = job.task.kernel->execution->samples().take();
  std::vector<Sample> samples;
  for (const gpu::WaveSample& wave : taken.samples) {
    Sample sample = spread(runtime, first, job, samples.size(), taken.samples.size());
    sample.pc = wave.pc;
    sample.exec_mask = wave.exec_mask;
    sample.workgroup_id_x = wave.workgroup[0];
    sample.workgroup_id_y = wave.workgroup[1];
    sample.workgroup_id_z = wave.workgroup[2];
    sample.wave_in_wg = wave.wave;
    samples.push_back(sample);
  }
  sampler.produce_over_time(samples);
  sampler.lose(taken.lost);
}

// False if the GPU has no samples in the log.
bool replay_samples(Runtime& runtime, SampledGpus& sampled, const HardwareQueue& queue,
                    const Job& job) {
  SampledGpus::Gpu& gpu = sampled.gpus[&queue.gpu()];
  sampled.ending_work = sample_source ? sample_source->recorded_number(job.task.identity.id) : 0;
  if (!gpu.replay) return false;
  const Clock& clock = runtime.part<Clock>();
  const SampleReplay::Kernel kernel{
      job.packet.kernel_object,
      take_sample(queue, {job.index, job.packet.kernel_object}, 0, 0).correlation_id,
      clock.to_ticks(job.start), clock.to_ticks(job.end()),
      gpu.sampler && gpu.sampler->is_started()};
  post_recorded(gpu, gpu.replay->before_end(sampled.ending_work, kernel));
  return true;
}

}  // namespace

void sample_dispatch(Runtime& runtime, const HardwareQueue& queue, const Job& job) {
  auto* const sampled = runtime.find_part<SampledGpus>();
  if (!sampled || replay_samples(runtime, *sampled, queue, job)) return;
  Sampler* sampler = Sampler::of(runtime, queue.gpu());
  if (!sampler || !sampler->is_started()) return;
  const std::optional<size_t> chosen = runtime.settings().samples_per_dispatch;
  const Sample first = take_sample(queue, {job.index, job.packet.kernel_object}, 0, 0);
  if (job.task.kernel && !chosen) return sample_execution(runtime, *sampler, job, first);
  const uint64_t count =
      chosen.value_or(std::max<uint64_t>(job.task.duration / sampler->interval(), 1));
  const uint64_t stored = std::min<uint64_t>(count, sampler->room());
  for (uint64_t at = 0; at < stored; ++at) sampler->produce(spread(runtime, first, job, at, count));
  sampler->lose(count - stored);
}

void note_end_for_samples(Runtime& runtime) {
  auto* const sampled = runtime.find_part<SampledGpus>();
  if (!sampled || sampled->ending_work == 0) return;
  for (const Agent* agent : runtime.objects.all<Agent>()) {
    SampledGpus::Gpu& gpu = sampled->gpus[agent];
    if (gpu.replay) post_recorded(gpu, gpu.replay->after_end(sampled->ending_work));
  }
}

uint64_t sampling_interval(Runtime& runtime, const Agent& gpu) {
  const Sampler* const sampler = Sampler::of(runtime, gpu);
  return sampler && sampler->is_started() ? std::max<uint64_t>(sampler->interval() / 1000, 1) : 0;
}

void take_samples_from(SampleSource* wanted) {
  const Locked runtime(kOpenOrNot);
  sample_source = wanted;
}

}  // namespace hsarr::mock
