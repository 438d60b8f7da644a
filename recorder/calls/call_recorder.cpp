#include "recorder/calls/call_recorder.h"

#include <fmt/format.h>
#include <hsarr/api/thunks.h>
#include <hsarr/api/value.h>

#include "core/base/libraries.h"
#include "core/interpose/layer.h"
#include "core/interpose/signal_handlers.h"
#include "recorder/calls/contents.h"
#include "recorder/device/device_recorder.h"
#include "recorder/exact/exact.h"
#include "recorder/recording.h"

namespace hsarr::recorder {
namespace {

using api::Effect;
using api::Extent;
using interpose::Owner;

// What a function needs beyond the short path.
struct Plan {
  uint8_t param_count = 0;
  bool has_pointers = false;
  bool is_poll = false;
  bool concerns_queues = false;
  bool may_ring = false;
  bool is_simple = false;  // needs only its record, unless it rings or may hide the end of work
  bool is_instant =
      false;  // cannot block, and no tool lies beneath, so it takes no time worth reading
  bool may_pass_unseen = false;  // in a signal handler
  DeviceRecorder::Concern device_concern = DeviceRecorder::Concern::none;
};
std::array<Plan, api::kFunctionCount> plans;

constexpr size_t kValueOfAStore = 1;  // its position, after the signal's

// Room for the list of blobs of a code object that a call gives out: one of up to a gibibyte.
constexpr size_t kCodeOutputBytes = log::content_piece_bytes(1 << 30);

// A record from entry to exit. If an exception passes, the record says so.
class OpenRecord {
 public:
  OpenRecord(ThreadRecording& thread, Function function, const Word* args, size_t piece_words)
      : thread_(thread), is_poll_(plans[api::index_of(function)].is_poll) {
    const std::span<const Word> words(args, plans[api::index_of(function)].param_count);
    if (const ExactRecorder* exact = is_poll_ ? process().exact : nullptr) {
      const uint64_t entries = exact->entries();
      if (std::exchange(thread.exact_entries, entries) != entries) thread.writer.end_run_of_polls();
    }
    draft_ = is_poll_ ? thread.writer.begin_poll(log::entry_of(function), words)
                      : thread.writer.begin(log::entry_of(function), words, piece_words);
  }
  ~OpenRecord() {
    if (is_open()) log::ThreadWriter::leave(draft_, now(), log::RawRecord::kThrew, 0);
  }
  OpenRecord(const OpenRecord&) = delete;
  OpenRecord& operator=(const OpenRecord&) = delete;

  // A child that was forked inside a callback returns through its parent's records.
  bool is_open() const { return draft_.record && current_thread == &thread_; }
  uint64_t now() const { return std::max(thread_.writer.file().clock().about_now(), draft_.start); }

  uint64_t start() const { return draft_.start; }

  bool add(log::Piece piece, std::string_view bytes) { return draft_.add(piece, bytes); }

  void enter(Owner owner) {
    if (draft_.record)
      thread_.writer.enter(draft_, interpose::this_thread.depth, owner == Owner::tool);
  }

  void leave(uint64_t end, Word result) {
    if (is_poll_) {
      thread_.writer.leave_poll(draft_, end, result);
    } else {
      log::ThreadWriter::leave(draft_, end, log::RawRecord::kReturned, result);
    }
    draft_.record = nullptr;
  }

