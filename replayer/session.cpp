#include "replayer/session.h"

#include <fmt/format.h>
#include <hsarr/api/process.h>
#include <hsarr/api/thunks.h>
#include <hsarr/api/value.h>
#include <hsarr/mock/control.h>

#include "core/interpose/cpu_copies.h"
#include "core/interpose/signal_handlers.h"
#include "mock_hsa/ipc/blank.h"
#include "mock_hsa/setup.h"
#include "replayer/exact/exact.h"
#include "replayer/process.h"

namespace hsarr::replayer {
namespace {

using api::Kind;

constinit thread_local const Session* recognised_by = nullptr;

Word simulate(Function function, Word* args) {
  return mock::pass_on(mock::Stage::log, function, args);
}

bool asks_the_same(const api::FunctionInfo& function, const Word* first, const Word* second) {
  for (size_t i = 0; i < function.param_count; ++i) {
    if (function.params()[i].is_input() && first[i] != second[i]) return false;
  }
  return true;
}

std::string describe_request(Function function, const Word* args) {
  const api::FunctionInfo& info = api::info(function);
  std::string text;
  for (size_t i = 0; i < info.param_count; ++i) {
    const api::Param& param = info.params()[i];
    if (param.role != api::Role::in || param.extent != api::Extent::value) continue;
    text += fmt::format("{}{}={}", text.empty() ? "" : ", ", param.name,
                        param.type == api::Type::attribute
                            ? api::attribute_name(info.domain, args[i])
                            : api::to_text(api::decode_word(param.type, args[i], mock::name_of)));
  }
  return fmt::format("{}({})", info.name, text);
}

}  // namespace

// The call that this thread is making, from the top of the table until it returns.
struct Session::ProgramCall {
  ProgramCall(Function called, const Word* arguments)
      : function(called), args(arguments), outer(program_call) {
    program_call = interpose::this_thread.owner == interpose::Owner::program ? this : nullptr;
  }
  ~ProgramCall() { program_call = outer; }
  ProgramCall(const ProgramCall&) = delete;
  ProgramCall& operator=(const ProgramCall&) = delete;

