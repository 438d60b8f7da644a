#include "replayer/player/player.h"

#include <fmt/format.h>
#include <hsarr/api/process.h>
#include <hsarr/api/thunks.h>
#include <hsarr/api/value.h>
#include <hsarr/mock/control.h>

#include <algorithm>
#include <future>
#include <thread>

#include "core/interpose/owners.h"
#include "mock_hsa/setup.h"
#include "replayer/player/live_runtime.h"
#include "replayer/player/timeline.h"

namespace hsarr::replayer {
namespace {

using namespace std::chrono_literals;
using api::Effect;
using api::Function;

// A signal handler of the program's. The live one only counts its runs, and returns what the
// recorded one did.
struct SignalHandler {
  std::vector<bool> results;
  std::atomic<size_t> live_runs = 0;
  size_t played_runs = 0;
};

// As far as a record of a wait for one signal, or for any of several, shows.
bool has_timed_out(const log::Record& wait) {
  const api::FunctionInfo& info = wait.info();
  if (wait.entry->function == Function::count || !info.does(Effect::waits)) return false;
  if (info.result != api::Type::i64) return info.result != api::Type::status && !wait.succeeded();
  const model::Condition condition(
      {}, api::from_word<hsa_signal_condition_t>(wait.arg("condition") % 4),
      static_cast<int64_t>(wait.arg("compare_value")));
  return !condition.holds_for(static_cast<int64_t>(wait.result));
}

// What is known only from reading the whole log first.
struct LogSummary {
  explicit LogSummary(const std::string& log_path) : reader(log_path) {
    while (const log::Record* record = reader.next()) {
      has_plain_rings |= record->entry->event == log::Event::plain_ring;
      if (record->by_tool()) continue;
      plan.note(*record);
      if (record->entry->function != Function::signal_handler) continue;
      handlers[record->arg("arg")].results.push_back(record->result != 0);
    }
    blobs = reader.blobs();
    ends_early = !reader.header().exited || !reader.problems().empty();
  }

  log::Reader reader;                      // the plan's records point into its header
  std::map<Word, SignalHandler> handlers;  // by their recorded data
  TimelinePlan plan;
  std::map<log::Hash, log::Position> blobs;
  bool has_plain_rings = false;
  bool ends_early = false;
};

// What the threads share. Callbacks have no way to be given it, so one player exists at a time.
class Player {
 public:
  explicit Player(const std::string& log_path);
  ~Player() { active = nullptr; }
  Player(const Player&) = delete;
  Player& operator=(const Player&) = delete;

  size_t run();

  // Waits until the live run has caught up with what a record saw, or warns that it does not.
  template <class Condition>
  void catch_up(const log::Record& record, const char* what, const Condition& has_caught_up);

  // A thread begins or ends a live wait for signals.
  void note_waiting(uint32_t thread, bool begins);

  static inline Player* active = nullptr;

  Timeline timeline;
  LogSummary summary;
  LiveRuntime runtime;
  std::atomic<size_t> calls_left_out = 0;

 private:
  void start_thread(const log::Record& first);
  bool is_waiting(uint32_t thread);
  std::chrono::nanoseconds patience() const;
  void give_up(const log::Record& record, const char* what);

  std::vector<std::future<void>> threads_;  // destroying one joins its thread
  std::mutex waiting_mutex_;
  std::set<uint32_t> waiting_;
  std::atomic<uint64_t> times_given_up_ = 0;
};

// Plays the records of one recorded thread.
class PlayerThread {
 public:
  PlayerThread(Player& player, uint32_t number) : player_(player), number_(number) {}

  // Takes this thread's steps to its last, or to the end of the callback `outer`.
  void take_steps(const KeptRecord* outer = nullptr);
  // For a live callback that is made inside one of this thread's calls.
  Word play_callback(Function callback, const Word* args);

  // The one that this thread runs, while it is inside a call.
  static inline thread_local PlayerThread* calling = nullptr;

