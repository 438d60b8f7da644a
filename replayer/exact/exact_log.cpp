#include "replayer/exact/exact_log.h"

#include <fmt/format.h>

#include "core/analysis/work/call_text.h"
#include "core/threads/turns.h"
#include "core/threads/turns_symbols.h"

namespace hsarr::replayer {
namespace {

using api::Category;
using api::Extent;
using api::Value;
using log::Event;

// Names takes times to order overlapping calls. These never overlap, and live ones have none.
void name_inputs(analysis::Names& names, log::Record record) {
  record.flags = record.start = record.end = 0;
  record.pieces = {};
  names.advance(record);
}

void name_outputs(analysis::Names& names, log::Record record) {
  record.start = record.end = 0;
  names.advance(record);
}

// Where ordinary host memory lies differs between runs, and so does its offset in a locked page.
bool is_anywhere(const Value& address) {
  return address.text.starts_with("0x") || address.text.starts_with("locked");
}

// Addresses of the program's own, IPC handles and the size of a lock differ from run to run.
bool is_compared(const api::FunctionInfo& function, const api::Param& param) {
  const bool is_locked_size = param.name == "size" && function.find_param("host_ptr");
  return param.is_input() && param.role != api::Role::callback &&
         param.role != api::Role::user_data && param.extent != Extent::code &&
         param.extent != Extent::code_file && api::info(param.type).category != Category::opaque &&
         param.type != api::Type::ipc_handle && !is_locked_size;
}

// `path` is that of the two values.
std::string first_difference(api::Type type, const Value& recorded, const Value& live,
                             const std::string& path) {
  if (recorded == live) return {};
  const api::TypeInfo& described = api::info(type);
  if (recorded.form == live.form && recorded.items.size() == live.items.size() &&
      !live.items.empty()) {
    const bool is_list = live.form == Value::Form::list;
    if (!is_list && described.fields.size() < live.items.size()) return {};
    for (size_t i = 0; i < live.items.size(); ++i) {
      std::string found = first_difference(
          is_list ? type : described.fields[i].type, recorded.items[i], live.items[i],
          is_list ? fmt::format("{}[{}]", path, i)
                  : fmt::format("{}.{}", path, live.items[i].name));
      if (!found.empty()) return found;
    }
    return {};
  }
  const bool is_object =
      described.category == Category::address || described.category == Category::handle;
  if (described.category == Category::opaque ||
      (is_object && is_anywhere(recorded) && is_anywhere(live))) {
    return {};
  }
  return fmt::format("{} is {}, and was {}", path, api::to_text(live), api::to_text(recorded));
}

}  // namespace

Step& Step::operator=(const log::Record& record) {
  args_.assign(record.args.begin(), record.args.end());
  pieces_.assign(record.pieces.begin(), record.pieces.end());
  record_ = record;
  record_.args = args_;
  record_.pieces = pieces_;
  record_.lineage = {};
  return *this;
}

void Step::add(log::Piece piece, std::string_view bytes) {
  const size_t at = pieces_.size();
  pieces_.resize(at + log::words_for_piece(bytes.size()));
  pieces_[at] = Word{bytes.size()} << 32 | static_cast<Word>(piece);
  bytes.copy(reinterpret_cast<char*>(pieces_.data() + at + 1), bytes.size());
  record_.pieces = pieces_;
}

void Step::finish(Word result) {
  record_.flags = log::RawRecord::kReturned;
  record_.result = result;
}

ExactLog::ExactLog(const std::string& path) : reader_(path) { read(); }

// A copy by the CPU is no step, and the program's own code runs between the latest step and it.
void ExactLog::note_time_of(const log::Record& record, bool is_step) {
  Outside& thread = outside_[record.thread];
  if (record.is_call()) thread.since = std::max(thread.since, record.end);
  if (is_step || record.start <= thread.since || record.is_call()) {
    thread.first_event = UINT64_MAX;
  } else {
    thread.first_event = std::min(thread.first_event, record.start);
  }
  if (record.entry->event == Event::cpu_copy) next_copy_ = std::min(next_copy_, thread.first_event);
}

uint64_t ExactLog::reached_time() const {
  return std::min(next_ ? next_->start : UINT64_MAX, next_copy_);
}

void ExactLog::read() {
  next_copy_ = UINT64_MAX;
  if (next_ && next_->repeat > 1) {
    poll_ = *next_;
    --poll_.repeat;
    calls_ = ++poll_.number;
    next_ = &poll_;
    return;
  }
  while ((next_ = reader_.next()) != nullptr) {
    calls_ = next_->number;
    const Event event = next_->entry->event;
    if (event == Event::runtime_opened) {
      name_outputs(recorded_names_, *next_);
    } else if (const auto object = next_->as<log::event::ObjectName>()) {
      name_outputs(recorded_names_, *next_);
      latest_object_ = object->name;
    } else if (const auto turn = next_->as<log::event::Turn>(); turn && !turn->name.empty()) {
      // Each run of a handler has a number of its own, so keeping those would grow with the log.
      const auto reason = static_cast<threads::SwitchReason>(turn->reason);
      if (reason != threads::SwitchReason::handler)
        thread_names_[turn->thread] = api::printable(turn->name);
    }
    const bool is_programs = next_->entry->kind != log::EntryKind::event && !next_->by_tool();
    const bool is_step =
        is_programs || event == Event::turn || event == Event::pause || event == Event::clock;
    note_time_of(*next_, is_step);
    if (is_step) break;
  }
}

void ExactLog::advance() {
  previous_start_ = next_->start;
  latest_[steps_++ % latest_.size()] = *next_;
  read();
}

// A folded record does not say when each of its polls began.
uint64_t ExactLog::gap() const {
  return next_ ? (next_ == &poll_ ? poll_.end : next_->start) - previous_start_ : 0;
}

uint64_t ExactLog::call_number() const { return next_ && next_->is_call() ? calls_ : calls_ + 1; }

void ExactLog::runtime_opened(interpose::RuntimeFacts& facts) {
  facts_ = &facts;
  name_outputs(live_names_, {.entry = &own_entries_[log::entry_of(Event::runtime_opened)]});
  for (const model::NamedObject& object : facts.objects()) {
    const std::array<Word, 2> args{object.handle};
    Step step({.entry = &own_entries_[log::entry_of(Event::machine_object)], .args = args});
    step.add(log::input_of(api::position_of(step->info(), "name")), object.name);
    name_outputs(live_names_, *step);
  }
}

Word ExactLog::recorded_symbol(Word executable, Word listed) const {
  const interpose::FunctionTable& unpatched = facts_->unpatched();
  const auto agent_of = [&](Word symbol) {
    Word agent = 0;
    unpatched(Function::hsa_executable_symbol_get_info, symbol, HSA_EXECUTABLE_SYMBOL_INFO_AGENT,
              &agent);
    return agent;
  };
  std::vector<Word> all;
  const auto collect = +[](hsa_executable_t, hsa_executable_symbol_t symbol, void* list) {
    static_cast<std::vector<Word>*>(list)->push_back(symbol.handle);
    return HSA_STATUS_SUCCESS;
  };
  unpatched(Function::hsa_executable_iterate_symbols, executable, collect, &all);
  Word found = 0;
  for (const Word symbol : all) {
    if (threads::name_of_symbol(unpatched, symbol) != latest_object_) continue;
    // Each agent has a symbol of that name.
    if (found == 0 || agent_of(symbol) == agent_of(listed)) found = symbol;
  }
  return found;
}

std::string ExactLog::difference(Function function, const Word* args) {
  if (next_ == &poll_ && live_->entry->function == function &&
      std::equal(live_->args.begin(), live_->args.end(), args)) {
    return {};  // as the poll before it
  }
  const api::FunctionInfo& info = api::info(function);
  live_ = {.entry = &own_entries_[log::entry_of(function)], .args = {args, info.param_count}};
  const interpose::Arguments arguments(function, args, *facts_);
  for (size_t i = 0; i < info.param_count; ++i) {
    if (const auto input = arguments.input(i)) live_.add(log::input_of(i), *input);
  }
  name_inputs(live_names_, *live_);
  if (!next_ || next_->entry->function != function || next_->args.size() != info.param_count) {
    return "the function";
  }
  name_inputs(recorded_names_, *next_);
  log::Record inputs = *next_;
  inputs.flags = 0;
  const Value recorded = analysis::describe_arguments(inputs, recorded_names_);
  const Value live = analysis::describe_arguments(*live_, live_names_);
  for (size_t i = 0; i < info.param_count; ++i) {
    const api::Param& param = info.params()[i];
    if (!is_compared(info, param)) continue;
    std::string found =
        first_difference(param.type, recorded.items[i], live.items[i], std::string(param.name));
    if (!found.empty()) return found;
  }
  return {};
}

void ExactLog::returned(const Step& recorded, const Word* args, Word result) {
  if ((recorded->flags & log::RawRecord::kFolded) != 0) return;
  const Function function = recorded->entry->function;
  const api::FunctionInfo& info = api::info(function);
  live_ = {.entry = &own_entries_[log::entry_of(function)], .args = {args, info.param_count}};
  live_.finish(result);
  for (size_t i = 0; i < info.param_count && info.succeeded(result); ++i) {
    const api::Param& param = info.params()[i];
    if (!param.is_output() || param.extent != Extent::one || args[i] == 0) continue;
    const std::string_view output(api::from_word<const char*>(args[i]), api::info(param.type).size);
    live_.add(log::output_of(i), output);
    if (param.role == api::Role::creates && param.type == api::Type::queue) {
      live_.add(log::Piece::doorbell,
                api::bytes_of(api::load<hsa_queue_t*>(output)->doorbell_signal));
    }
  }
  if (function == Function::hsa_signal_group_create && info.succeeded(result)) {
    const api::Args named(info, args);
    facts_->signal_group_sizes.set(named.created(), named["num_signals"]);
  }
  name_outputs(live_names_, *live_);
  name_outputs(recorded_names_, *recorded);
}

std::string ExactLog::describe_live() const {
  std::string text = api::to_text(analysis::describe_arguments(*live_, live_names_));
  return fmt::format("{}({})", live_->info().name, text.substr(1, text.size() - 2));
}

std::string ExactLog::describe(const log::Record& record) const {
  const auto state = [](uint8_t reason) {
    return threads::describe(static_cast<threads::SwitchReason>(reason));
  };
  if (const auto turn = record.as<log::event::Turn>()) {
    const auto name = thread_names_.find(turn->thread);
    return fmt::format(
        "the turn goes to {}, which is {}",
        name == thread_names_.end() ? "a handler's thread" : "thread " + name->second,
        state(turn->reason));
  }
  if (const auto pause = record.as<log::event::Pause>())
    return fmt::format("the thread is {}", state(pause->reason));
  if (record.entry->event == Event::clock) return "the thread reads a clock";
  return (record.is_call() ? "" : "the callback ") +
         analysis::describe_call(record, recorded_names_);
}

std::string ExactLog::describe_surroundings() {
  std::string text = "The log around there:\n";
  const auto add = [&](const log::Record& record, const char* mark) {
    text += fmt::format("{} {:>7}  {}\n", mark,
                        record.is_call() ? std::to_string(record.number) : "", describe(record));
  };
  for (size_t i = steps_ - std::min(steps_, latest_.size()); i < steps_; ++i) {
    add(*latest_[i % latest_.size()], "  ");
  }
  for (int i = 0; i < 4 && next_; ++i, read()) add(*next_, i == 0 ? "->" : "  ");
  if (!next_) text += "            (its end)\n";
  return text;
}

}  // namespace hsarr::replayer
