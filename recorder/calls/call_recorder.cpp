#include "recorder/calls/call_recorder.h"

#include <hsarr/api/thunks.h>
#include <hsarr/api/value.h>

#include "core/base/libraries.h"
#include "core/interpose/layer.h"
#include "core/interpose/signal_handlers.h"
#include "recorder/calls/call_record.h"
#include "recorder/device/device_recorder.h"
#include "recorder/exact/exact.h"
#include "recorder/recording.h"

namespace hsarr::recorder {
namespace {

using api::Effect;
using api::Extent;
using interpose::Owner;
using Concern = DeviceRecorder::Concern;

constexpr size_t kValueOfAStore = 1;  // its position, after the signal's

Word pass_down(Function function, const Word* args) {
  ExactRecorder* const exact = process().exact;
  return exact ? exact->forward(function, args) : interpose::forward(function, args);
}

// For a function that is instant.
Word call_rocr(Function function, const Word* args) {
  const interpose::Nested nested(Owner::tool);
  return api::invoke(function, plans[api::index_of(function)].rocrs, args);
}

[[gnu::noinline, gnu::flatten]] Word record_ring(ThreadRecording& thread, Function function,
                                                 const Word* args, interpose::WatchedQueue& queue) {
  const Word index = args[kValueOfAStore];
  DeviceRecorder* const devices = thread.process.devices();
  if (devices) devices->before_ring(queue, index);
  std::unique_lock guard(queue.lock());
  // What a kernel that may write anywhere did before it was seen cannot be told from what other
  // threads did.
  if (thread.writer.file().has_loose_threads() && !thread.process.exact)
    queue.await_earlier_slots(index, thread.number, guard);
  thread.packets.clear();
  queue.take_packets(index, thread.number, thread.packets);
  const std::string_view packets(reinterpret_cast<const char*>(thread.packets.data()),
                                 thread.packets.size() * sizeof(model::RungPacket));
  OpenRecord record(thread, function, args, log::words_for_piece(packets.size()));
  record.add(log::Piece::packets, packets);
  record.enter(flags_of(interpose::this_thread.owner));
  if (devices && interpose::this_thread.owner == Owner::program)
    devices->ring(queue, thread.packets);
  guard.unlock();
  const uint64_t submitted = thread.writer.latest_start();
  const Word result = plans[api::index_of(function)].is_instant() ? call_rocr(function, args)
                                                                  : pass_down(function, args);
  if (record.is_open()) record.leave(record.end_of_call_after(submitted), result);
  return result;
}

[[gnu::noinline]] Word pass_down_a_wait(Function function, const Word* args) {
  if (!current_thread) return pass_down(function, args);
  const ThreadRest::Spell rest(current_thread->presence, ThreadRest::Spell::kRest);
  return pass_down(function, args);
}

// What tools allocate and submit is left out, since a replay has other tools or none.
Word forward_past_devices(Function function, const Word* args) {
  const Concern concern = plans[api::index_of(function)].device_concern;
  DeviceRecorder* const devices = process().devices();
  if (concern == Concern::none || !devices ||
      (concern == Concern::other && interpose::this_thread.owner == Owner::tool)) {
    return pass_down(function, args);
  }
  devices->before(function, args, concern);
  const Word result =
      concern == Concern::waits ? pass_down_a_wait(function, args) : pass_down(function, args);
  // A callback may have forked.
  if (process().devices() == devices) devices->after(function, args, result, concern);
  return result;
}

[[gnu::noinline]] Word record_call(Function function, Word* args) {
  ThreadRecording* thread = this_thread_recording();
  if (!thread) return pass_down(function, args);
  const auto forward = [&] { return forward_past_devices(function, args); };
  const uint8_t owner = flags_of(interpose::this_thread.owner);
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
  const ThreadRest::Spell work(thread->presence, ThreadRest::Spell::kWork);
  DeviceRecorder* const devices = process().devices();
  if (devices && callback.function == Function::signal_handler)
    devices->before_handler(callback.signal);
  return record(*thread, callback.function, callback.args, flags_of(callback.owner), run);
}

// Gives what record_call() would, where most of its steps have nothing to do.
[[gnu::flatten]] Word record_simple_call(ThreadRecording& thread, Function function, Word* args) {
  OpenRecord record(thread, function, args, 0);
  record.enter(flags_of(interpose::this_thread.owner));
  const Plan& plan = plans[api::index_of(function)];
  const Word result = plan.device_concern == Concern::waits ? pass_down_a_wait(function, args)
                                                            : interpose::forward(function, args);
  if (plan.reserves_slots) {
    process().doorbells.after_reservation(function, args, result, thread.number);
  } else if (DeviceRecorder* const devices = thread.process.devices()) {
    devices->after_signal_call(function, args, plan.device_concern);
  }
  if (record.is_open()) record.leave(record.end_of_call(), result);
  return result;
}

// A call that a signal handler makes where the log cannot be written.
[[gnu::noinline]] Word pass_unseen(Function function, const Word* args) {
  const Plan& plan = plans[api::index_of(function)];
  if (!plan.may_pass_unseen || (plan.may_ring && process().doorbells.is_doorbell(*args)))
    process().note_lost_call();
  return interpose::forward(function, args);
}

constexpr size_t kWordsOfALook = 64;

[[gnu::noinline]] Word enter_any_call(Function function, Word* args) {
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
  if (!plan.is_simple || !current_thread) return record_call(function, args);
  if (interpose::WatchedQueue* const queue =
          plan.may_ring ? state.doorbells.rung_by(*args) : nullptr)
    return record_ring(*current_thread, function, args, *queue);
  const DeviceRecorder* const devices = state.devices();
  return devices && devices->must_precede(plan.device_concern, args)
             ? record_call(function, args)
             : record_simple_call(*current_thread, function, args);
}

// An instant call is so quick that the general way would be most of its cost. Nothing if this one
// needs that way after all.
template <Concern kConcern>
std::optional<Word> record_instant_call(ThreadRecording& thread, Function function,
                                        const Word* args) {
  const Plan& plan = plans[api::index_of(function)];
  DeviceRecorder* const devices = thread.process.devices();
  log::ThreadWriter& writer = thread.writer;
  const interpose::Busy busy;
  if (!writer.can_add(kWordsOfALook)) return std::nullopt;
  if (kConcern == Concern::changes_signal && plan.may_ring) {
    if (interpose::WatchedQueue* const queue = thread.process.doorbells.rung_by(*args))
      return record_ring(thread, function, args, *queue);
  }
  if (devices && devices->must_precede(kConcern, args)) return std::nullopt;
  const bool is_poll = kConcern != Concern::changes_signal && plan.is_poll;
  log::ThreadWriter::Draft draft = writer.begin_in_room(
      log::entry_of(function), {args, plan.param_count}, is_poll ? writer.words_for_a_poll() : 0);
  writer.enter(draft, interpose::this_thread.depth, flags_of(interpose::this_thread.owner));
  const Word result = call_rocr(function, args);
  // A signal handler may have forked.
  if (current_thread != &thread) return result;
  if (kConcern == Concern::submits && plan.reserves_slots)
    thread.process.doorbells.after_reservation(function, args, result, thread.number);
  if (devices) devices->after_signal_call(function, args, kConcern);
  const uint64_t end = writer.latest_start() == draft.start ? draft.start : writer.end_of(draft);
  is_poll ? writer.leave_poll(draft, end, result)
          : log::ThreadWriter::leave(draft, end, log::RawRecord::kReturned, result);
  return result;
}

template <Concern kConcern>
[[gnu::flatten]] Word enter_instant_call(Function function, Word* args) {
  const std::optional<Word> result =
      current_thread && !interpose::this_thread.is_busy
          ? record_instant_call<kConcern>(*current_thread, function, args)
          : std::nullopt;
  return result ? *result : enter_any_call(function, args);
}

api::CallHandler* entry_for(const Plan& plan) {
  if (!plan.is_instant()) return enter_any_call;
  switch (plan.device_concern) {
    case Concern::polls:
      return enter_instant_call<Concern::polls>;
    case Concern::changes_signal:
      return enter_instant_call<Concern::changes_signal>;
    case Concern::submits:
      return enter_instant_call<Concern::submits>;
    default:
      return enter_any_call;
  }
}

Word enter_call(Function function, Word* args) {
  return plans[api::index_of(function)].enter(function, args);
}

Word enter_callback(const interpose::Callback& callback) {
  const interpose::Busy busy;
  ExactRecorder* const exact = process().exact;
  return exact ? exact->around_callback(callback, record_callback) : record_callback(callback);
}

}  // namespace

void plan_calls() {
  for (size_t i = 0; i < plans.size(); ++i) {
    const auto function = static_cast<Function>(i);
    const api::FunctionInfo& info = api::info(function);
    Plan plan{.param_count = info.param_count,
              .concerns_queues = interpose::Doorbells::concerns(info),
              .may_ring = info.does(Effect::rings),
              .reserves_slots = info.does(Effect::reserves_slots),
              .device_concern = DeviceRecorder::concern_of(info)};
    for (const api::Param& param : info.params()) {
      plan.has_pointers |= param.extent != Extent::value;
    }
    plan.is_poll =
        !plan.has_pointers && info.does(Effect::polls_signal, Effect::waits,
                                        Effect::polls_read_index, Effect::polls_write_index);
    plan.is_simple = !plan.has_pointers && plan.device_concern != Concern::other;
    plan.may_pass_unseen = interpose::may_pass_unseen(info);
    plan.enter = enter_any_call;
    plans[i] = plan;
  }
}

void record_calls_through(HsaApiTable& table) {
  const std::string rocr = path_of_rocr(process().facts.unpatched()[Function::hsa_system_get_info]);
  for (const Function function : api::served_functions()) {
    const api::FunctionInfo& info = api::info(function);
    void* const* const below = api::find_slot(table, function);
    Plan& plan = plans[api::index_of(function)];
    const bool is_instant =
        !plan.has_pointers && !process().exact && info.kind == api::Kind::live &&
        info.does(Effect::polls_signal, Effect::changes_signal, Effect::polls_read_index,
                  Effect::polls_write_index, Effect::reserves_slots) &&
        below && library_holding(*below) == rocr;
    plan.rocrs = is_instant ? *below : nullptr;
    plan.enter = entry_for(plan);
  }
  interpose::install_layer(table, {api::thunk_for<enter_call>, enter_callback});
}

}  // namespace hsarr::recorder
