#include "replayer/session.h"

#include <fmt/core.h>
#include <hsarr/api/process.h>
#include <hsarr/api/thunks.h>
#include <hsarr/api/value.h>
#include <hsarr/mock/control.h>

#include "core/base/messages.h"
#include "mock_hsa/setup.h"
#include "replayer/exact/exact.h"

namespace hsarr::replayer {
namespace {

using api::Kind;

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

Session::Session(const std::string& log_path, OnDivergence policy)
    : indexed_(log_path), verdicts_(policy) {
  mock::use_machine(indexed_.header.machine);
  for (const std::string& problem : indexed_.problems) verdicts_.warn(problem, problem);
  for (const std::string& gap : indexed_.gaps) {
    verdicts_.warn(gap, fmt::format("the log has a gap, so results may be wrong: {}.", gap));
  }
  for (const Function function : api::served_functions()) {
    device_functions_[api::index_of(function)] = DeviceReplay::concerns(function);
  }
  active = this;
}

Session::~Session() {
  active = nullptr;
  mock::use_machine(nullptr);
}

void Session::opened() {
  facts_.open(interpose::FunctionTable(mock::simulator_table()));
  devices_.open(facts_);
  for (const interpose::MachineObject& object : facts_.objects())
    keys_.name(object.handle, object.name);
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
  if (exact) exact->runtime_opened(facts_, call_back);
  interpose::install_layer(table, {api::thunk_for<enter>, [](const interpose::Callback& callback) {
                                     return exact ? exact->around_callback(callback)
                                                  : call_back(callback);
                                   }});
}

Word Session::call_back(const interpose::Callback& callback) {
  if (active && callback.function == Function::signal_handler) active->devices_.before_handler();
  return callback.run();
}

Word Session::enter(Function function, Word* args) {
  if (exact) return exact->around_call(function, args, match);
  // With no tool and no other plug-in to see a query on its way down, it takes a short cut.
  if (active && interpose::this_thread.owner == interpose::Owner::program &&
      mock::is_only_plugin(mock::Stage::log)) {
    if (active->steady_answers_.answer(function, args)) return HSA_STATUS_SUCCESS;
    if (void* simulators = active->live_queries_[function])
      return api::invoke(function, simulators, args);
  }
  return match(function, args);
}

[[gnu::noinline]] Word Session::match(Function function, Word* args) {
  ProgramCall call(function, args);
  if (active && program_call && active->indexed_.failures.ever_failed(function)) {
    call.recorded_failure =
        active->indexed_.failures.take(active->keys_.of(function, args, active->facts_));
  }
  if (active && active->device_functions_[api::index_of(function)])
    return active->devices_.forward(function, args);
  return interpose::forward(function, args);
}

Word Session::intercept(Function function, Word* args) {
  const api::FunctionInfo& info = api::info(function);
  if (info.kind == Kind::live) return simulate(function, args);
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

Word Session::carry_out(Function function, Word* args, const ProgramCall& call) {
  if (call.recorded_failure) return *call.recorded_failure;
  const bool allocates = function == Function::hsa_memory_allocate ||
                         function == Function::hsa_amd_memory_pool_allocate;
  if (allocates) mock::place_next_allocation(devices_.recorded_address(function, args));
  const Word result = simulate(function, args);
  if (allocates) mock::place_next_allocation(0);
  if (api::info(function).succeeded(result) ||
      !indexed_.failures.always_succeeded(keys_.of(function, args, facts_))) {
    return result;
  }
  return diverge(function, args,
                 fmt::format("It succeeded in the recording, and here gives {}. Either the program "
                             "has changed, or the simulator does not model this.",
                             api::enum_name(api::Type::status, result)));
}

Word Session::diverge(Function function, const Word* args, std::string_view reason) {
  verdicts_.diverge(
      fmt::format("on thread {}, in the {}'s call\n  {}\n{}{}", interpose::lineage_of_this_thread(),
                  program_call && program_call->function == function ? "program" : "tool",
                  describe_request(function, args), reason, indexed_.note_on_early_end()));
  return HSA_STATUS_ERROR;
}

std::string Session::early_end() const {
  return fmt::format(
      "the log ended early, after call {}: the recorded process died, or its log was cut. From "
      "there on, the simulator alone has answered.",
      indexed_.calls);
}

void Session::tell_launcher_of_early_end() {
  launcher_tells_early_end_ = indexed_.ends_early && report_at_end(early_end());
}

void Session::expect_end() {
  devices_.expect_end();
  if (indexed_.ends_early && !launcher_tells_early_end_) report(early_end());
}

}  // namespace hsarr::replayer
