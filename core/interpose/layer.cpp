#include "core/interpose/layer.h"

#include <algorithm>
#include <atomic>

#include "core/api/args.h"
#include "core/interpose/callbacks.h"

namespace hsarr::interpose {
namespace {

struct Route {
  std::atomic<void*> below = nullptr;
  bool is_plain = false;  // neither takes a callback nor hands out functions
};

// Constant-initialised and never destroyed, so that calls from exit handlers still find them.
std::array<Route, api::kFunctionCount> routes;
LayerHooks layer_hooks;

void wrap(void** slot, Function function) {
  void* const thunk = layer_hooks.thunk_for(function);
  if (!slot || !*slot || *slot == thunk) return;
  routes[api::index_of(function)].below.store(*slot, std::memory_order_relaxed);
  std::atomic_ref(*slot).store(thunk, std::memory_order_release);
}

bool hands_out_functions(Function function) {
  return function == Function::hsa_system_get_extension_table ||
         function == Function::hsa_system_get_major_extension_table;
}

Word forward_special(Function function, const Word* args, void* below) {
  std::array<Word, api::kMaxParams> changed{};
  std::copy_n(args, api::info(function).param_count, changed.begin());
  WrappedCallback callback(function, changed.data(), layer_hooks.on_callback);
  const Nested nested(Owner::tool);
  const Word result = api::invoke(function, below, changed.data());
  if (result == HSA_STATUS_SUCCESS) callback.keep();
  for (const auto& [member, slot] : api::loader_slots(function, args, result)) wrap(slot, member);
  return result;
}

}  // namespace

void install_layer(HsaApiTable& table, LayerHooks hooks) {
  layer_hooks = hooks;
  for (const Function function : api::served_functions()) {
    routes[api::index_of(function)].is_plain =
        !api::info(function).find_param(api::Role::callback) && !hands_out_functions(function);
    wrap(api::find_slot(table, function), function);
  }
}

Word forward(Function function, const Word* args) {
  const Route& route = routes[api::index_of(function)];
  void* const below = route.below.load(std::memory_order_relaxed);
  if (!route.is_plain) return forward_special(function, args, below);
  const Nested nested(Owner::tool);
  return api::invoke(function, below, args);
}

}  // namespace hsarr::interpose