 private:
  ThreadRecording& thread_;
  bool is_poll_;
  log::ThreadWriter::Draft draft_;
};

// The data behind one call's pointers. Room for all of it is set aside on entry.
class Pointers {
 public:
  Pointers(log::LogFile& file, Function function, const Word* args)
      : file_(file),
        function_(function),
        info_(api::info(function)),
        args_(args),
        arguments_(function, args, process().facts) {
    for (size_t i = 0; i < info_.param_count; ++i) {
      const Extent extent = info_.params()[i].extent;
      if (extent == Extent::value) continue;
      std::optional<std::string_view> input;
      std::optional<size_t> bound;
      if (extent == Extent::code || extent == Extent::code_file) {
        code_ = store_code(file, info_, args, i);
        if (!code_.empty()) input = code_;
      } else {
        if (info_.params()[i].is_input()) input = arguments_.input(i);
        bound = extent == Extent::code_pointer ? kCodeOutputBytes : arguments_.output_bound(i);
      }
      if (input) words_ += log::words_for_piece(input->size());
      if (bound) words_ += log::words_for_piece(*bound);
      if (creates_queues(i)) words_ += log::words_for_piece(bound.value_or(0));
      storage_[count_++] = {i, input ? input->data() : nullptr, input ? input->size() : 0,
                            bound.value_or(kNoOutput)};
    }
  }

  size_t words() const { return words_; }

  void add_inputs(OpenRecord& record) const {
    for (const Pointer& pointer : pointers()) {
      if (pointer.input)
        record.add(log::input_of(pointer.param), {pointer.input, pointer.input_size});
    }
  }

  // Returns whether every output was stored.
  bool add_outputs(OpenRecord& record) const {
    bool is_whole = true;
    for (const Pointer& pointer : pointers()) {
      const size_t i = pointer.param;
      const Extent extent = info_.params()[i].extent;
      if (pointer.output_bound == kNoOutput) {
        is_whole &= extent != Extent::attribute;
      } else if (extent == Extent::code_pointer) {
        is_whole &= record.add(log::output_of(i), store_code(file_, info_, args_, i));
      } else if (const auto output = arguments_.output(i, pointer.output_bound)) {
        is_whole &= record.add(log::output_of(i), *output);
        if (creates_queues(i)) add_doorbells(record);
      }
    }
    return is_whole;
  }

  void note_missing_output() const {
    const std::optional<size_t> attribute = info_.find_param("attribute");
    note_gap(fmt::format("the size of an output of {} is not known{}", info_.name,
                         attribute ? fmt::format(" (attribute {:#x})", args_[*attribute]) : ""));
  }

 private:
  // Has no constructor, since clearing the unused ones would take as long as a query does.
  struct Pointer {
    size_t param;
    const char* input;  // null if there is none
    size_t input_size;
    size_t output_bound;
  };
  static constexpr size_t kNoOutput = SIZE_MAX;

  std::span<const Pointer> pointers() const { return {storage_.data(), count_}; }
  bool creates_queues(size_t param) const {
    return info_.does(Effect::makes_queue) && info_.params()[param].is_output();
  }

  void add_doorbells(OpenRecord& record) const {
    std::vector<Word> doorbells;
    for (const hsa_queue_t* queue :
         interpose::queues_made_by(function_, args_, HSA_STATUS_SUCCESS)) {
      doorbells.push_back(queue->doorbell_signal.handle);
    }
    record.add(log::Piece::doorbell, log::bytes_of_all(doorbells));
  }

