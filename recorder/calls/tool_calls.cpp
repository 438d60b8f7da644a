#include "recorder/calls/tool_calls.h"

#include <hsarr/api/slots.h>
#include <hsarr/api/thunks.h>

#include "recorder/calls/call_record.h"

namespace hsarr::recorder {
namespace {

struct ToolsRoute {
  std::atomic<void*> below = nullptr;
  std::atomic<void**> unwrapped_slot = nullptr;  // in the live table, if no tool has wrapped it
};

// Constant-initialised and never destroyed, since tools call from exit handlers.
std::array<ToolsRoute, api::kFunctionCount> tools_routes;
std::atomic<bool> has_open_runtime = false;

Word enter_tools_call(Function function, Word* args);

void wrap(void** slot, Function function) {
  void* const thunk = api::thunk_for<enter_tools_call>(function);
  if (!slot || !*slot || *slot == thunk) return;
  tools_routes[api::index_of(function)].unwrapped_slot = nullptr;
  tools_routes[api::index_of(function)].below = std::exchange(*slot, thunk);
}

Word enter_tools_call(Function function, Word* args) {
  const Plan& plan = plans[api::index_of(function)];
  void* const below = tools_routes[api::index_of(function)].below.load(std::memory_order_relaxed);
  const auto pass_on = [&] {
    const interpose::Busy beneath(false);
    const Word result = api::invoke(function, below, args);
    for (const auto& [member, slot] : api::loader_slots(function, args, result)) wrap(slot, member);
    return result;
  };
  // A poll that is only passed on would keep the program's polls from being folded.
  const bool is_left_out = interpose::this_thread.is_busy ||
                           (plan.is_poll && current_thread && current_thread->is_polling) ||
                           (plan.may_pass_unseen && interpose::is_in_signal_handler());
  if (is_left_out) return api::invoke(function, below, args);
  const interpose::Busy busy;
  ThreadRecording* const thread = this_thread_recording();
  return thread ? record(*thread, function, args, log::RawRecord::kThroughSavedPointer, pass_on)
                : pass_on();
}

}  // namespace

void record_calls_beneath_tools(HsaApiTable& table) {
  for (const Function function : api::served_functions())
    wrap(api::find_slot(table, function), function);
  has_open_runtime = true;
}

void bypass_layer_beneath_tools(HsaApiTable& table) {
  for (const Function function : api::served_functions()) {
    void** const slot = api::find_slot(table, function);
    if (!slot || *slot != api::thunk_for<enter_tools_call>(function)) continue;
    ToolsRoute& route = tools_routes[api::index_of(function)];
    std::atomic_ref(*slot).store(route.below);
    route.unwrapped_slot = slot;
  }
}

std::optional<Word> record_exported_call(Function function, Word* args) {
  const ToolsRoute& route = tools_routes[api::index_of(function)];
  if (!has_open_runtime || !route.below) return std::nullopt;
  // An exact replay would wait for the call, which passes its layer by too.
  void** const slot = process().exact ? nullptr : route.unwrapped_slot.load();
  return slot ? api::invoke(function, *slot, args) : enter_tools_call(function, args);
}

void forget_layer_beneath_tools() { has_open_runtime = false; }

}  // namespace hsarr::recorder
