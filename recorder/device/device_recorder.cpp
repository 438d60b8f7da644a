#include "recorder/device/device_recorder.h"

#include <algorithm>

namespace hsarr::recorder {
namespace {

using api::Effect;
using Batch = Completions::Batch;

// The numbers of the copies of this thread's latest call: the first, and one past the last.
thread_local std::pair<uint64_t, uint64_t> latest_copies;

bool opens_to_the_cpu(const api::Args& args, const interpose::RuntimeFacts& facts) {
  // hsa_amd_vmem_set_access takes (permissions, agent) pairs, of a type that old headers lack.
  const auto* pairs = args.get<const Word*>("desc");
  for (size_t i = 0; i < args["desc_cnt"]; ++i) {
    if (!facts.is_gpu(pairs[2 * i + 1])) return true;
  }
  return false;
}

log::ThreadWriter& writer() {
  ThreadRecording* const thread = this_thread_recording();
  HSARR_CHECK(thread);
  return thread->writer;
}

}  // namespace

DeviceRecorder::Concern DeviceRecorder::concern_of(const api::FunctionInfo& function) {
  if (function.does(Effect::waits)) return Concern::waits;
  if (function.does(Effect::polls_signal, Effect::polls_read_index)) return Concern::polls;
  if (function.does(Effect::changes_signal) ||
      &function == &api::info(Function::hsa_signal_destroy)) {
    return Concern::changes_signal;
  }
  if (function.does(Effect::reserves_slots, Effect::polls_write_index)) return Concern::submits;
  constexpr Function kOthers[] = {Function::hsa_ext_image_export, Function::hsa_amd_vmem_set_access,
                                  Function::hsa_amd_ais_file_read,
                                  Function::hsa_amd_svm_attributes_set};
  const bool is_other =
      function.does(Effect::allocates, Effect::frees, Effect::loads_code, Effect::copies,
                    Effect::copies_at_once, Effect::makes_queue, Effect::ends_queue) ||
      model::Resources::param_of(function) ||
      std::ranges::any_of(kOthers, [&](Function other) { return &api::info(other) == &function; });
  return is_other ? Concern::other : Concern::none;
}

DeviceRecorder::DeviceRecorder(const interpose::RuntimeFacts& facts,
                               interpose::Doorbells& doorbells, MemoryMode mode)
    : facts_(facts), doorbells_(doorbells), memory_(map_, mode), stopwatch_(facts) {}

void DeviceRecorder::open() {
  // HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT
  constexpr uint32_t kReachesOrdinaryMemory = 0x202;
  bool reaches_ordinary_memory = false;
  facts_.unpatched()(Function::hsa_system_get_info, kReachesOrdinaryMemory,
                     &reaches_ordinary_memory);
  const Lock lock(lock_);
  map_.open(facts_);
  memory_.forget_regions();
  if (reaches_ordinary_memory) memory_.expect_ordinary_memory();
  logged_kernels_.clear();
}

void DeviceRecorder::flush() {
  find_plain_rings();
  settle(Lock(lock_), [](const Batch&) { return true; });
}

void DeviceRecorder::settle(const Lock& /*lock*/, const Picker& is_over) {
  std::vector<std::vector<MemoryWatch::Pending>> works;
  for (Batch& batch : completions_.take_finished(is_over)) {
    stopwatch_.log_durations(batch, writer());
    works.push_back(std::move(batch.works));
  }
  if (!works.empty()) memory_.complete(works);
  completions_.settled();
}

void DeviceRecorder::find_plain_rings() {
  doorbells_.for_each_queue([this](interpose::WatchedQueue& queue) { take_plain_rings(queue); });
}

void DeviceRecorder::take_plain_rings(interpose::WatchedQueue& queue, uint64_t also_before) {
  if ((also_before == 0 && !queue.has_plainly_rung_packets()) || !this_thread_recording()) return;
  const std::lock_guard queue_guard(queue.lock());
  std::vector<model::RungPacket> packets;
  if (!queue.take_plainly_rung_packets(also_before, packets)) {
    note_gap("a doorbell was rung by plain stores, and its queue wrapped before the next call");
  }
  if (packets.empty()) return;
  const Lock lock(lock_);
  settle(lock);
  const Word handle = api::to_word(queue.queue());
  writer().add_event(log::event::PlainRing{handle, log::bytes_of_all(packets)});
  submit_packets(lock, handle, packets, true);
  // The program may already have seen some of them end.
  settle(lock);
  memory_.log_changes_so_far();
}

// Nothing will tell when a doorbell is rung by a plain store. So if one may be, this is the last
// chance to see memory as it is before the kernel.
void DeviceRecorder::before_submitting(Word queue) {
  bool is_possible = false;
  bool is_certain = false;
  bool has_open_slots = false;
  doorbells_.for_each_queue([&](interpose::WatchedQueue& watched) {
    take_plain_rings(watched);
    if (!watched.may_be_rung_plainly()) return;
    has_open_slots |= watched.has_open_slots();
    if (&watched != doorbells_.find(queue)) return;
    is_possible = true;
    is_certain = watched.is_rung_plainly();
  });
  if (!is_possible) return;
  const Lock lock(lock_);
  settle(lock);
  if (!has_open_slots) memory_.drop_snapshots();
  memory_.take_snapshots(is_certain);
}

void DeviceRecorder::before_signal_change(Function function, const Word* words) {
  const api::FunctionInfo& info = api::info(function);
  const api::Args args(info, words);
  const Word signal = args.subject();
  const bool is_destroyed = function == Function::hsa_signal_destroy && signal != 0;
  const Lock lock(lock_);
  settle(lock, [&](const Batch& batch) { return is_destroyed && batch.signal == signal; });
  if (info.does(Effect::adds)) completions_.shift(signal, args.get<int64_t>("value"));
  if (info.does(Effect::subtracts))
    completions_.shift(signal, static_cast<int64_t>(-args["value"]));
}

void DeviceRecorder::before(Function function, const Word* args, Concern concern) {
  const api::FunctionInfo& info = api::info(function);
  const Word subject = api::Args(info, args).subject();
  if (concern == Concern::changes_signal && completions_.any())
    before_signal_change(function, args);
  if (concern == Concern::submits && doorbells_.may_be_rung_plainly(subject))
    before_submitting(subject);
  if (concern != Concern::other) return;
  if (doorbells_.may_any_be_rung_plainly()) find_plain_rings();

  const Lock lock(lock_);
  if (function == Function::hsa_queue_destroy) {
    // A cooperative queue goes on for its other users.
    if (subject == 0 || doorbells_.find(subject)) return;
    settle(lock, [&](const Batch& batch) { return batch.queue == subject; });
  } else if (info.does(Effect::frees)) {
    settle(lock);
    for (const model::RegionPtr& region : map_.removed_by(function, args)) {
      memory_.remove(region);
      map_.remove(region);
      writer().add_event(log::event::RegionEnd{region->base, region->kind()});
    }
  } else if (info.does(Effect::copies)) {
    submit_transfers(lock, function, args);
  }
}

void DeviceRecorder::after(Function function, const Word* words, Word result, Concern concern) {
  if (concern == Concern::submits) return;
  if (concern != Concern::other) return after_signal_call(concern);
  const api::FunctionInfo& info = api::info(function);
  const api::Args args(info, words);
  const bool succeeded = result == HSA_STATUS_SUCCESS;
  std::optional<model::Region> code;
  if (succeeded && info.does(Effect::loads_code)) code = map_.read_loaded_code(args["executable"]);

  const Lock lock(lock_);
  if (info.does(Effect::makes_queue) && args.has("agent")) {
    for (const hsa_queue_t* queue : interpose::queues_made_by(function, words, result)) {
      stopwatch_.add_queue(api::to_word(queue), args["agent"]);
    }
  } else if (!succeeded) {
    // A copy that was refused will never signal.
    if (!info.does(Effect::copies)) return;
    settle(lock, [](const Batch& batch) {
      return !batch.works.empty() && batch.works[0].number >= latest_copies.first &&
             batch.works[0].number < latest_copies.second;
    });
  } else if (code) {
    note_region(lock, map_.add_code(std::move(*code)));
  } else if (info.does(Effect::allocates)) {
    note_region(lock, map_.add_allocation(function, words));
  } else if (info.does(Effect::copies_at_once)) {
    submit_transfers(lock, function, words);
    settle(lock, [](const Batch& batch) { return batch.queue == 0 && batch.signal == 0; });
  } else if (model::Resources::param_of(info)) {
    map_.follow_resource(function, words);
  } else if (function == Function::hsa_ext_image_export) {
    memory_.note_image_read();
  } else if (function == Function::hsa_amd_svm_attributes_set) {
    memory_.expect_ordinary_memory();
  } else if (function == Function::hsa_amd_vmem_set_access && opens_to_the_cpu(args, facts_)) {
    note_gap("virtual memory was opened to the CPU, and what kernels write there is not recorded");
  } else if (function == Function::hsa_amd_ais_file_read) {
    note_gap("a GPU read a file by itself, and what it read is not recorded");
  }
}

void DeviceRecorder::note_region(const Lock& /*lock*/, const model::RegionPtr& region) {
  const model::RegionIdentity& identity = region->identity;
  writer().add_event(log::event::RegionStart{region->base, identity.size, identity.kind,
                                             identity.tag, identity.ordinal});
  memory_.add(region);
}

void DeviceRecorder::submit_transfers(const Lock& lock, Function function, const Word* args) {
  const std::vector<model::Work> works = interpose::describe_transfers(function, args);
  latest_copies = {works_ + 1, works_ + 1 + works.size()};
  if (!works.empty()) settle(lock);
  for (const model::Work& work : works) {
    submit(lock, work, {}, this_thread_recording()->number);
    if (work.completion_signal != 0) completions_.add_signal({}, work.completion_signal, true);
  }
}

void DeviceRecorder::ring(Word queue, std::span<const model::RungPacket> packets) {
  const Lock lock(lock_);
  settle(lock);
  if (!doorbells_.is_any_rung_plainly()) memory_.drop_snapshots();
  submit_packets(lock, queue, packets, false);
}

void DeviceRecorder::submit_packets(const Lock& lock, Word queue,
                                    std::span<const model::RungPacket> packets, bool have_started) {
  for (const model::RungPacket& packet : packets) {
    const bool is_dispatch = model::type_of(packet) == HSA_PACKET_TYPE_KERNEL_DISPATCH;
    if (is_dispatch) {
      submit(lock, interpose::describe_dispatch(packet, map_), {queue, packet.index}, packet.author,
             have_started);
    }
    const Word signal = model::completion_signal_of(packet);
    if (signal != 0)
      completions_.add_signal({queue, packet.index}, signal, is_dispatch, have_started);
  }
}

void DeviceRecorder::submit(const Lock& /*lock*/, const model::Work& work, Completions::Place place,
                            uint32_t author, bool has_started) {
  const Word queue = place.queue;
  log::ThreadWriter& own = writer();
  if (++works_ == 1) own.file().mark_work();
  if (work.kernel &&
      std::exchange(logged_kernels_[work.packet.kernel_object], work.kernel) != work.kernel) {
    own.add_event(log::event::KernelName{work.packet.kernel_object, work.kernel->kernel.name()});
  }
  std::vector<model::InputDigest> inputs;
  MemoryWatch::Pending pending = memory_.submit(work, {works_, author, has_started}, inputs);
  own.add_event(log::event::Submission{works_, author, queue,
                                       queue != 0 ? api::bytes_of(work.packet) : "", work.arguments,
                                       work.transfer ? api::bytes_of(*work.transfer) : "",
                                       log::bytes_of_all(inputs), work.transfer_arguments});
  completions_.add_work(place, std::move(pending), own.file().now());
}

}  // namespace hsarr::recorder
