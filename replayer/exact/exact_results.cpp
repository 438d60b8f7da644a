#include "replayer/exact/exact_results.h"

#include <fmt/format.h>
#include <hsarr/api/process.h>
#include <hsarr/mock/control.h>

#include <thread>

#include "core/threads/turns.h"
#include "mock_hsa/setup.h"
#include "replayer/process.h"
#include "replayer/session.h"

namespace hsarr::replayer {
namespace {

using namespace std::chrono_literals;
using api::Type;

// For a value that the program itself may have overwritten since.
constexpr std::chrono::nanoseconds kShortTimeout = 100ms;

const CoreApiTable& simulator() { return *mock::simulator_table().core_; }

int64_t value_of(Word signal) { return simulator().hsa_signal_load_scacquire_fn({signal}); }

bool holds(Word condition, int64_t value, int64_t compared) {
  return condition == HSA_SIGNAL_CONDITION_EQ   ? value == compared
         : condition == HSA_SIGNAL_CONDITION_NE ? value != compared
         : condition == HSA_SIGNAL_CONDITION_LT ? value < compared
                                                : value >= compared;
}

// Counts short sleeps and not the time, which a loaded machine or a debugger would stretch.
template <class Condition>
bool await(std::chrono::nanoseconds timeout, const Condition& is_met) {
  constexpr auto kShortSleep = 100us;
  for (; !is_met(); timeout -= kShortSleep) {
    if (timeout <= 0ns) return false;
    mock::settle();
    if (is_met()) break;
    std::this_thread::sleep_for(kShortSleep);
  }
  return true;
}

template <class Condition>
bool await_past_held_work(std::chrono::nanoseconds timeout, const Condition& is_met) {
  return await(timeout, [&] {
    while (!is_met() && process.session->devices().release_held_work()) {
    }
    return is_met();
  });
}

void warn_behind(const std::string& name, Word recorded, Word live) {
  process.session->verdicts().doubt(fmt::format(
      "results may be wrong: {} reached {} in the recording, and stays at {} in the replay. The "
      "program is given the recorded value, but what a kernel or another process did to cause it "
      "is missing.",
      name, static_cast<int64_t>(recorded), static_cast<int64_t>(live)));
}

bool tells_the_time(const log::Record& record) {
  const Function function = record.entry->function;
  if (function == Function::hsa_system_get_info)
    return record.arg("attribute") == HSA_SYSTEM_INFO_TIMESTAMP;
  if (function == Function::hsa_agent_get_info) {
    const api::AttributeInfo* attribute =
        api::find_attribute(api::Domain::agent, record.arg("attribute"));
    return attribute && attribute->name == "HSA_AMD_AGENT_INFO_CLOCK_COUNTERS";
  }
  return record.info().does(api::Effect::tells_time);
}

// Never more than the live call has room for, whatever the log says.
void write_output(const log::Record& record, const Word* args, size_t param, size_t room) {
  if (args[param] != 0)
    record.bytes(log::output_of(param)).copy(api::from_word<char*>(args[param]), room);
}

size_t room_for_time(const log::Record& record) {
  const api::Param& output = record.info().params().back();
  return output.extent == api::Extent::attribute
             ? api::find_attribute(record.info().domain, record.args[output.related])->size()
             : api::info(output.type).size;
}

// HIP shares out its queues in the order of their addresses, so a replay's must lie in the same
// order. They are moved clear of the allocations, which get their recorded addresses.
Word place_for_queue(const log::Record& record) {
  constexpr Word kShift = 0x2000'0000'0000;
  constexpr Word kPage = 4096;
  const Word recorded = api::load<Word>(record.output("queue"));
  return recorded > kShift ? (recorded - kShift) / kPage * kPage : 0;
}

bool creates_a_queue(const api::FunctionInfo& function) {
  return function.does(api::Effect::makes_queue) && function.find_param(api::Role::creates);
}

}  // namespace

void ExactResults::catch_up(Word signal, Word value, uint64_t since) {
  const auto known = signals_.find(signal);
  if (known == signals_.end() || known->second.is_beyond_the_simulator) return;
  const bool was_overwritten = known->second.written > since;
  // Devices count signals down.
  const auto has_got_there = [&] { return value_of(signal) <= static_cast<int64_t>(value); };
  if (await(kShortTimeout, has_got_there) || was_overwritten) return;
  // A held kernel may have been over unseen, if a stream waited for a word that is written after
  // it.
  if (await_past_held_work(timeout_, has_got_there)) return;
  known->second.is_beyond_the_simulator = true;
  timeout_ = std::min(timeout_, kShortTimeout);  // the results are in doubt already
  warn_behind(mock::name_of(Type::signal, signal), value, value_of(signal));
}

void ExactResults::catch_up_queue(Word queue, Word index) {
  const auto live = [&] {
    return simulator().hsa_queue_load_read_index_scacquire_fn(api::from_word<hsa_queue_t*>(queue));
  };
  if (has_warned_of_queue_ || await_past_held_work(timeout_, [&] { return live() >= index; }))
    return;
  has_warned_of_queue_ = true;
  warn_behind("the read index of " + mock::name_of(Type::queue, queue), index, live());
}

Word ExactResults::run(const Step& recorded, Word* args, Inner inner) {
  const Function function = recorded->entry->function;
  const api::FunctionInfo& info = api::info(function);
  const api::Args live(info, args);
  if (!recorded->returned()) return inner(function, args);
  if (info.does(api::Effect::waits)) return run_wait(recorded, args, inner);
  if (info.result == Type::i64) {  // loads and exchanges
    catch_up(live.subject(), recorded->result, recorded->number);
    inner(function, args);
    return recorded->result;
  }
  if (creates_a_queue(info)) mock::place_next_queue(place_for_queue(*recorded));
  const Word result = inner(function, args);
  if (creates_a_queue(info)) mock::place_next_queue(0);
  if (info.does(api::Effect::polls_read_index)) {
    if (result < recorded->result) catch_up_queue(live.subject(), recorded->result);
    return recorded->result;
  }
  if (!tells_the_time(*recorded)) return result;
  write_output(*recorded, args, info.param_count - 1, room_for_time(*recorded));
  return recorded->result;
}

// The live wait is for the tools to see. It gets no time, unless it is sure to end at once.
Word ExactResults::run_wait(const Step& recorded, Word* args, Inner inner) {
  const Function function = recorded->entry->function;
  const api::FunctionInfo& info = api::info(function);
  if (info.result == Type::status) return run_group_wait(recorded, args, inner);
  const api::Args live(info, args);
  Word& timeout = args[api::position_of(info, "timeout_hint")];
  if (info.result == Type::i64) {
    const Word signal = live["signal"];
    catch_up(signal, recorded->result, recorded->number);
    const bool stays_true = live["condition"] == HSA_SIGNAL_CONDITION_LT || recorded->result == 0;
    if (!stays_true || !signals_.contains(signal) ||
        !holds(live["condition"], value_of(signal), live.get<int64_t>("compare_value"))) {
      timeout = 0;
    }
    inner(function, args);
    return recorded->result;
  }
  const size_t output = info.param_count - 1;
  const std::span signals(live.get<const Word*>("signals"), live["signal_count"]);
  const auto* conditions = live.get<const hsa_signal_condition_t*>("conds");
  const auto* compared = live.get<const int64_t*>("values");
  const bool wants_all = function == Function::hsa_amd_signal_wait_all;
  for (size_t i = 0; i < signals.size(); ++i) {
    if (wants_all ? recorded->result != 0 : recorded->result != i) continue;
    // Without the value, the condition still says how far the signal had got.
    const std::string_view values = recorded->bytes(log::output_of(output));
    if (const size_t at = wants_all ? i * sizeof(Word) : 0; at < values.size()) {
      catch_up(signals[i], api::load<Word>(values.substr(at)), recorded->number);
    } else if (conditions[i] == HSA_SIGNAL_CONDITION_EQ ||
               conditions[i] == HSA_SIGNAL_CONDITION_LT) {
      catch_up(signals[i], compared[i] - (conditions[i] == HSA_SIGNAL_CONDITION_LT ? 1 : 0),
               recorded->number);
    }
  }
  timeout = 0;
  inner(function, args);
  write_output(*recorded, args, output, sizeof(Word) * (wants_all ? signals.size() : 1));
  return recorded->result;
}

// It has no timeout, so it runs only if the signal has the very value that ended it.
Word ExactResults::run_group_wait(const Step& recorded, Word* args, Inner inner) {
  if (!recorded->succeeded()) return recorded->result;
  const Word signal = live_signals_[api::load<Word>(recorded->output("signal"))];
  const auto value = api::load<int64_t>(recorded->output("value"));
  catch_up(signal, value, recorded->number);
  if (signals_.contains(signal) && value_of(signal) == value)
    inner(recorded->entry->function, args);
  if (auto* out = api::Args(recorded->info(), args).get<Word*>("signal")) *out = signal;
  write_output(*recorded, args, api::position_of(recorded->info(), "value"), sizeof value);
  return recorded->result;
}

void ExactResults::note(const Step& recorded, const Word* args, Word result) {
  const Function function = recorded->entry->function;
  const api::FunctionInfo& info = api::info(function);
  if (!info.succeeded(result)) return;
  const api::Args live(info, args);
  const std::optional<size_t> created = info.find_param(api::Role::creates);
  if (created && info.params()[*created].type == Type::signal) {
    const Word signal = live.created();
    signals_[signal] = {};
    live_signals_[api::load<Word>(recorded->bytes(log::output_of(*created)))] = signal;
  } else if (function == Function::hsa_signal_destroy) {
    signals_.erase(live.subject());
    live_signals_.erase(recorded->subject());
  } else if (function == Function::hsa_amd_signal_async_handler) {
    handlers_[recorded->arg("arg")] = {live["handler"], live["arg"], live["signal"],
                                       recorded->number};
  } else if (function == Function::hsa_amd_async_function) {
    handlers_[recorded->arg("arg")] = {live["callback"], live["arg"]};
  } else if (info.does(api::Effect::changes_signal) && signals_.contains(live.subject())) {
    signals_[live.subject()].written = recorded->number;
  }
}

std::optional<ExactResults::Handler> ExactResults::handler_for(const log::Record& callback) {
  const auto found = handlers_.find(callback.arg("arg"));
  if (found == handlers_.end()) return std::nullopt;
  const Handler handler = found->second;
  if (handler.signal != 0) catch_up(handler.signal, callback.arg("value"), handler.registered);
  if (handler.signal == 0 || (callback.returned() && callback.result == 0)) handlers_.erase(found);
  return handler;
}

}  // namespace hsarr::replayer