 private:
  void take_event(const log::Record& event);
  void take_call(const KeptRecord& record);
  // Waits for this thread's next step. Null if that is no event.
  std::shared_ptr<const KeptRecord> next_event();
  void take_events_of_this_call();
  void take_arguments_of(const log::Record& ring);
  void take_plain_ring(const log::Record& ring);
  void catch_up_with_call(LiveCall& call);
  void catch_up_with_handler(const log::Record& run);

  Player& player_;
  uint32_t number_;
  Word loading_executable_ = 0;  // of the latest call that loaded code
  size_t callback_depth_ = 0;
  // The calls that have succeeded, and whose recorded ends are still to come.
  std::map<const KeptRecord*, std::unique_ptr<LiveCall>> returning_;
};

// Takes the place of every callback of the program's. It may run on any thread.
Word stand_in_for_callback(Function callback, Word* words) {
  Player& player = *Player::active;
  const api::Args args(callback, words);
  switch (callback) {
    case Function::intercept_handler:
      args.get<hsa_amd_queue_intercept_packet_writer>("writer")(args.get<const void*>("pkts"),
                                                                args["pkt_count"]);
      return 0;
    case Function::signal_handler: {
      const auto handler = player.summary.handlers.find(args["arg"]);
      if (handler == player.summary.handlers.end()) return false;
      const size_t run = handler->second.live_runs++;
      return run < handler->second.results.size() && handler->second.results[run];
    }
    case Function::list_allocator:
      return api::to_word(player.runtime.allocate(args["size"]));
    case Function::serialize_allocator:
      *args.get<void**>("address") = player.runtime.allocate(args["size"]);
      return HSA_STATUS_SUCCESS;
    default:
      if (!PlayerThread::calling || api::outlives_its_call(callback)) return HSA_STATUS_SUCCESS;
      return PlayerThread::calling->play_callback(callback, words);
  }
}

// ---- Player ----

Player::Player(const std::string& log_path)
    : timeline(log_path, [this](const log::Record& first) { start_thread(first); }),
      summary(log_path),
      runtime(log_path, std::move(summary.blobs)) {
  HSARR_CHECK(!active);
  active = this;
}

size_t Player::run() {
  if (summary.ends_early) mock::collect_misuse(true);
  timeline.begin(std::move(summary.plan));
  while (const auto stuck = timeline.wait_until_over(std::max(patience(), 1'000'000ns))) {
    if (!is_waiting(stuck->thread)) continue;
    if (!has_timed_out(*stuck)) give_up(*stuck, "a wait");
    mock::abandon_waits();
  }
  threads_.clear();
  mock::force_shut_down();
  return calls_left_out;
}

void Player::start_thread(const log::Record& first) try {
  std::erase_if(threads_, [](const std::future<void>& thread) {
    return thread.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  // noexcept, since the future would hide a fault.
  const auto body = [this, number = first.thread, lineage = std::string(first.lineage)]() noexcept {
    interpose::this_thread = {interpose::Owner::program};
    lineage.copy(interpose::this_thread.lineage.data(), interpose::this_thread.lineage.size() - 1);
    PlayerThread(*this, number).take_steps();
  };
  threads_.push_back(std::async(std::launch::async, body));
} catch (const std::system_error& error) {
  report_and_exit(kExitTrouble,
                  fmt::format("cannot play the log: it has more threads than this process may "
                              "start ({}). Raise `ulimit -u`.",
                              error.what()));
}

void Player::note_waiting(uint32_t thread, bool begins) {
  const std::lock_guard guard(waiting_mutex_);
  begins ? void(waiting_.insert(thread)) : void(waiting_.erase(thread));
}

bool Player::is_waiting(uint32_t thread) {
  const std::lock_guard guard(waiting_mutex_);
  return waiting_.contains(thread);
}

// A log that was cut lacks the ends of some threads, and the others wait for them in vain. Each
// time halves the patience, so all of them together take no longer than the first.
std::chrono::nanoseconds Player::patience() const {
  const std::chrono::nanoseconds first = summary.ends_early ? 500ms : 4s;
  return first / (uint64_t{1} << std::min<uint64_t>(times_given_up_, 32));
}

void Player::give_up(const log::Record& record, const char* what) {
  if (times_given_up_++ != 0) return;
  // What follows may destroy objects whose work is still waiting.
  mock::collect_misuse(true);
  report(fmt::format(
      "warning: at call {} on thread {}, {} did not get as far as in the recording. Something that "
      "the log lacks, or a tool, holds it back. The play goes on, here and wherever this happens "
      "again, so calls may come in another order.",
      record.number, api::printable(record.lineage), what));
}

template <class Condition>
void Player::catch_up(const log::Record& record, const char* what, const Condition& has_caught_up) {
  if (has_caught_up()) return;
  const auto deadline = std::chrono::steady_clock::now() + patience();
  while (std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(50us);
    if (has_caught_up()) return;
  }
  give_up(record, what);
}

// ---- PlayerThread ----

void PlayerThread::take_steps(const KeptRecord* outer) {
  while (true) {
    const TimelineStep step = player_.timeline.wait(number_);
    if (!step.record) return;
    const KeptRecord& record = *step.record;
    if (step.is_end) {
      if (const auto ended = returning_.extract(&record)) ended.mapped()->learn_outputs();
    } else if (record.is_call()) {
      take_call(record);  // which passes its step itself
      continue;
    } else if (record.entry->event == log::Event::plain_ring) {
      take_plain_ring(record);  // and so does this
      continue;
    } else if (record.entry->kind == log::EntryKind::event) {
      take_event(record);
    } else if (record.entry->function == Function::signal_handler) {
      catch_up_with_handler(record);
    }
    player_.timeline.pass();
    if (step.is_end && &record == outer) return;
  }
}

void PlayerThread::take_event(const log::Record& event) {
  if (event.entry->event == log::Event::runtime_opened) {
    player_.runtime.open();
  } else if (const auto object = event.as<log::event::ObjectName>()) {
    player_.runtime.pair_machine_object(*object);
  } else if (const auto work = event.as<log::event::Submission>()) {
    player_.runtime.write_arguments(*work);
  } else if (const auto region = event.as<log::event::RegionStart>()) {
    if (region->kind == model::RegionKind::code && loading_executable_ != 0) {
      player_.runtime.pair_code(region->base, loading_executable_);
    }
  }
}

void PlayerThread::take_call(const KeptRecord& record) {
  const api::FunctionInfo& info = record.info();
  // The process may have died in a wait that nothing will end.
  const bool may_hang = info.does(Effect::waits) && !record.returned();
  std::unique_ptr<LiveCall> call = may_hang ? nullptr : player_.runtime.prepare(record);
  if (!call) {
    player_.calls_left_out += record.repeat;
    return player_.timeline.pass();
  }
  const std::optional<size_t> callback = info.find_param(api::Role::callback);
  if (callback) {
    call->set_callback(api::to_word(
        api::callback_thunk_for<stand_in_for_callback>(info.params()[*callback].callback)));
  }
  player_.runtime.forget_what_ends(*call);

  // Only a call that can block, ring or call back lets the steps after it go ahead.
  const bool rings = !record.packets().empty();
  // The recorder finds a plain ring only inside the call that sees its work end, so in a log that
  // has them, the events of such a call must come before it.
  const bool needs_its_events =
      player_.summary.has_plain_rings && (record.returned() || record.threw()) &&
      info.does(Effect::waits, Effect::polls_signal, Effect::polls_read_index);
  const bool overlaps = info.does(Effect::waits) || rings || callback || needs_its_events;
  if (overlaps) player_.timeline.pass();
  if (needs_its_events) take_events_of_this_call();
  if (rings) {
    take_arguments_of(record);
    player_.runtime.queues().write(call->args().subject(), record.packets());
  }

  PlayerThread* const outer = std::exchange(calling, this);
  const auto issue = [&] { return player_.runtime.issue(*call); };
  const auto* const queue = info.does(Effect::reserves_slots) && record.returned()
                                ? call->args().get<const hsa_queue_t*>("queue")
                                : nullptr;
  if (info.does(Effect::waits)) player_.note_waiting(number_, true);
  const bool succeeded = queue ? LiveQueues::reserve_from(record.result, queue, issue) : issue();
  if (info.does(Effect::waits)) player_.note_waiting(number_, false);
  calling = outer;

  if (info.does(Effect::loads_code)) loading_executable_ = succeeded ? call->args().subject() : 0;
  catch_up_with_call(*call);
  if (succeeded) returning_[&record] = std::move(call);
  if (!overlaps) player_.timeline.pass();
}

std::shared_ptr<const KeptRecord> PlayerThread::next_event() {
  const TimelineStep step = player_.timeline.wait(number_);
  return step.record && step.record->entry->kind == log::EntryKind::event ? step.record : nullptr;
}

void PlayerThread::take_events_of_this_call() {
  while (const auto event = next_event()) {
    if (event->entry->event == log::Event::plain_ring) {
      take_plain_ring(*event);
    } else {
      take_event(*event);
      player_.timeline.pass();
    }
  }
}

// The kernels' arguments are in the events that follow a ring.
void PlayerThread::take_arguments_of(const log::Record& ring) {
  auto dispatches = std::ranges::count(ring.packets(), HSA_PACKET_TYPE_KERNEL_DISPATCH,
                                       [](const auto& packet) { return model::type_of(packet); });
  while (dispatches > 0) {
    const auto event = next_event();
    if (!event || event->entry->event == log::Event::plain_ring) return;
    take_event(*event);
    if (event->entry->event == log::Event::work) --dispatches;
    player_.timeline.pass();
  }
}

void PlayerThread::take_plain_ring(const log::Record& ring) {
  const auto queue = player_.runtime.translator().word(api::Type::queue, ring.subject());
  player_.timeline.pass();
  take_arguments_of(ring);
  player_.runtime.queues().write_and_ring(queue.value_or(0), ring.packets());
}

void PlayerThread::catch_up_with_call(LiveCall& call) {
  const log::Record& record = call.record();
  const api::FunctionInfo& info = record.info();
  const bool gives_a_signals_value =
      info.does(Effect::polls_signal, Effect::waits) && info.result == api::Type::i64;
  if (!record.returned()) return;
  if (gives_a_signals_value) {
    // Devices count signals down.
    const auto* signal = call.args().get<const amd_signal_t*>("signal");
    player_.catch_up(record, "a signal", [&] {
      return !signal || __atomic_load_n(&signal->value, __ATOMIC_ACQUIRE) <=
                            static_cast<int64_t>(record.result);
    });
  } else if (info.does(Effect::polls_read_index)) {
    const auto* queue = call.args().get<const amd_queue_t*>("queue");
    player_.catch_up(record, "a queue", [&] {
      return !queue || __atomic_load_n(&queue->read_dispatch_id, __ATOMIC_ACQUIRE) >= record.result;
    });
  }
}

void PlayerThread::catch_up_with_handler(const log::Record& run) {
  SignalHandler& handler = player_.summary.handlers.at(run.arg("arg"));
  const size_t runs = ++handler.played_runs;
  player_.catch_up(run, "a signal's handler", [&] { return handler.live_runs >= runs; });
}

Word PlayerThread::play_callback(Function callback, const Word* args) {
  constexpr size_t kDeepest = UINT8_MAX;  // that a record's depth can say
  const TimelineStep step = player_.timeline.wait(number_);
  const bool was_recorded = step.record && !step.is_end && step.record->entry->function == callback;
  if (!was_recorded) return HSA_STATUS_SUCCESS;

  const std::span<const api::Param> params = api::info(callback).params();
  for (size_t i = 0; i < params.size(); ++i) {
    const api::Type type = params[i].type;
    if (api::info(type).category == api::Category::handle && !api::belongs_to_machine(type)) {
      player_.runtime.translator().add_handle(type, step.record->args[i], args[i]);
    }
  }
  if (++callback_depth_ > kDeepest) {
    report_and_exit(kExitTrouble,
                    fmt::format("cannot play the log: its callbacks nest past the limit of {}. "
                                "Record it again.",
                                kDeepest));
  }
  player_.timeline.pass();
  take_steps(step.record.get());
  --callback_depth_;
  return step.record->returned() ? step.record->result : Word{HSA_STATUS_ERROR_EXCEPTION};
}

}  // namespace

size_t play(const std::string& log_path) { return Player(log_path).run(); }

}  // namespace hsarr::replayer
