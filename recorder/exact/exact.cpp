#include "recorder/exact/exact.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <hsarr/api/process.h>

#include <algorithm>

#include "core/base/libraries.h"
#include "core/threads/turns_symbols.h"
#include "recorder/recording.h"

namespace hsarr::recorder {
namespace {

using interpose::Owner;
using threads::SwitchReason;
using threads::thread_state;
using threads::ThreadSlot;

constexpr uint64_t kSwitchPointsInATurn = 64;
constexpr size_t kMostHeldEntries = 1 << 20;
// A futex may be woken with its word unchanged.
constexpr uint64_t kTicksBetweenRetries = 2000;

// Whether forward() is being reached by the call that around_call() last let in.
constinit thread_local bool is_in_turn = false;

bool is_poll(Function function, const Word* args) {
  const api::FunctionInfo& info = api::info(function);
  const bool waits_for_one_signal = info.does(api::Effect::waits) && info.result == api::Type::i64;
  return info.does(api::Effect::polls_signal, api::Effect::polls_read_index) ||
         (waits_for_one_signal && api::Args(info, args)["timeout_hint"] == 0);
}

// A handler's data in the log is the address of one of these. Unlike the program's own data, that
// tells the replay which registration a callback is of.
struct Registration {
  Word target;
  Word data;
};

bool run_signal_handler(hsa_signal_value_t value, void* data) {
  const auto* registration = static_cast<Registration*>(data);
  const bool keep = api::from_word<hsa_amd_signal_handler>(registration->target)(
      value, api::from_word<void*>(registration->data));
  if (!keep) delete registration;
  return keep;
}

void run_async_function(void* data) {
  const std::unique_ptr<Registration> registration(static_cast<Registration*>(data));
  api::from_word<void (*)(void*)>(registration->target)(api::from_word<void*>(registration->data));
}

Word record_registration(Function function, Word* args, Word (*record)(Function, Word*)) {
  const size_t position = *api::info(function).find_param(api::Role::callback);
  const size_t data = *api::info(function).find_param(api::Role::user_data);
  if (args[position] == 0) return record(function, args);
  auto* registration = new Registration{args[position], args[data]};
  args[position] = function == Function::hsa_amd_async_function ? api::to_word(&run_async_function)
                                                                : api::to_word(&run_signal_handler);
  args[data] = api::to_word(registration);
  const Word result = record(function, args);
  if (result != HSA_STATUS_SUCCESS) delete registration;
  return result;
}

// The replay lists symbols in the recorded order, and needs their names for that.
void note_symbol(const interpose::Callback& callback) {
  const Word symbol = callback.args[threads::position_of_symbol(callback.function)];
  if (ThreadRecording* thread = this_thread_recording()) {
    thread->writer.add_event(log::event::ObjectName{
        symbol, threads::name_of_symbol(process().facts.unpatched(), symbol)});
  }
}

}  // namespace

// A process that has not loaded the runtime, such as a shell or mpirun, is left alone.
bool ExactRecorder::begins_at(int64_t /*creation*/) { return !path_of_rocr(nullptr).empty(); }

void ExactRecorder::log_opened() {
  if (!is_on()) return;
  const Lock lock(mutex_);
  if (!held_) return;
  const std::vector<Entry> held = *std::exchange(held_, std::nullopt);
  for (const Entry& entry : held) write(entry);
}

void ExactRecorder::write(const Entry& entry) {
  if (held_) {
    held_->push_back(entry);
    if (held_->size() < kMostHeldEntries) return;
    report_and_exit(kExitTrouble,
                    "cannot record exactly: the program's threads took a million turns or clock "
                    "readings before it opened the HSA runtime. Have it call hsa_init or hipInit "
                    "earlier, or record without --exact.");
  }
  ThreadRecording* thread = this_thread_recording();
  if (!thread) return;
  entries_.fetch_add(1, std::memory_order_relaxed);
  std::visit([&](const auto& event) { thread->writer.add_event(event); }, entry);
}

ThreadSlot* ExactRecorder::next_runnable() const {
  const auto ready = std::find_if(runnable_.begin(), runnable_.end(), [](const ThreadSlot* slot) {
    return !slot->probe.futex_word ||
           __atomic_load_n(slot->probe.futex_word, __ATOMIC_RELAXED) != slot->probe.futex_value;
  });
  return ready == runnable_.end() ? nullptr : *ready;
}

void ExactRecorder::note_pause(const Lock& /*lock*/, SwitchReason reason) {
  write(log::event::Pause{static_cast<uint8_t>(reason)});
  if (reason != SwitchReason::computing || std::exchange(has_warned_, true)) return;
  report(fmt::format(
      "warning: thread {} ran for a second with no call while others waited, so they now run "
      "beside it. If they share memory meanwhile, an exact replay may diverge.",
      running_->name));
}

void ExactRecorder::schedule(const Lock& lock) {
  ThreadSlot* const slot = next_runnable();
  if (!slot) return;
  const bool is_new = !slot->number;
  if (is_new) slot->number = slots_numbered_++;
  write(log::event::Turn{*slot->number, static_cast<uint8_t>(slot->reason), slot->result,
                         is_new ? *names_.insert(slot->name).first : std::string_view()});
  // Before the grant, since a thread that was stopped by a signal goes on without the mutex.
  turn_began_ = switch_points_ + 1;
  grant(lock, *slot);
}

void ExactRecorder::tick(const Lock& lock) {
  if (++ticks_ % kTicksBetweenRetries == 0) {
    for (ThreadSlot* slot : runnable_) slot->probe.futex_word = nullptr;
  }
  if (!running_) schedule(lock);
}

void ExactRecorder::preempt_if_due(ThreadSlot& slot, bool is_poll) {
  if (++switch_points_ - turn_began_ < kSwitchPointsInATurn && !is_poll) return;
  Lock lock(mutex_);
  if (!next_runnable()) return;
  give_up(lock, slot, SwitchReason::preempted);
  await_turn(lock, slot);
}

int64_t ExactRecorder::pause(ThreadSlot& slot, SwitchReason reason, const threads::Wait& wait) {
  Lock lock(mutex_);
  if (reason != SwitchReason::end) return block_outside_the_turn(lock, slot, reason, wait);
  give_up(lock, slot, reason);
  return 0;
}

int64_t ExactRecorder::read_clock(ThreadSlot& slot, int clock, int64_t nanoseconds) {
  const int saved_errno = errno;
  preempt_if_due(slot, false);
  const Lock lock(mutex_);
  write(log::event::ClockReading{clock, nanoseconds});
  errno = saved_errno;
  return nanoseconds;
}

Word ExactRecorder::around_call(Function function, Word* args, Word (*record)(Function, Word*)) {
  if (!is_programs_call()) {
    const bool outer = std::exchange(is_in_turn, false);
    const Word result = record(function, args);
    is_in_turn = outer;
    return result;
  }
  const HookScope scope(*this);
  // A device may run a packet as soon as it is published, so no turn comes between that and its
  // ring.
  if (!api::info(function).does(api::Effect::rings) || !process().doorbells.is_doorbell(*args))
    preempt_if_due(scope.slot(), is_poll(function, args));
  is_in_turn = true;
  const bool registers = function == Function::hsa_amd_signal_async_handler ||
                         function == Function::hsa_amd_async_function;
  return registers ? record_registration(function, args, record) : record(function, args);
}

Word ExactRecorder::forward(Function function, const Word* args) {
  const auto call = [&] { return interpose::forward(function, args); };
  if (!std::exchange(is_in_turn, false)) return call();
  if (api::info(function).does(api::Effect::joins_runtime) ||
      (api::info(function).does(api::Effect::waits) && !is_poll(function, args))) {
    return pause(*thread_state.slot, SwitchReason::hsa_wait, {call});
  }
  const PreemptibleScope preemptible(*this, Owner::tool);
  return call();
}

Word ExactRecorder::around_callback(const interpose::Callback& callback,
                                    Word (*record)(const interpose::Callback&)) {
  if (!is_on() || callback.owner != Owner::program) return record(callback);
  const HookScope scope(*this, threads::is_handler(callback.function) ? SwitchReason::handler
                                                                      : SwitchReason::callback);
  if (threads::lists_a_symbol(callback.function)) note_symbol(callback);
  return record(callback);
}

Word ExactRecorder::run(const interpose::Callback& callback) {
  if (!is_on() || callback.owner != Owner::program || !thread_state.slot) return callback.run();
  const PreemptibleScope preemptible(*this, Owner::program);
  return callback.run();
}

}  // namespace hsarr::recorder
