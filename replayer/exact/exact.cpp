#include "replayer/exact/exact.h"

#include <fmt/format.h>
#include <hsarr/api/process.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "core/inspect/activity.h"
#include "core/log/family.h"
#include "core/log/process_identity.h"
#include "core/threads/turns_symbols.h"
#include "replayer/process.h"
#include "replayer/session.h"

namespace hsarr::replayer {
namespace {

using namespace std::chrono_literals;
using interpose::Owner;
using log::Event;
using threads::thread_state;

// The replay may be this much slower than the recording before the watchdog's time starts.
constexpr int kSlowness = 10;

// The simulator checks this variable, and says what is wrong with it.
std::chrono::nanoseconds watchdog_time() {
  const char* text = std::getenv("HSARR_WATCHDOG");
  const double seconds = text && *text != '\0' ? std::strtod(text, nullptr) : 10;
  return std::chrono::nanoseconds(
      std::llround((seconds > 0 && seconds < 1e6 ? seconds : 1e6) * 1e9));
}

}  // namespace

ExactReplay::ExactReplay(std::string family, std::function<std::string()> choose)
    : family_(std::move(family)),
      choose_(std::move(choose)),
      watchdog_(watchdog_time()),
      results_(std::min<std::chrono::nanoseconds>(watchdog_ / 2, 1min)) {}

void ExactReplay::open_log() {
  if (log_) return;
  const std::string path = choose_();
  log::require_exact(log::Reader(path).header(), path);
  log_.emplace(path);
  const auto turn = log_->next_as<log::event::Turn>();
  first_creation_ = turn ? turn->result : 0;
}

// This also runs in processes that will never open the runtime, and they must claim no log.
bool ExactReplay::begins_at(int64_t creation) try {
  const Lock lock(mutex_);
  if (!first_creation_) {
    const log::ProcessIdentity self = log::this_process();
    const std::vector<log::FamilyMember> family = log::read_family(family_);
    const auto is_own = [&](const log::FamilyMember& member) {
      return member.header.exact && member.header.program == self.program &&
             (family.size() == 1 || member.header.command_hash == self.command_hash);
    };
    first_creation_ = 0;
    if (std::any_of(family.begin(), family.end(), is_own)) open_log();
  }
  return creation == first_creation_;
} catch (const log::Error&) {
  return false;  // runtime_opening() reports it
}

void ExactReplay::runtime_opening() {
  if (has_begun_) return;
  open_log();
  if (first_creation_ != 0) {
    report_and_exit(
        kExitDiverged,
        "divergence before call 1: the recorded program started threads before it opened the "
        "runtime, and this one was not seen to. Replay the command that was recorded, under the "
        "same program name, or replay without --exact.");
  }
  begin(0);
}

void ExactReplay::runtime_opened(interpose::RuntimeFacts& facts, OnCallback inner) {
  inner_callback_ = inner;
  if (!is_on()) return;
  const bool was_in_hsarr = std::exchange(thread_state.in_hsarr, true);
  {
    const Lock lock(mutex_);
    log_->runtime_opened(facts);
  }
  thread_state.in_hsarr = was_in_hsarr;
}

// ---- Turns ----

std::optional<threads::SwitchReason> ExactReplay::next_pause() const {
  const auto pause = log_->next_as<log::event::Pause>();
  return pause ? std::optional(static_cast<SwitchReason>(pause->reason)) : std::nullopt;
}

void ExactReplay::advance() try {
  log_->advance();
  if (process.session) process.session->devices().note_reached_time(log_->reached_time());
  ++switch_points_;
} catch (const log::Error& error) {
  report_and_exit(kExitTrouble, error.what());
}

void ExactReplay::note_pause(const Lock& /*lock*/, SwitchReason /*reason*/) { advance(); }

void ExactReplay::schedule(const Lock& lock) {
  const auto turn = log_->next_as<log::event::Turn>();
  if (!turn) return;
  const std::string_view name = turn->name;
  const bool is_handlers =
      !name.empty() && static_cast<SwitchReason>(turn->reason) == SwitchReason::handler;
  const auto found = std::find_if(runnable_.begin(), runnable_.end(), [&](const ThreadSlot* slot) {
    if (slot->number) return slot->number == turn->thread;
    return is_handlers ? slot->reason == SwitchReason::handler
                       : slot->reason != SwitchReason::handler && slot->name == name;
  });
  if (found != runnable_.end()) {
    ThreadSlot& slot = **found;
    slot.number = turn->thread;
    slot.result = turn->result;
    is_handler_requested_ = false;
    advance();
    grant(lock, slot);
  } else if (is_handlers && !std::exchange(is_handler_requested_, true)) {
    ++handlers_due_;
    if (idle_handler_threads_ > 0) {
      --idle_handler_threads_;
      syscall(SYS_futex, &handlers_due_, FUTEX_WAKE_PRIVATE, 1);
    } else {
      const interpose::Nested as_the_runtime(Owner::tool);
      std::thread([this] { run_handlers(); }).detach();
    }
  }
}

// A thread that the recording stopped by a signal gets longer, so that it is stopped in the same
// place and not detached before it gets there.
int ExactReplay::timeout_factor(const Lock& /*lock*/) {
  const std::optional<SwitchReason> reason = next_pause();
  if (!is_by_the_watcher(reason)) return 0;
  return leaves_it_detached(reason) ? 1 : 5;
}

void ExactReplay::take_pause(Lock& lock, ThreadSlot& slot) {
  give_up(lock, slot, *next_pause());
  await_turn(lock, slot);
}

void ExactReplay::reach_call(Lock& lock, ThreadSlot& slot) {
  while (is_on() && log_->next()) {
    if (log_->next()->entry->event == Event::clock) {
      advance();
    } else if (next_pause().value_or(SwitchReason::end) != SwitchReason::end) {
      take_pause(lock, slot);
    } else {
      break;
    }
  }
}

void ExactReplay::call_returned(ThreadSlot& slot) {
  Lock lock(mutex_);
  while (is_on() && next_pause() == SwitchReason::in_call) take_pause(lock, slot);
}

int64_t ExactReplay::pause(ThreadSlot& slot, SwitchReason reason, const threads::Wait& wait) {
  Lock lock(mutex_);
  if (reason == SwitchReason::end) {
    reach_call(lock, slot);
    if (log_->next() && next_pause() != SwitchReason::end) {
      diverge("the thread or its callback ends", "a call is missing");
    }
    if (log_->next()) give_up(lock, slot, reason);
    return 0;
  }
  // First come the pauses that the thread did not ask for, and has passed.
  while (is_on() && log_->next() && next_pause() != reason && reason != SwitchReason::unlock) {
    if (log_->next()->entry->event == Event::clock && reason != SwitchReason::yield &&
        reason != SwitchReason::sleep) {
      advance();
    } else if (is_involuntary(next_pause())) {
      take_pause(lock, slot);
    } else {
      break;
    }
  }
  if (!is_on() || next_pause() != reason) {
    unrecorded_wait_ = reason;
    lock.unlock();
    slot.mode = ThreadSlot::Mode::preemptible;
    const int64_t result = wait.block();
    reclaim(slot);
    lock.lock();
    unrecorded_wait_.reset();
    return result;
  }
  if (wait.is_needed) {
    const int64_t result = block_outside_the_turn(lock, slot, reason, wait);
    return reason == SwitchReason::barrier ? slot.result : result;
  }
  if (wait.instead) wait.instead();
  take_pause(lock, slot);
  return slot.result;
}

int64_t ExactReplay::read_clock(ThreadSlot& slot, int clock, int64_t nanoseconds) {
  const int saved_errno = errno;
  Lock lock(mutex_);
  while (is_on() && is_involuntary(next_pause())) take_pause(lock, slot);
  const auto reading = log_->next_as<log::event::ClockReading>();
  if (reading && reading->clock == clock) {
    nanoseconds = clocks_[clock] = reading->nanoseconds;
    advance();
  } else if (clocks_.contains(clock)) {
    // The clock stands still, so that the next recorded reading does not make it go backwards.
    nanoseconds = clocks_[clock];
  }
  errno = saved_errno;
  return nanoseconds;
}

// ---- Calls and callbacks ----

void ExactReplay::match(Lock& lock, Function function, const Word* args, Step& step) {
  reach_call(lock, *thread_state.slot);
  const std::string difference = log_->difference(function, args);
  if (!difference.empty()) diverge(log_->describe_live(), difference);
  step = *log_->next();
  advance();
}

Word ExactReplay::around_call(Function function, Word* args, ExactResults::Inner inner) {
  if (this_is_a_forked_child() && interpose::this_thread.owner == Owner::program &&
      !has_warned_of_fork_.exchange(true)) {
    process.session->verdicts().doubt(
        "a child that was forked with no exec takes no turns, and replays by default.");
  }
  if (this_is_a_forked_child() || interpose::this_thread.owner != Owner::program ||
      thread_state.in_hsarr) {
    return inner(function, args);
  }
  const HookScope scope(*this);
  ThreadSlot& slot = scope.slot();
  Step step;
  Lock lock(mutex_);
  match(lock, function, args, step);
  std::array<Word, api::kMaxParams> live{};
  std::copy_n(args, api::info(function).param_count, live.begin());
  const auto run = [&] { return results_.run(step, live.data(), inner); };

  Word result = 0;
  if (api::info(function).does(api::Effect::joins_runtime) &&
      next_pause() == SwitchReason::hsa_wait) {
    result = block_outside_the_turn(lock, slot, SwitchReason::hsa_wait,
                                    {[&] { return inner(function, args); }});
  } else {
    if (next_pause() == SwitchReason::hsa_wait) take_pause(lock, slot);
    lock.unlock();
    {
      const PreemptibleScope preemptible(*this, Owner::tool);
      result = run();
    }
    call_returned(slot);
    lock.lock();
  }
  if (step->returned() && result != step->result && step->info().result == api::Type::status) {
    report_and_exit(
        kExitDiverged,
        fmt::format(
            "divergence at call {}, on thread {}\n  expected: {}\nIn the replay it gives {}: "
            "the simulator or a tool answers differently. Replay without --exact.",
            step->number, slot.name, log_->describe(*step),
            api::enum_name(api::Type::status, result)));
  }
  log_->returned(step, args, result);
  results_.note(step, args, result);
  return result;
}

Word ExactReplay::around_callback(const interpose::Callback& callback) {
  if (this_is_a_forked_child() || callback.owner != Owner::program) {
    return inner_callback_(callback);
  }
  if (threads::is_handler(callback.function)) return 0;  // run_handler() runs it, in its turn
  const HookScope scope(*this, SwitchReason::callback);
  std::array<Word, api::kMaxParams> args{};
  std::copy_n(callback.args, api::info(callback.function).param_count, args.begin());
  {
    Step step;
    Lock lock(mutex_);
    if (threads::lists_a_symbol(callback.function)) {
      reach_call(lock, scope.slot());
      Word& symbol = args[threads::position_of_symbol(callback.function)];
      const Word executable = api::Args(callback.function, args.data())["executable"];
      if (const Word recorded = log_->recorded_symbol(executable, symbol)) symbol = recorded;
    }
    match(lock, callback.function, args.data(), step);
  }
  const PreemptibleScope preemptible(*this, Owner::program);
  return inner_callback_({callback.function, args.data(), callback.target, callback.owner});
}

void ExactReplay::run_handlers() {
  pthread_setname_np(pthread_self(), "hsarr-handlers");
  while (true) {
    uint32_t due = handlers_due_;
    if (due == 0) {
      syscall(SYS_futex, &handlers_due_, FUTEX_WAIT_PRIVATE, 0, nullptr);
    } else if (handlers_due_.compare_exchange_strong(due, due - 1)) {
      run_handler();
    }
  }
}

void ExactReplay::run_handler() {
  const HookScope scope(*this, SwitchReason::handler);
  Lock lock(mutex_);
  if (!log_->next() || !threads::is_handler(log_->next()->entry->function)) {
    diverge("a handler starts", "the log has no handler here");
  }
  const Step step(*log_->next());
  lock.unlock();
  const std::optional<ExactResults::Handler> handler = results_.handler_for(*step);
  lock.lock();
  if (!handler) diverge("no such handler is registered", "a handler is missing");
  advance();
  lock.unlock();

  std::array<Word, api::kMaxParams> args{};
  std::ranges::copy(step->args, args.begin());
  args[api::position_of(step->info(), "arg")] = handler->data;
  {
    const PreemptibleScope preemptible(*this, Owner::program);
    inner_callback_({step->entry->function, args.data(), api::from_word<void*>(handler->target),
                     Owner::program});
  }
  // Once its last pause is taken, the next handler can wait for this thread.
  lock.lock();
  reach_call(lock, scope.slot());
  ++idle_handler_threads_;
}

void ExactReplay::expect_end() {
  if (!is_on() || !log_) return;
  const HookScope scope(*this);
  Lock lock(mutex_);
  reach_call(lock, scope.slot());
  // What other threads did while the process was ending need not happen again.
  if (log_->next() && next_pause() != SwitchReason::end)
    diverge("the program exits", "a call is missing");
}

// ---- Reports ----

void ExactReplay::diverge(const std::string& actual, const std::string& difference) {
  const log::Record* next = log_->next();
  const bool is_cut = !next && log_->ends_early();
  std::string text = fmt::format(
      "divergence at call {}, on thread {}\n  expected: {}\n  actual:   {}\n", log_->call_number(),
      thread_state.slot->name, next ? log_->describe(*next) : "nothing: the log has ended", actual);
  if (next) text += fmt::format("What differs first: {}.\n", difference);
  text += log_->describe_surroundings();
  text += is_cut
              ? "The recorded process died here, or its log was cut. Replay without --exact to "
                "go on with the simulator alone."
              : "If the program or its input has changed, record it again, or replay without "
                "--exact. If not, it depends on something that no log holds, such as an address, "
                "a file or a random number.";
  report_and_exit(kExitDiverged, text);
}

void ExactReplay::report_stall() {
  std::string text =
      fmt::format("stalled before call {}. The log's next record: {}\n", log_->call_number(),
                  log_->next() ? log_->describe(*log_->next()) : "none; it has ended");
  for (const ThreadSlot& slot : slots_) {
    const bool waits = std::find(runnable_.begin(), runnable_.end(), &slot) != runnable_.end();
    const inspect::SystemCall call(slot.thread);
    std::string state(threads::describe(slot.reason));
    if (waits) {
      state += ", and waits for its turn";
    } else if (&slot == running_) {
      state = unrecorded_wait_ ? threads::describe(*unrecorded_wait_)
              : slot.in_call   ? threads::describe(SwitchReason::in_call)
                               : threads::describe(call.may_be_asleep() ? SwitchReason::asleep
                                                                        : SwitchReason::computing);
      state += ", and has the turn";
    }
    text += fmt::format("  thread {} is {}\n", slot.name, state);
  }
  text += log_->describe_surroundings();
  report_and_exit(kExitDiverged,
                  text +
                      "If the program has changed, record it again, or replay without --exact. "
                      "If it is only slow, raise HSARR_WATCHDOG (in seconds).");
}

void ExactReplay::tick(const Lock& lock) {
  constexpr auto kTick = 1ms;
  if (std::exchange(points_at_tick_, switch_points_) != points_at_tick_) {
    stalled_for_ = {};
    processor_time_ = 0;
    return;
  }
  // A thread that runs is charged only for the processor time that it gets.
  std::chrono::nanoseconds passed = kTick;
  // Only the program's own code can need as long as it did. A damaged log may claim any time.
  constexpr std::chrono::nanoseconds kLongestStep = 24h;
  const bool is_in_program = running_ && !unrecorded_wait_ && !running_->in_call;
  const std::chrono::nanoseconds gap(is_in_program ? log_->gap() : 0);
  if (running_ && !unrecorded_wait_) {
    const uint64_t before =
        std::exchange(processor_time_, inspect::processor_time_of(running_->thread));
    if (!inspect::SystemCall(running_->thread).may_be_asleep())
      passed = std::chrono::nanoseconds(before ? processor_time_ - before : 0);
  }
  stalled_for_ += passed;
  if (stalled_for_ < watchdog_ + (gap >= 0ns && gap < kLongestStep ? kSlowness * gap : 0ns)) return;
  // After its last record a program may work on for any time, and the log cannot say with whom.
  if (log_->next() || log_->ends_early()) report_stall();
  stop(lock);
}

}  // namespace hsarr::replayer
