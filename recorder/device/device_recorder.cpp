#include "recorder/device/device_recorder.h"

#include <utility>

namespace hsarr::recorder {
namespace {

using interpose::DeviceMap;
using Batch = Completions::Batch;

thread_local uint64_t latest_copy = 0;

bool creates_queue(Function function) {
  return function == Function::hsa_queue_create ||
         function == Function::hsa_amd_queue_intercept_create;
}

// These make queues or move bytes in ways that the recorder does not follow.
bool hides_work(Function function) {
  return function == Function::hsa_amd_queue_create ||
         function == Function::hsa_amd_counted_queue_acquire ||
         function == Function::hsa_amd_memory_async_batch_copy ||
         function == Function::hsa_amd_ais_file_read;
}

bool name_starts_with(Function function, std::string_view prefix) {
  return api::info(function).name.starts_with(prefix);
}

bool opens_to_the_cpu(const Word* args, const interpose::RuntimeFacts& facts) {
  // hsa_amd_vmem_set_access takes (permissions, agent) pairs, of a type that old headers lack.
  const auto* pairs = api::from_word<const Word*>(args[2]);
  for (size_t i = 0; i < args[3]; ++i) {
    if (!facts.is_gpu(pairs[2 * i + 1])) return true;
  }
  return false;
}

}  // namespace

DeviceRecorder::Concern DeviceRecorder::concern_of(Function function) {
  if (api::info(function).does(api::Effect::polls_signal, api::Effect::waits))
    return Concern::observes;
  const std::span<const api::Param> params = api::info(function).params();
  if (name_starts_with(function, "hsa_signal_") && params[0].type == api::Type::signal)
    return Concern::changes_signal;
  const bool is_other =
      api::info(function).does(api::Effect::allocates) ||
      api::info(function).does(api::Effect::loads_code) ||
      api::info(function).does(api::Effect::frees) ||
      api::info(function).does(api::Effect::copies, api::Effect::copies_at_once) ||
      creates_queue(function) || function == Function::hsa_queue_destroy ||
      function == Function::hsa_ext_image_export || function == Function::hsa_amd_vmem_set_access ||
      hides_work(function);
  return is_other ? Concern::other : Concern::none;
}

DeviceRecorder::DeviceRecorder(const interpose::RuntimeFacts& facts, MemoryMode mode)
    : facts_(facts), memory_(map_, mode), stopwatch_(facts) {}

void DeviceRecorder::open() {
  const std::lock_guard guard(lock_);
  map_.open(facts_);
  memory_.forget_regions();
  logged_kernels_.clear();
}

void DeviceRecorder::flush() {
  const std::lock_guard guard(lock_);
  settle_locked([](const Batch&) { return true; });
}

void DeviceRecorder::settle() {
  const std::lock_guard guard(lock_);
  settle_locked();
}

void DeviceRecorder::settle_locked(const Picker& is_over) {
  std::vector<std::vector<MemoryWatch::Pending>> works;
  for (Batch& batch : completions_.take_finished(is_over)) {
    stopwatch_.log_durations(batch, this_thread_recording()->writer);
    works.push_back(std::move(batch.works));
  }
  if (!works.empty()) memory_.complete(works);
  completions_.settled();
}

void DeviceRecorder::before_signal_change(Function function, const Word* args) {
  const std::lock_guard guard(lock_);
  const bool is_destroyed = function == Function::hsa_signal_destroy;
  settle_locked(
      [&](const Batch& batch) { return is_destroyed && batch.signal == args[0] && args[0] != 0; });
  if (name_starts_with(function, "hsa_signal_add"))
    completions_.shift(args[0], static_cast<int64_t>(args[1]));
  if (name_starts_with(function, "hsa_signal_subtract"))
    completions_.shift(args[0], static_cast<int64_t>(-args[1]));
}

void DeviceRecorder::before(Function function, const Word* args, Concern concern) {
  if (concern == Concern::changes_signal && completions_.any())
    before_signal_change(function, args);
  if (concern != Concern::other) return;
  const std::lock_guard guard(lock_);
  if (function == Function::hsa_queue_destroy) {
    settle_locked([&](const Batch& batch) { return batch.queue == args[0] && args[0] != 0; });
  } else if (api::info(function).does(api::Effect::frees)) {
    settle_locked();
    for (const model::RegionPtr& region : map_.removed_by(function, args)) {
      memory_.remove(region);
      map_.remove(region);
      this_thread_recording()->writer.add_event(
          log::event::RegionEnd{region->base, region->kind()});
    }
  } else if (api::info(function).does(api::Effect::copies, api::Effect::copies_at_once) &&
             !api::info(function).does(api::Effect::copies_at_once)) {
    submit_transfer(function, args);
  }
}

void DeviceRecorder::after(Function function, const Word* args, Word result, Concern concern) {
  if (concern != Concern::other) return observe();
  const bool succeeded = result == HSA_STATUS_SUCCESS;
  std::optional<DeviceMap::LoadedCode> code;
  if (succeeded && api::info(function).does(api::Effect::loads_code))
    code = map_.read_loaded_code(args[0]);
  const std::lock_guard guard(lock_);
  if (!succeeded) {
    // A copy that was refused will never signal.
    if (!api::info(function).does(api::Effect::copies, api::Effect::copies_at_once) ||
        api::info(function).does(api::Effect::copies_at_once))
      return;
    settle_locked([](const Batch& batch) {
      return !batch.works.empty() && batch.works[0].number == latest_copy;
    });
  } else if (code) {
    note_region(map_.add_code(std::move(*code)));
  } else if (api::info(function).does(api::Effect::allocates)) {
    note_region(map_.add_allocation(function, args));
  } else if (api::info(function).does(api::Effect::copies_at_once)) {
    submit_transfer(function, args);
    settle_locked([](const Batch& batch) { return batch.queue == 0 && batch.signal == 0; });
  } else if (creates_queue(function)) {
    stopwatch_.add_queue(*api::from_word<const Word*>(args[api::info(function).param_count - 1]),
                         args[0]);
  } else if (function == Function::hsa_ext_image_export) {
    memory_.note_image_read();
  } else if (function == Function::hsa_amd_vmem_set_access && opens_to_the_cpu(args, facts_)) {
    note_gap("virtual memory was opened to the CPU, and what kernels write there is not recorded");
  } else if (hides_work(function)) {
    note_gap("the work behind " + std::string(api::info(function).name) + " is not recorded");
  }
}

void DeviceRecorder::note_region(const model::RegionPtr& region) {
  const model::RegionIdentity& identity = region->identity;
  this_thread_recording()->writer.add_event(log::event::RegionStart{
      region->base, identity.size, identity.kind, identity.tag, identity.ordinal});
  memory_.add(region);
}

void DeviceRecorder::submit_transfer(Function function, const Word* args) {
  const std::optional<model::Work> work = interpose::describe_transfer(function, args);
  latest_copy = work ? works_ + 1 : 0;
  if (!work) return;
  settle_locked();
  submit(*work, 0, this_thread_recording()->number);
  if (work->completion_signal != 0) completions_.add_signal(0, work->completion_signal, true);
}

void DeviceRecorder::ring(Word queue, std::span<const model::RungPacket> packets) {
  const std::lock_guard guard(lock_);
  settle_locked();
  for (const model::RungPacket& packet : packets) {
    const bool is_dispatch = model::type_of(packet) == HSA_PACKET_TYPE_KERNEL_DISPATCH;
    if (is_dispatch) submit(interpose::describe_dispatch(packet, map_), queue, packet.author);
    const Word signal = model::completion_signal_of(packet);
    if (signal != 0) completions_.add_signal(queue, signal, is_dispatch);
  }
}

void DeviceRecorder::submit(const model::Work& work, Word queue, uint32_t author) {
  log::ThreadWriter& writer = this_thread_recording()->writer;
  if (++works_ == 1) writer.file().mark_work();
  if (work.kernel &&
      std::exchange(logged_kernels_[work.packet.kernel_object], work.kernel) != work.kernel) {
    writer.add_event(log::event::KernelName{work.packet.kernel_object, work.kernel->kernel.name()});
  }
  std::vector<model::InputDigest> inputs;
  MemoryWatch::Pending pending = memory_.submit(work, works_, author, inputs);
  writer.add_event(
      log::event::Submission{works_, author, queue, queue != 0 ? api::bytes_of(work.packet) : "",
                             work.arguments, work.transfer ? api::bytes_of(*work.transfer) : "",
                             log::bytes_of_all(inputs), work.transfer_arguments});
  completions_.add_work(queue, std::move(pending), writer.file().now());
}

}  // namespace hsarr::recorder
