#include "recorder/calls/late_calls.h"

#include <hsarr/api/thunks.h>
#include <unistd.h>

#include "recorder/recording.h"

namespace hsarr::recorder {
namespace {

struct LateRoute {
  std::atomic<void*> runtimes_own = nullptr;
  std::atomic<bool> is_noted = false;
};

// Constant-initialised and never destroyed, since exit handlers make most of these calls.
std::array<LateRoute, api::kFunctionCount> late_routes;
std::atomic<HsaApiTable*> watched_table;
std::atomic<hsa_status_t (*)()> recorded_shut_down;
std::atomic<pid_t> closed_in;  // 0 while it is open. A forked child has closed nothing.

Word late_call(Function function, Word* args);

// Another thread may be opening the runtime, so a slot that holds anything else is left alone.
void swap_late_layer(bool is_going_in) {
  for (const Function function : api::served_functions()) {
    void** slot = api::find_slot(*watched_table, function);
    void* own = late_routes[api::index_of(function)].runtimes_own;
    void* thunk = api::thunk_for<late_call>(function);
    if (!slot || !own) continue;
    std::atomic_ref(*slot).compare_exchange_strong(is_going_in ? own : thunk,
                                                   is_going_in ? thunk : own);
  }
}

Word late_call(Function function, Word* args) {
  LateRoute& route = late_routes[api::index_of(function)];
  if (function == Function::hsa_init) {
    closed_in = 0;
    swap_late_layer(false);
  } else if (!route.is_noted && closed_in == getpid() && !route.is_noted.exchange(true)) {
    if (ThreadRecording* thread = this_thread_recording()) {
      thread->writer.add_event(log::event::LateCall{api::info(function).name});
    }
  }
  return api::invoke(function, route.runtimes_own, args);
}

hsa_status_t shut_down_and_watch() {
  const hsa_status_t status = recorded_shut_down.load()();
  if (closed_in != 0) swap_late_layer(true);
  return status;
}

}  // namespace

void watch_for_late_calls(HsaApiTable& table) {
  closed_in = 0;
  watched_table = &table;
  for (const Function function : api::served_functions()) {
    // The other tables' functions are in libraries that the runtime unloads.
    const api::Table home = api::info(function).table;
    void* own = process().facts.unpatched()[function];
    if ((home == api::Table::core || home == api::Table::amd) &&
        own != api::thunk_for<late_call>(function)) {
      late_routes[api::index_of(function)].runtimes_own = own;
    }
  }
  recorded_shut_down = std::exchange(table.core_->hsa_shut_down_fn, shut_down_and_watch);
}

void expect_late_calls() { closed_in = getpid(); }

}  // namespace hsarr::recorder
