#include "recorder/exact/exact.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <hsarr/api/process.h>

#include <algorithm>

#include "core/base/variables.h"
#include "core/threads/turns_symbols.h"
#include "recorder/recording.h"

namespace hsarr::recorder {
namespace {

using interpose::Owner;
using threads::presence;
using threads::Seat;
using threads::Why;

constexpr uint64_t kPointsInATurn = 64;
constexpr size_t kMostHeldEntries = 1 << 20;
// A futex may be woken with its word unchanged.
constexpr uint64_t kTicksBetweenRetries = 2000;

// Whether forward() is being reached by the call that around_call() last let in.
constinit thread_local bool is_in_turn = false;

bool is_poll(Function function, const Word* args) {
  using enum Function;
  constexpr size_t kTimeout = 3;
  if (function == hsa_signal_wait_relaxed || function == hsa_signal_wait_scacquire) {
    return args[kTimeout] == 0;
  }
  return function == hsa_signal_load_relaxed || function == hsa_signal_load_scacquire ||
         function == hsa_queue_load_read_index_relaxed ||
         function == hsa_queue_load_read_index_scacquire;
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
  if (args[position] == 0) return record(function, args);
  auto* registration = new Registration{args[position], args[position + 1]};
  args[position] = function == Function::hsa_amd_async_function ? api::to_word(&run_async_function)
                                                                : api::to_word(&run_signal_handler);
  args[position + 1] = api::to_word(registration);
  const Word result = record(function, args);
  if (result != HSA_STATUS_SUCCESS) delete registration;
  return result;
}

// The replay lists symbols in the recorded order, and needs their names for that.
void note_symbol(const interpose::Callback& callback) {
  const Word symbol = callback.args[threads::position_of_symbol(callback.function)];
  if (ThreadRecording* thread = this_thread_recording()) {
    thread->writer.add_event(log::event::ObjectName{
        symbol, threads::name_of_symbol(runtime_state().facts.unpatched(), symbol)});
  }
}

[[gnu::constructor]] void start() {
  if (wants_turns()) exact = new ExactRecorder;
}

}  // namespace

// A process that has not loaded the runtime, such as a shell or mpirun, is left alone.
bool ExactRecorder::begins_at(int64_t /*creation*/) {
  void* const runtime = dlopen("libhsa-runtime64.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (runtime) dlclose(runtime);
  return runtime != nullptr;
}

void ExactRecorder::log_opened() {
  if (!is_on()) return;
  const Lock lock(lock_);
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

Seat* ExactRecorder::next_ready() const {
  const auto ready = std::find_if(waiting_.begin(), waiting_.end(), [](const Seat* seat) {
    return !seat->futex_word ||
           __atomic_load_n(seat->futex_word, __ATOMIC_RELAXED) != seat->futex_value;
  });
  return ready == waiting_.end() ? nullptr : *ready;
}

void ExactRecorder::note_pause(Why why) {
  write(log::event::Pause{static_cast<uint8_t>(why)});
  if (why != Why::computing || std::exchange(has_warned_, true)) return;
  report(fmt::format(
      "warning: thread {} ran for a second with no call while others waited, so they now run "
      "beside it. If they share memory meanwhile, an exact replay may diverge.",
      holder_->name));
}

void ExactRecorder::hand_over() {
  Seat* const seat = next_ready();
  if (!seat) return;
  const bool is_new = !seat->number;
  if (is_new) seat->number = seats_numbered_++;
  write(log::event::Turn{*seat->number, static_cast<uint8_t>(seat->why), seat->result,
                         is_new ? *names_.insert(seat->name).first : std::string_view()});
  grant(*seat);
  turn_began_ = points_;
}

void ExactRecorder::tick() {
  if (++ticks_ % kTicksBetweenRetries == 0) {
    for (Seat* seat : waiting_) seat->futex_word = nullptr;
  }
  if (!holder_) hand_over();
}

void ExactRecorder::offer(Seat& seat, bool is_poll) {
  if (++points_ - turn_began_ < kPointsInATurn && !is_poll) return;
  Lock lock(lock_);
  if (!next_ready()) return;
  give_up(seat, Why::offer);
  await_turn(lock, seat);
}

int64_t ExactRecorder::pause(Seat& seat, Why why, const threads::Wait& wait) {
  Lock lock(lock_);
  if (why != Why::end) return block_outside_the_turn(lock, seat, why, wait);
  give_up(seat, why);
  return 0;
}

int64_t ExactRecorder::read_clock(Seat& seat, int clock, int64_t nanoseconds) {
  const int saved_errno = errno;
  offer(seat, false);
  const Lock lock(lock_);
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
  const Visit visit(*this);
  offer(visit.seat(), is_poll(function, args));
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
    return pause(*presence.seat, Why::hsa_wait, {call});
  }
  const Exposure exposure(*this, Owner::tool);
  return call();
}

Word ExactRecorder::around_callback(const interpose::Callback& callback,
                                    Word (*record)(const interpose::Callback&)) {
  if (!is_on() || callback.owner != Owner::program) return record(callback);
  const Visit visit(*this, threads::is_handler(callback.function) ? Why::handler : Why::callback);
  if (threads::lists_a_symbol(callback.function)) note_symbol(callback);
  return record(callback);
}

Word ExactRecorder::run(const interpose::Callback& callback) {
  if (!is_on() || callback.owner != Owner::program || !presence.seat) return callback.run();
  const Exposure exposure(*this, Owner::program);
  return callback.run();
}

}  // namespace hsarr::recorder
