#include "recorder/device/device_recorder.h"

#include <algorithm>

#include "core/interpose/owners.h"
#include "core/interpose/signal_handlers.h"
#include "core/log/short_forms.h"
#include "recorder/device/sample_recorder.h"

namespace hsarr::recorder {
namespace {

using api::Effect;
using Batch = Completions::Batch;

const char* const kUnexpectedPlainRing =
    "a doorbell that calls had rung was rung by a plain store, so what a kernel was given is not "
    "known";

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

log::event::Submission with_contents(log::event::Submission event, const model::Work& work,
                                     std::string_view digests) {
  if (event.queue != 0) event.packet = api::bytes_of(work.packet);
  event.arguments = work.arguments;
  if (work.transfer) event.transfer = api::bytes_of(*work.transfer);
  event.input_digests = digests;
  event.transfer_arguments = work.transfer_arguments;
  return event;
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
  constexpr Function kOthers[] = {
      Function::hsa_ext_image_export,      Function::hsa_amd_vmem_set_access,
      Function::hsa_amd_ais_file_read,     Function::hsa_executable_freeze,
      Function::hsa_amd_ipc_memory_create, Function::hsa_amd_svm_attributes_set};
  const bool is_other =
      function.does(Effect::allocates, Effect::frees, Effect::loads_code, Effect::copies,
                    Effect::copies_at_once, Effect::makes_queue, Effect::ends_queue) ||
      model::Resources::param_of(function) ||
      std::ranges::any_of(kOthers, [&](Function other) { return &api::info(other) == &function; });
  return is_other ? Concern::other : Concern::none;
}

DeviceRecorder::DeviceRecorder(const interpose::RuntimeFacts& facts,
                               interpose::Doorbells& doorbells, MemoryMode mode)
    : facts_(facts), doorbells_(doorbells), memory_(map_, mode, on_fault), stopwatch_(facts) {
  SpareBlocks::forget();
  map_.with_access = [this](uint64_t address, size_t size, const std::function<void()>& copy) {
    memory_.with_access(address, size, copy);
  };
}

bool DeviceRecorder::on_fault(uint64_t address) {
  DeviceRecorder* const self = process().devices();
  if (!self || Lock::is_held) return false;
  const interpose::Nested nested(interpose::Owner::tool);
  const interpose::Busy busy;
  this_thread_recording();
  const Lock lock(*self);
  return self->memory_.open_page(address);
}

bool DeviceRecorder::on_cpu_copy(void* to, const void* from, size_t size) {
  DeviceRecorder* const self = process().devices();
  if (!self || interpose::this_thread.is_busy) return false;
  const interpose::Nested nested(interpose::Owner::tool);
  const interpose::Busy busy;
  return self->copy_by_cpu(Lock(*self), to, from, size);
}

bool DeviceRecorder::copy_by_cpu(const Lock& lock, void* to, const void* from, size_t size) {
  std::optional<model::Work> copy = interpose::describe_cpu_copy(to, from, size, map_);
  if (!copy) {
    interpose::host_pages.note(to, map_);
    interpose::host_pages.note(from, map_);
  }
  if (!copy || !this_thread_recording()) return false;
  settle(lock);
  log::ThreadWriter& own = writer();
  const uint64_t start = own.file().now();
  own.add_event_at(start, log::event::CpuCopy{});
  const log::event::Submission event{next_work(own), current_thread->number};
  memory_.copy_now(std::move(*copy), event.number, [&](const model::Work& kept, auto digests) {
    own.add_detail(with_contents(event, kept, digests));
  });
  const uint64_t end = std::max(own.file().now(), start);
  own.add_event_at(end, log::event::WorkTime{end - start, false, api::bytes_of(event.number)});
  return true;
}

void DeviceRecorder::open() {
  // HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT
  constexpr uint32_t kReachesOrdinaryMemory = 0x202;
  bool reaches_ordinary_memory = false;
  facts_.unpatched()(Function::hsa_system_get_info, kReachesOrdinaryMemory,
                     &reaches_ordinary_memory);
  const Lock lock(*this);
  map_.open(facts_);
  if (reaches_ordinary_memory) memory_.expect_ordinary_memory();
  logged_kernels_.clear();
  latest_kernel_ = nullptr;
}

void DeviceRecorder::find_last_packets(Word ending) {
  doorbells_.for_each_queue([&](interpose::WatchedQueue& queue) {
    take_plain_rings(queue);
    const std::lock_guard queue_guard(queue.lock());
    if ((ending == 0 || &queue == doorbells_.find(ending)) && queue.has_lost_packets())
      note_gap(kUnexpectedPlainRing);
  });
}

void DeviceRecorder::flush() {
  find_last_packets(0);
  const Lock lock(*this);
  finish(lock, completions_.take_if([](const Batch&) { return true; }));
  memory_.finish();
}

void DeviceRecorder::close() {
  flush();
  const Lock lock(*this);
  memory_.forget_regions();
}

void DeviceRecorder::settle(const Lock& lock, Word seen) {
  if (completions_.any()) finish(lock, completions_.take_finished(seen));
}

// What the batches wrote is in the log before their ends are.
void DeviceRecorder::finish(const Lock& /*lock*/, const RecycledVector<Batch>& batches) {
  if (batches.empty()) return;
  RecycledVector<uint64_t> numbers;
  bool has_work = false;
  for (const Batch& batch : batches) {
    has_work |= !batch.works.empty();
    if (!memory_.has_pending_work()) continue;
    for (const Completions::Piece& work : batch.works) numbers.push_back(work.number);
  }
  const uint64_t end = has_work ? writer().file().now() : 0;
  memory_.complete(numbers);
  for (const Batch& batch : batches)
    stopwatch_.log_durations(batch, end, completions_.is_in_use(batch.signal), writer());
  completions_.settled();
}

bool DeviceRecorder::settle_outside_handler(const Lock& lock, Word seen) {
  if (!completions_.has_finished(seen)) return true;
  if (interpose::is_in_signal_handler()) return false;
  settle(lock, seen);
  return true;
}

void DeviceRecorder::observe_after(Function function, const Word* args, bool finds_rings) {
  if (finds_rings) find_plain_rings();
  if (!has_pending_work()) return;
  const api::Param& first = api::info(function).params().front();
  const bool is_of_one = first.type == api::Type::signal || first.type == api::Type::queue;
  settle_outside_handler(Lock(*this), is_of_one ? *args : Completions::kAnySignal);
}

void DeviceRecorder::find_plain_rings() {
  doorbells_.for_each_queue([this](interpose::WatchedQueue& queue) { take_plain_rings(queue); });
}

void DeviceRecorder::take_plain_rings(interpose::WatchedQueue& queue,
                                      std::optional<uint64_t> ringing) {
  if ((!(ringing && queue.is_rung_plainly()) &&
       (!queue.has_plainly_rung_packets() || interpose::is_in_signal_handler())) ||
      !this_thread_recording())
    return;
  const std::lock_guard queue_guard(queue.lock());
  std::vector<model::RungPacket> packets;
  const bool was_expected = queue.may_be_rung_plainly();
  if (!queue.take_plainly_rung_packets(ringing, current_thread->number, packets)) {
    note_gap("a doorbell was rung by plain stores, and its queue wrapped before the next call");
  }
  if (packets.empty()) return;
  const Lock lock(*this);
  settle(lock);
  if (!was_expected &&
      std::ranges::count(packets, HSA_PACKET_TYPE_KERNEL_DISPATCH, model::type_of) != 0)
    note_gap(kUnexpectedPlainRing);
  const Word handle = api::to_word(queue.queue());
  writer().add_event(log::event::PlainRing{handle, log::bytes_of_all(packets)});
  submit_packets(lock, queue, packets, true);
  // The program may already have seen some of them end.
  settle(lock);
}

// Nothing will tell when a doorbell is rung by a plain store. So if one may be, this is the last
// chance to see memory as it is before the kernel.
void DeviceRecorder::before_submitting(Word queue) {
  find_plain_rings();
  if (!doorbells_.may_be_rung_plainly(queue)) return;
  const Lock lock(*this);
  settle(lock);
  memory_.digest_small_regions();
}

void DeviceRecorder::before_signal_change(Function function, const Word* words) {
  const api::FunctionInfo& info = api::info(function);
  const api::Args args(info, words);
  const Word signal = args.subject();
  const Lock lock(*this);
  if (!settle_outside_handler(lock, signal)) return;
  if (function == Function::hsa_signal_destroy)
    return finish(lock, completions_.take_all_of(signal));
  if (info.does(Effect::adds)) return completions_.shift(signal, args.get<int64_t>("value"));
  if (info.does(Effect::subtracts))
    completions_.shift(signal, static_cast<int64_t>(-args["value"]));
  // Unless it only arms the signal, this may let a kernel start on what the host has just written.
  if (memory_.has_claims() && (info.does(Effect::subtracts) || args["value"] != 1) &&
      !interpose::is_in_signal_handler())
    memory_.log_changes_so_far();
}

void DeviceRecorder::before(Function function, const Word* args, Concern concern) {
  if (!must_precede(concern, args)) return;
  const api::FunctionInfo& info = api::info(function);
  const Word subject = api::Args(info, args).subject();
  if (concern == Concern::changes_signal) return before_signal_change(function, args);
  if (concern == Concern::submits) return before_submitting(subject);
  if (doorbells_.may_any_be_rung_plainly()) find_plain_rings();

  const Lock lock(*this);
  if (function == Function::hsa_queue_destroy) {
    // A cooperative queue goes on for its other users.
    if (subject == 0 || doorbells_.find(subject)) return;
    settle(lock);
    finish(lock, completions_.take_if([&](const Batch& batch) { return batch.queue == subject; }));
  } else if (info.does(Effect::frees)) {
    settle(lock);
    for (const model::RegionPtr& region : map_.note_free(function, args)) {
      memory_.remove(region);
      map_.remove(region);
      writer().add_event(log::event::RegionEnd{region->base, region->kind()});
    }
  } else if (info.does(Effect::copies)) {
    submit_transfers(lock, function, args);
  }
}

void DeviceRecorder::after(Function function, const Word* words, Word result, Concern concern) {
  if (concern != Concern::other) return after_signal_call(function, words, concern);
  const api::FunctionInfo& info = api::info(function);
  const api::Args args(info, words);
  const bool succeeded = result == HSA_STATUS_SUCCESS;
  std::optional<model::Region> code;
  if (succeeded && info.does(Effect::loads_code)) code = map_.read_loaded_code(args["executable"]);
  // HIP may have been loaded since the runtime opened, and makes a queue before it copies.
  if (info.does(Effect::makes_queue)) interpose::catch_cpu_copies(on_cpu_copy);

  const Lock lock(*this);
  if (info.does(Effect::makes_queue) && args.has("agent")) {
    for (const hsa_queue_t* queue : interpose::queues_made_by(function, words, result)) {
      stopwatch_.add_queue(api::to_word(queue), args["agent"]);
    }
  } else if (!succeeded) {
    // A copy that was refused will never signal.
    if (!info.does(Effect::copies)) return;
    finish(lock, completions_.take_if([](const Batch& batch) {
      return !batch.works.empty() && batch.works[0].number >= latest_copies.first &&
             batch.works[0].number < latest_copies.second;
    }));
  } else if (code) {
    note_region(lock, map_.add_code(std::move(*code)));
  } else if (info.does(Effect::allocates)) {
    note_region(lock, map_.add_allocation(function, words));
  } else if (info.does(Effect::copies_at_once)) {
    submit_transfers(lock, function, words);
    finish(lock, {completions_.take_copies_at_once()});
  } else if (model::Resources::param_of(info)) {
    map_.follow_resource(function, words);
  } else if (function == Function::hsa_executable_freeze) {
    memory_.note_frozen(args.subject());
  } else if (function == Function::hsa_amd_ipc_memory_create) {
    memory_.note_exported(args.subject());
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
  if (region->is_in_device_memory) interpose::host_pages.clear();
}

void DeviceRecorder::submit_transfers(const Lock& lock, Function function, const Word* args) {
  std::vector<model::Work> works = interpose::describe_transfers(function, args);
  latest_copies = {works_ + 1, works_ + 1 + works.size()};
  if (works.empty()) return;
  settle(lock);
  if (const api::Args named(function, args);
      named.has("dep_signals") && named["dep_signals"] != 0) {
    for (const Word signal :
         std::span(named.get<const Word*>("dep_signals"), named.get<uint32_t>("num_dep_signals")))
      completions_.add_dependency(0, signal);
  }
  for (model::Work& work : works) {
    const Word signal = work.completion_signal;
    submit(lock, std::move(work), {}, {.author = this_thread_recording()->number});
    if (signal != 0) completions_.add_signal({}, {signal});
  }
}

void DeviceRecorder::ring(const interpose::WatchedQueue& queue,
                          std::span<const model::RungPacket> packets) {
  const Lock lock(*this);
  settle(lock);
  submit_packets(lock, queue, packets, false);
}

void DeviceRecorder::submit_packets(const Lock& lock, const interpose::WatchedQueue& queue,
                                    std::span<const model::RungPacket> packets,
                                    bool are_plainly_rung) {
  for (const model::RungPacket& packet : packets) {
    const Completions::Place place{api::to_word(queue.queue()), packet.index};
    const auto has_started = [&queue, index = are_plainly_rung ? UINT64_MAX : packet.index] {
      return index == UINT64_MAX || queue.may_have_started(index);
    };
    const model::Packet whole = model::restored(packet);
    const bool is_dispatch = whole.type() == HSA_PACKET_TYPE_KERNEL_DISPATCH;
    if (is_dispatch) {
      submit(lock, interpose::describe_dispatch(packet, map_), place,
             {.author = static_cast<uint32_t>(packet.author),
              .is_plainly_rung = are_plainly_rung,
              .has_started = has_started,
              .slot = {&queue.read_index(), packet.index}});
      note_dispatch_for_samples(*queue.queue(), packet, works_);
    } else if (completions_.any()) {
      for (const model::Condition& condition : model::decode(whole).dependencies)
        completions_.add_dependency(place.queue, condition.signal.handle);
    }
    const Word signal = whole.completion_signal.handle;
    if (signal == 0 || whole.is_marker()) continue;
    const auto header = api::load<model::Packet>(api::bytes_of(packet.bytes));
    const bool follows =
        !header.is_published() || (header.header >> HSA_PACKET_HEADER_BARRIER & 1) != 0;
    completions_.add_signal(place, {signal, is_dispatch, follows,
                                    [&] { return queue.is_taken_by_device(packet.index); }});
  }
}

uint64_t DeviceRecorder::next_work(log::ThreadWriter& own) {
  if (works_ == 0) own.file().mark_work();
  return ++works_;
}

void DeviceRecorder::submit(const Lock& lock, model::Work&& work, Completions::Place place,
                            MemoryWatch::Submitted submitted) {
  log::ThreadWriter& own = writer();
  submitted.number = next_work(own);
  if (work.kernel && std::exchange(latest_kernel_, work.kernel.get()) != work.kernel.get()) {
    auto& logged = logged_kernels_[work.packet.kernel_object];
    if (logged != work.kernel) {
      logged = work.kernel;
      own.add_event(log::event::KernelName{work.packet.kernel_object, work.kernel->kernel.name()});
    }
  }
  const log::event::Submission event{works_, submitted.author, place.queue};
  const bool is_over = work.packet.completion_signal.handle == 0 && completions_.is_passed(place);
  memory_.submit(std::move(work), submitted, [&](const model::Work& kept, auto digests) {
    log::add_work(own, with_contents(event, kept, digests));
  });
  if (is_over)
    return finish(lock, {Batch{{{works_, own.latest_start(), place.slot}}, place.queue}});
  completions_.add_work(place, works_, own.latest_start());
}

}  // namespace hsarr::recorder
