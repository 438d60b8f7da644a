// The packet processor. It takes packets in order, as far as the doorbell has been rung, and stops
// at one whose header is still invalid.
#include <fmt/format.h>
#include <hsarr/api/value.h>

#include <algorithm>
#include <bit>

#include "mock_hsa/device/queue.h"

namespace hsarr::mock {
namespace {

constexpr uint32_t kLargestPrivateSegment = 262128;
constexpr uint64_t kDispatchNanoseconds = 2000;
constexpr uint64_t kOtherNanoseconds = 100;

Job job_for(const Packet& packet, uint64_t index) {
  using Kind = model::DecodedPacket::Kind;
  model::DecodedPacket decoded = model::decode(packet);
  Job job{{.kind = Event::Kind::barrier,
           .dependencies = std::move(decoded.dependencies),
           .any_dependency = decoded.any_dependency,
           .completion = packet.completion_signal,
           .duration = kOtherNanoseconds},
          index};
  if (decoded.kind == Kind::dispatch) {
    job.task.kind = Event::Kind::dispatch;
    job.task.duration = kDispatchNanoseconds;
    job.packet = packet.as<hsa_kernel_dispatch_packet_t>();
  } else if (decoded.kind == Kind::other) {
    // Profilers give their command packets about a second, and then abort.
    job.task.kind = Event::Kind::vendor_packet;
    job.urgent = true;
  }
  return job;
}

}  // namespace

hsa_status_t HardwareQueue::check(Runtime& runtime, const Request& request) {
  require(std::has_single_bit(request.size), "the size is not a power of two");
  require(request.type <= HSA_QUEUE_TYPE_COOPERATIVE, "there is no such type of queue");
  const auto& agent = runtime.objects.get<Agent>(request.gpu);
  require(agent.is_gpu(), "only a GPU has queues", HSA_STATUS_ERROR);
  if (request.type == HSA_QUEUE_TYPE_COOPERATIVE) {
    return agent.attribute<bool>(HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES)
               ? HSA_STATUS_SUCCESS
               : HSA_STATUS_ERROR_INVALID_QUEUE_CREATION;
  }
  require(request.size <= agent.attribute<uint32_t>(HSA_AGENT_INFO_QUEUE_MAX_SIZE),
          "the size is over the agent's maximum", HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  require(request.size >= agent.attribute<uint32_t>(HSA_AGENT_INFO_QUEUE_MIN_SIZE),
          "the size is under the agent's minimum");
  const uint32_t scratch = request.private_segment_size;
  return scratch > kLargestPrivateSegment && scratch != UINT32_MAX
             ? HSA_STATUS_ERROR_OUT_OF_RESOURCES
             : HSA_STATUS_SUCCESS;
}

uint32_t HardwareQueue::ring_size(Runtime& runtime, const Request& request) {
  if (request.type != HSA_QUEUE_TYPE_COOPERATIVE) return request.size;
  constexpr uint32_t kLargeCooperativeSize = 16384;
  if (has(Quirk::has_a_large_cooperative_queue)) return kLargeCooperativeSize;
  return runtime.objects.get<Agent>(request.gpu).attribute<uint32_t>(HSA_AGENT_INFO_QUEUE_MIN_SIZE);
}

HardwareQueue& HardwareQueue::open(Runtime& runtime, const Request& request, const Queue* proxy,
                                   std::string_view name) {
  const auto& gpu = runtime.objects.get<Agent>(request.gpu);
  const bool cooperative = request.type == HSA_QUEUE_TYPE_COOPERATIVE;
  for (Queue* other : cooperative ? runtime.objects.all<Queue>() : std::vector<Queue*>()) {
    HardwareQueue* shared = other->hardware();
    if (shared && shared->gpu_ == &gpu && shared->request_.type == request.type) {
      ++shared->references_;
      if (!proxy) runtime.objects.renumber(*shared);
      return *shared;
    }
  }

  auto& queue = create<HardwareQueue>(runtime, ring_size(runtime, request),
                                      proxy ? proxy->name() + ".hardware" : std::string(name));
  const Queue& known_as = proxy ? *proxy : queue;
  queue.label_ = known_as.name();
  queue.public_handle_ = known_as.as<hsa_queue_t*>();
  queue.gpu_ = &gpu;
  queue.limits_ = model::limits_of(*gpu.description);
  queue.request_ = request;
  if (cooperative) {
    queue.abi().hsa_queue.type = request.type;
    queue.request_.on_error = nullptr;
  }
  const auto units = gpu.attribute<uint32_t>(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT);
  queue.abi().max_cu_id = units - 1;
  queue.abi().max_wave_id = gpu.attribute<uint32_t>(HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU) - 1;

  // The upper halves of the addresses at which the driver places group and private memory.
  queue.abi().group_segment_aperture_base_hi = 0x10000;
  queue.abi().private_segment_aperture_base_hi = 0x20000;

  queue.doorbell_register() = UINT64_MAX;
  amd_signal_t& doorbell = queue.add_doorbell(queue).cell.abi;
  doorbell.kind = AMD_SIGNAL_KIND_DOORBELL;
  doorbell.hardware_doorbell_ptr = &queue.doorbell_register();
  // ROCm 7 points at a longer struct, whose further fields only the firmware reads.
  doorbell.queue_ptr = reinterpret_cast<decltype(doorbell.queue_ptr)>(&queue.abi());
  runtime.part<Scheduler>().add_queue(queue);
  return queue;
}

void HardwareQueue::release() {
  if (--references_ == 0) runtime_.objects.destroy(*this);
}

HardwareQueue::~HardwareQueue() { runtime_.part<Scheduler>().remove_queue(*this); }

void HardwareQueue::take_ring(uint64_t value) {
  const uint64_t end = value + 1;  // a doorbell that was never rung holds -1
  const uint64_t reserved = write_index();
  rung_end_ = std::max(rung_end_, std::min(end, reserved));
  if (end <= reserved || std::exchange(was_rung_too_far_, true)) return;
  note_misuse(
      runtime_,
      {Misuse::Kind::fatal,
       fmt::format("the doorbell of {} is rung with {}, but the write index is only {}, so a "
                   "GPU may read slots that nobody has reserved. Ring it with the index of "
                   "the last packet written",
                   label_, value, reserved)},
      true);
}

void HardwareQueue::ring(Locked& runtime, hsa_signal_value_t value) {
  take_ring(value);
  runtime->part<Scheduler>().submitted();
}

void HardwareQueue::refill() {
  // Some programs write the doorbell's register themselves.
  take_ring(std::atomic_ref(doorbell_register()).load(std::memory_order_acquire));
  if (suspended_ || next_ >= rung_end_ || !is_published(next_)) return;

  const Packet& packet = slot(next_);
  if (const auto fault = model::fatal_fault_in(packet, limits_)) return fail(fault->error);
  Job job = job_for(packet, next_);
  job.timed = abi().queue_properties & AMD_QUEUE_PROPERTIES_ENABLE_PROFILING;
  if (!signals_exist(job)) return suspend();
  if (job.task.kind == Event::Kind::dispatch) {
    runtime_.part<KernelEffects>().add_to(job.task, runtime_,
                                          {*gpu_, job.packet, abi(), job.index});
    if (!job.task.gate)
      job.task.gate =
          scratch_.before_dispatch(runtime_, *gpu_, public_handle_, job.packet, job.index);
  }
  push(std::move(job));
}

bool HardwareQueue::signals_exist(const Job& job) {
  const auto check_one = [&](hsa_signal_t signal, const char* verb, bool may_be_dead) {
    if (runtime_.objects.find<Signal>(signal)) return true;
    const bool known = !runtime_.objects.name_of(api::Type::signal, signal.handle).empty() &&
                       SignalCell::at(signal);
    if (known && may_be_dead) return true;
    // ROCr keeps a dead signal's memory, so a GPU would read whatever was left in it.
    note_misuse(runtime_,
                {known ? Misuse::Kind::use_after_destroy : Misuse::Kind::wild_handle,
                 fmt::format("{} {} {}{}", describe(job), verb,
                             runtime_.objects.describe(api::Type::signal, signal.handle),
                             known ? "" : ", which is no signal")},
                known);
    return known;
  };
  const Task& task = job.task;
  // A dead completion signal is reported when it would be written.
  return (task.completion.handle == 0 || check_one(task.completion, "completes", true)) &&
         std::all_of(
             task.dependencies.begin(), task.dependencies.end(),
             [&](const Condition& each) { return check_one(each.signal, "waits for", false); });
}

void HardwareQueue::retiring(const Job& job) {
  if (job.task.kind == Event::Kind::dispatch) {
    last_dispatch_ = {job.index, job.packet.kernel_object};

    sample_dispatch(runtime_, *this, job);
  }
  consume(next_++);
}

void HardwareQueue::retired(const Job& job) {
  if (job.task.kind != Event::Kind::dispatch) return;
  note_end_for_samples(runtime_);
  scratch_.after_dispatch(runtime_, public_handle_);
}

void HardwareQueue::suspend() {
  suspended_ = true;
  jobs_.clear();
}

void HardwareQueue::fail(hsa_status_t error) {
  suspend();
  const std::string what =
      fmt::format("error of {}: {}", label_, api::enum_name(api::Type::status, error));
  const auto tell_owner = [what, error, request = request_,
                           source = public_handle_](Locked& locked) {
    if (!locked->objects.find<Queue>(source)) return;
    if (!request.on_error) return note_misuse(*locked, {Misuse::Kind::fatal, "unhandled " + what});
    locked.while_unlocked([&] { request.on_error(error, source, request.data); });
  };
  runtime_.part<Scheduler>().post(what, tell_owner);
}

uint64_t HardwareQueue::published_end() const {
  uint64_t end = next_;
  const uint64_t limit = suspended_ ? end : std::min<uint64_t>(write_index(), next_ + size());
  while (end < limit && is_published(end)) ++end;
  return end;
}

std::string HardwareQueue::user_of(hsa_signal_t signal) const {
  std::string user = Engine::user_of(signal);
  const uint64_t end = published_end();
  for (uint64_t index = next_ + jobs_.size(); index < end && user.empty(); ++index) {
    if (const Job job = job_for(slot(index), index); uses(job.task, signal)) user = describe(job);
  }
  return user;
}

std::optional<HardwareQueue::Dispatch> HardwareQueue::current_dispatch() const {
  for (uint64_t index = next_, end = published_end(); index < end; ++index) {
    if (slot(index).type() != HSA_PACKET_TYPE_KERNEL_DISPATCH) continue;
    return Dispatch{index, slot(index).as<hsa_kernel_dispatch_packet_t>().kernel_object};
  }
  return last_dispatch_;
}

std::string HardwareQueue::explain() {
  if (head()) return Engine::explain();
  if (next_ >= write_index()) return {};
  return fmt::format("{} packet {} {}", label_, next_,
                     suspended_            ? "will never run, because the queue is suspended"
                     : is_published(next_) ? "is written, but the doorbell has not been rung for it"
                                           : "is reserved, but its header is still invalid");
}

}  // namespace hsarr::mock