  Function function;
  const Word* args;
  ProgramCall* outer;
  std::optional<Word> recorded_failure;
  bool has_arrived = false;
};

Session::Session(const std::string& log_path, VerdictRules rules)
    : indexed_(log_path), verdicts_(std::move(rules), indexed_.header.environment) {
  mock::use_machine(indexed_.header.machine);
  mock::use_release_of_log(indexed_.header.release);

  for (const std::string& problem : indexed_.problems) verdicts_.doubt(problem);
  for (const std::string& gap : indexed_.gaps) {
    if (verdicts_.suppressions().covers_gap(gap)) continue;
    verdicts_.doubt(fmt::format("the log has a gap, so results may be wrong: {}.", gap));
  }
  for (const Function function : api::served_functions()) {
    device_functions_[api::index_of(function)] = DeviceReplay::concerns(api::info(function));
  }
  [[maybe_unused]] static const int kOnce = pthread_atfork(nullptr, nullptr, become_inherited);
  process.session = this;
}

Session::~Session() {
  process.session = nullptr;
  mock::use_machine(nullptr);
  mock::use_release_of_log(std::nullopt);
}

void Session::become_inherited() {
  if (!process.session) return;
  process.session->is_inherited_ = true;
  process.session->verdicts_.forget_all();
}

// A thread that starts where a recorded one did is that one, whatever other threads came between.
void Session::recognise_this_thread() const {
  const uint64_t origin = interpose::this_thread.origin;
  if (origin == 0 || process.exact || std::exchange(recognised_by, this) == this) return;
  const auto found = indexed_.device.origins().find(origin);
  if (found != indexed_.device.origins().end())
    interpose::set_lineage_of_this_thread(found->second);
}

void Session::opened() {
  is_inherited_ = false;
  facts_.open(interpose::FunctionTable(mock::simulator_table()));
  devices_.open(facts_, process.exact != nullptr);
  for (const model::NamedObject& object : facts_.objects()) keys_.name(object.handle, object.name);
}

void Session::closing() {
  if (!is_inherited_) devices_.close();
}

void Session::expect_play() {
  verdicts_.ignore_doubts();
  // Such a log may have a ring without its work, or the reverse.
  if (indexed_.ends_early) verdicts_.ignore_divergences();
  devices_.expect_play();
}

bool Session::copy_by_cpu(void* to, const void* from, size_t size) {
  return process.session && !process.session->is_inherited_ &&
         process.session->devices_.copy_by_cpu(to, from, size);
}

void Session::tools_loaded(HsaApiTable& table) {
  steady_answers_.reset();
  for (const Function function : api::served_functions()) {
    const api::FunctionInfo& info = api::info(function);
    const bool is_live_query = info.kind == Kind::live && info.domain != api::Domain::none &&
                               !device_functions_[api::index_of(function)];
    live_queries_[function] =
        is_live_query && !mock::is_wrapped(function) ? facts_.unpatched()[function] : nullptr;
  }
  if (process.exact) process.exact->runtime_opened(facts_, call_back);
  interpose::install_layer(table, {api::thunk_for<enter>, [](const interpose::Callback& callback) {
                                     return process.exact ? process.exact->around_callback(callback)
                                                          : call_back(callback);
                                   }});
}

Word Session::call_back(const interpose::Callback& callback) {
  if (process.session && !process.session->is_inherited_ &&
      callback.function == Function::signal_handler)
    process.session->devices_.before_handler();
  return callback.run();
}

Word Session::enter(Function function, Word* args) {
  if (process.exact) {
    // The log has no signals, and none of the calls that their handlers made.
    if (interpose::may_pass_unseen(api::info(function)) && interpose::is_in_signal_handler())
      return interpose::forward(function, args);
    return process.exact->around_call(function, args, match);
  }
  // With no tool and no other plug-in to see a query on its way down, it takes a short cut.
  if (process.session && interpose::this_thread.owner == interpose::Owner::program &&
      mock::is_only_plugin(mock::Stage::log)) {
    if (process.session->steady_answers_.answer(function, args)) return HSA_STATUS_SUCCESS;
    if (void* simulators = process.session->live_queries_[function])
      return api::invoke(function, simulators, args);
  }
  return match(function, args);
}

[[gnu::noinline]] Word Session::match(Function function, Word* args) {
  ProgramCall call(function, args);
  Session* const session = process.session;
  if (!session) return interpose::forward(function, args);
  session->recognise_this_thread();
  if (program_call && session->indexed_.failures.ever_failed(function)) {
    call.recorded_failure =
        session->indexed_.failures.take(session->keys_.of(function, args, session->facts_));
  }
  if (api::info(function).does(api::Effect::makes_queue)) interpose::catch_cpu_copies(copy_by_cpu);
  const bool is_for_devices =
      session->device_functions_[api::index_of(function)] && !session->is_inherited_;
  return is_for_devices ? session->devices_.forward(function, args)
                        : interpose::forward(function, args);
}

Word Session::intercept(Function function, Word* args) {
  const api::FunctionInfo& info = api::info(function);
  const bool asks_the_time =
      function == Function::hsa_system_get_info && *args == HSA_SYSTEM_INFO_TIMESTAMP;
  if (info.kind == Kind::live || asks_the_time) return simulate(function, args);
  ProgramCall* call = program_call;
  // A tool may ask questions of its own with the very function that it is wrapping.
  const bool is_programs = call && call->function == function && !call->has_arrived &&
                           (info.kind == Kind::action || asks_the_same(info, call->args, args));
  if (is_programs) call->has_arrived = true;
  if (info.kind != Kind::action) return answer_query(function, args, is_programs);
  return is_programs ? carry_out(function, args, *call) : simulate(function, args);
}

Word Session::answer_query(Function function, Word* args, bool is_programs) {
  const api::FunctionInfo& info = api::info(function);
  const CallKey key = keys_.of(function, args, facts_);
  const Reply* reply = is_programs ? indexed_.answers.only(key) : nullptr;
  if (reply) steady_answers_.remember(function, args, *reply);
  if (!reply && is_programs) reply = indexed_.answers.take(key);
  if (!reply) {
    const bool is_described =
        info.domain == api::Domain::none
            ? info.kind == Kind::query || !is_programs
            : indexed_.describes(info.domain, args[info.params().back().related]);
    if (is_described) return simulate(function, args);
    reply = indexed_.answers.first(key);
  }
  if (!reply) {
    return diverge(function, args,
                   "Neither the log nor its machine has the answer. Record the program again, on "
                   "the real runtime, so that it asks there.");
  }
  reply->write(function, args, facts_);
  return reply->result;
}

// What the call allocates or loads goes to its recorded address, if that is free.
Word Session::simulate_in_place(Function function, Word* args) {
  const api::FunctionInfo& info = api::info(function);
  if (is_inherited_ || info.does(api::Effect::claims_memory) ||
      !info.does(api::Effect::allocates, api::Effect::loads_code)) {
    return simulate(function, args);
  }
  const mock::CodePlacer placer = [&](const auto&... code) {
    return devices_.recorded_address(code...);
  };
  info.does(api::Effect::loads_code)
      ? mock::place_code_by(&placer)
      : mock::place_next_allocation(devices_.recorded_address(function, args));
  const Word result = simulate(function, args);
  mock::place_code_by(nullptr);
  mock::place_next_allocation(0);
  return result;
}

Word Session::carry_out(Function function, Word* args, const ProgramCall& call) {
  if (call.recorded_failure) return *call.recorded_failure;
  const Word result = simulate_in_place(function, args);
  if (api::info(function).succeeded(result) ||
      !indexed_.failures.always_succeeded(keys_.of(function, args, facts_))) {
    return result;
  }
  if (function == Function::hsa_amd_ipc_memory_attach ||
      function == Function::hsa_amd_ipc_signal_attach) {
    return attach_without_exporter(function, {function, args});
  }
  return diverge(function, args,
                 fmt::format("It succeeded in the recording, and here gives {}. Either the program "
                             "has changed, or the simulator does not model this.",
                             api::enum_name(api::Type::status, result)));
}

Word Session::attach_without_exporter(Function function, const api::Args& args) {
  const bool is_memory = function == Function::hsa_amd_ipc_memory_attach;
  verdicts_.doubt(
      is_memory ? "ipc memory" : "ipc signal",
      fmt::format("results may be wrong: the process that exported {}. Replay the command "
                  "that starts both processes.",
                  is_memory ? "some memory is absent, so its pages are blank"
                            : "a signal is absent, so nothing else changes that signal"));
  if (!is_memory) {
    return facts_.unpatched()(Function::hsa_amd_signal_create, 0, 0, 0, HSA_AMD_SIGNAL_IPC,
                              args["signal"]);
  }
  return mock::attach_blank_memory(args["len"], args["num_agents"],
                                   args.get<const hsa_agent_t*>("mapping_agents"),
                                   args.get<void**>("mapped_ptr"));
}

Word Session::diverge(Function function, const Word* args, std::string_view reason) {
  verdicts_.diverge(
      fmt::format("on thread {}, in the {}'s call\n  {}\n{}{}", interpose::lineage_of_this_thread(),
                  program_call && program_call->function == function ? "program" : "tool",
                  describe_request(function, args), reason, indexed_.note_on_early_end()));
  return HSA_STATUS_ERROR;
}

void Session::report_progress_to(log::ReplayProgress& progress, bool is_borrowed) {
  progress.last_call = early_end();
  devices_.report_progress_to(progress, is_borrowed);
}

void Session::note_early_end() {
  if (indexed_.ends_early) verdicts_.doubt("early end", log::early_end_text(indexed_.calls));
}

void Session::expect_end() {
  devices_.expect_end();
  note_early_end();
}

}  // namespace hsarr::replayer