  log::LogFile& file_;
  Function function_;
  const api::FunctionInfo& info_;
  const Word* args_;
  interpose::Arguments arguments_;
  std::array<Pointer, api::kMaxParams> storage_;
  size_t count_ = 0;
  std::string code_;
  size_t words_ = 0;
};

Word pass_down(Function function, const Word* args) {
  ExactRecorder* const exact = process().exact;
  return exact ? exact->forward(function, args) : interpose::forward(function, args);
}

template <class Run>
Word finish_plain(OpenRecord& record, const Run& run) {
  const Word result = run();
  if (record.is_open()) record.leave(record.now(), result);
  return result;
}

template <class Run>
Word record_with_pointers(ThreadRecording& thread, Function function, const Word* args, Owner owner,
                          const Run& run) {
  const Pointers pointers(thread.writer.file(), function, args);
  OpenRecord record(thread, function, args, pointers.words());
  if (record.is_open()) pointers.add_inputs(record);
  record.enter(owner);
  const Word result = run();
  if (!record.is_open()) return result;
  const uint64_t end = record.now();
  const bool is_whole = !api::info(function).succeeded(result) || pointers.add_outputs(record);
  record.leave(end, result);
  if (!is_whole) pointers.note_missing_output();
  if (function == Function::hsa_signal_group_create && result == HSA_STATUS_SUCCESS) {
    const api::Args named(function, args);
    process().facts.signal_group_sizes.set(named.created(), named["num_signals"]);
  }
  return result;
}

template <class Run>
Word record(ThreadRecording& thread, Function function, const Word* args, Owner owner,
            const Run& run) {
  if (plans[api::index_of(function)].has_pointers) {
    return record_with_pointers(thread, function, args, owner, run);
  }
  OpenRecord record(thread, function, args, 0);
  record.enter(owner);
  return finish_plain(record, run);
}

Word record_ring(ThreadRecording& thread, Function function, const Word* args,
                 interpose::WatchedQueue& queue) {
  const Word index = args[kValueOfAStore];
  if (DeviceRecorder* devices = process().devices()) devices->before_ring(queue, index);
  std::unique_lock guard(queue.lock());
  thread.packets.clear();
  queue.take_packets(index, thread.number, thread.packets);
  const std::string_view packets(reinterpret_cast<const char*>(thread.packets.data()),
                                 thread.packets.size() * sizeof(model::RungPacket));
  OpenRecord record(thread, function, args, log::words_for_piece(packets.size()));
  record.add(log::Piece::packets, packets);
  record.enter(interpose::this_thread.owner);
  if (DeviceRecorder* devices = process().devices();
      devices && interpose::this_thread.owner == Owner::program) {
    devices->ring(queue, thread.packets);
  }
  guard.unlock();
  return finish_plain(record, [&] { return pass_down(function, args); });
}

// What tools allocate and submit is left out, since a replay has other tools or none.
Word forward_past_devices(Function function, const Word* args) {
  using Concern = DeviceRecorder::Concern;
  const Concern concern = plans[api::index_of(function)].device_concern;
  DeviceRecorder* const devices = process().devices();
  if (concern == Concern::none || !devices ||
      (concern == Concern::other && interpose::this_thread.owner == Owner::tool)) {
    return pass_down(function, args);
  }
  devices->before(function, args, concern);
  const Word result = pass_down(function, args);
  // A callback may have forked.
  if (process().devices() == devices) devices->after(function, args, result, concern);
  return result;
}

[[gnu::noinline]] Word record_call(Function function, Word* args) {
  ThreadRecording* thread = this_thread_recording();
  if (!thread) return pass_down(function, args);
  const auto forward = [&] { return forward_past_devices(function, args); };
  const Owner owner = interpose::this_thread.owner;
  if (!plans[api::index_of(function)].concerns_queues) {
    return record(*thread, function, args, owner, forward);
  }
  interpose::Doorbells& doorbells = process().doorbells;
  // A queue's last packets have to be found while it is still watched.
  if (process().devices() && api::info(function).does(Effect::ends_queue))
    process().devices()->find_last_packets(*args);
  if (interpose::WatchedQueue* queue = doorbells.before(function, args)) {
    return record_ring(*thread, function, args, *queue);
  }
  const Word result = record(*thread, function, args, owner, forward);
  doorbells.after(function, args, result, thread->number);
  return result;
}

Word record_callback(const interpose::Callback& callback) {
  ThreadRecording* thread = this_thread_recording();
  ExactRecorder* const exact = process().exact;
  const auto run = [&] { return exact ? exact->run(callback) : callback.run(); };
  if (!thread) return run();
  DeviceRecorder* const devices = process().devices();
  if (devices && callback.function == Function::signal_handler)
    devices->before_handler(callback.signal);
  return record(*thread, callback.function, callback.args, callback.owner, run);
}

// Gives what record_call() would, where most of its steps have nothing to do.
[[gnu::flatten]] Word record_simple_call(ThreadRecording& thread, Function function, Word* args) {
  OpenRecord record(thread, function, args, 0);
  record.enter(interpose::this_thread.owner);
  const Word result = interpose::forward(function, args);
  const Plan& plan = plans[api::index_of(function)];
  const Process& state = process();
  DeviceRecorder* const devices = state.devices();
  const bool has_looked =
      devices && devices->after_signal_call(function, args, plan.device_concern);
  if (record.is_open())
    record.leave(plan.is_instant && !has_looked ? record.start() : record.now(), result);
  return result;
}

// A call that a signal handler makes where the log cannot be written.
[[gnu::noinline]] Word pass_unseen(Function function, const Word* args) {
  const Plan& plan = plans[api::index_of(function)];
  if (!plan.may_pass_unseen || (plan.may_ring && process().doorbells.is_doorbell(*args)))
    process().note_lost_call();
  return interpose::forward(function, args);
}

[[gnu::noinline]] Word enter_call(Function function, Word* args) {
  constexpr size_t kWordsOfALook = 64;
  const Process& state = process();
  const Plan& plan = plans[api::index_of(function)];
  if (interpose::this_thread.is_busy) return pass_unseen(function, args);
  const interpose::Busy busy;
  // A new chunk needs the heap, and an exact replay has no signals.
  if ((state.exact || !current_thread || !current_thread->writer.has_room(kWordsOfALook)) &&
      plan.may_pass_unseen && interpose::is_in_signal_handler()) {
    return pass_unseen(function, args);
  }
  if (state.exact) return state.exact->around_call(function, args, record_call);
  const bool is_simple = plan.is_simple && current_thread &&
                         !(plan.may_ring && state.doorbells.is_doorbell(*args)) &&
                         !(plan.device_concern == DeviceRecorder::Concern::changes_signal &&
                           state.devices() && state.devices()->has_pending_work());
  return is_simple ? record_simple_call(*current_thread, function, args)
                   : record_call(function, args);
}

Word enter_callback(const interpose::Callback& callback) {
  const interpose::Busy busy;
  ExactRecorder* const exact = process().exact;
  return exact ? exact->around_callback(callback, record_callback) : record_callback(callback);
}

}  // namespace

void record_calls_through(HsaApiTable& table) {
  const std::string rocr = path_of_rocr(process().facts.unpatched()[Function::hsa_system_get_info]);
  for (size_t i = 0; i < plans.size(); ++i) {
    const auto function = static_cast<Function>(i);
    const api::FunctionInfo& info = api::info(function);
    Plan plan{.param_count = info.param_count,
              .concerns_queues = interpose::Doorbells::concerns(info),
              .may_ring = info.does(Effect::rings),
              .device_concern = DeviceRecorder::concern_of(info)};
    for (const api::Param& param : info.params()) {
      plan.has_pointers |= param.extent != Extent::value;
    }
    plan.is_poll =
        !plan.has_pointers && info.does(Effect::polls_signal, Effect::waits,
                                        Effect::polls_read_index, Effect::polls_write_index);
    plan.is_simple = !plan.has_pointers && plan.concerns_queues == plan.may_ring &&
                     plan.device_concern < DeviceRecorder::Concern::submits;
    void* const* const below = api::find_slot(table, function);
    plan.is_instant =
        plan.is_simple && info.kind == api::Kind::live &&
        info.does(Effect::polls_signal, Effect::changes_signal, Effect::polls_read_index) &&
        below && library_holding(*below) == rocr;
    plan.may_pass_unseen = interpose::may_pass_unseen(info);
    plans[i] = plan;
  }

  interpose::install_layer(table, {api::thunk_for<enter_call>, enter_callback});
}

}  // namespace hsarr::recorder
