#include "mock_hsa/runtime/table.h"

#include <hsarr/api/process.h>

#include <atomic>

#include "mock_hsa/runtime/simulated.h"
#include "mock_hsa/setup.h"

namespace hsarr::mock {
namespace {

using api::Function;
using api::Word;

constinit std::array<std::atomic<Plugin*>, 3> plugins{};
constinit std::atomic<unsigned> attached_stages{0};  // a bit for each

[[noreturn]] void fail_unimplemented(Function function) {
  report_and_exit(kExitTrouble, "the program called " + std::string(api::info(function).name) +
                                    ", which the simulator does not implement");
}

// Shared by all the functions of one C type, which keeps the 250 of them quick to compile.
template <class Result, class... Args>
[[gnu::noinline]] Result guard(Args... args, Function function, Result (*target)(Args...)) {
  if (!target) fail_unimplemented(function);
  return as_call(function, [&] { return target(args...); });
}

// These cost a few nanoseconds, and use as_call themselves when they leave their fast path.
constexpr bool guards_itself(Function function) {
  return function == Function::hsa_signal_load_relaxed ||
         function == Function::hsa_signal_load_scacquire ||
         function == Function::hsa_signal_store_relaxed ||
         function == Function::hsa_signal_store_screlease;
}

Word enter_stage(size_t stage, Function function, Word* args);

template <class Result, class... Args>
[[gnu::noinline]] Result through_plugins(Args... args, Function function) {
  std::array<Word, sizeof...(Args) + 1> words{api::to_word(args)...};
  return api::from_word<Result>(enter_stage(0, function, words.data()));
}

template <Function F, auto* Target, class = api::Signature<F>>
struct Entry;

template <Function F, auto* Target, class Result, class... Args>
struct Entry<F, Target, Result(Args...)> {
  static Result guarded(Args... args) {
    if constexpr (guards_itself(F)) {
      return Target(args...);
    } else {
      return guard<Result, Args...>(args..., F, Target);
    }
  }
  static Result bottom(Args... args) {
    if (attached_stages.load(std::memory_order_relaxed) != 0) {
      return through_plugins<Result, Args...>(args..., F);
    }
    return guarded(args...);
  }
};

// `home` is where the result will be stored.
// NOLINTNEXTLINE(readability-function-size): slots.def adds a statement for every function.
constexpr Tables make_tables(const Tables* home, bool with_seam) {
  auto* self = const_cast<Tables*>(home);
  Tables tables{};
  tables.root.version = {HSA_API_TABLE_MAJOR_VERSION, offsetof(Tables, core),
                         HSA_API_TABLE_STEP_VERSION, 0};
  tables.root.core_ = &self->core;
  tables.root.amd_ext_ = &self->amd;
  tables.root.finalizer_ext_ = &self->finalizer;  // its version stays 0, as in ROCr
  tables.root.image_ext_ = &self->image;
  tables.core.version = {HSA_CORE_API_TABLE_MAJOR_VERSION, sizeof tables.core,
                         HSA_CORE_API_TABLE_STEP_VERSION, 0};
  tables.amd.version = {HSA_AMD_EXT_API_TABLE_MAJOR_VERSION, sizeof tables.amd,
                        HSA_AMD_EXT_API_TABLE_STEP_VERSION, 0};
  tables.image.version = {HSA_IMAGE_API_TABLE_MAJOR_VERSION, sizeof tables.image,
                          HSA_IMAGE_API_TABLE_STEP_VERSION, 0};
  tables.pc_sampling.version = {HSA_PC_SAMPLING_API_TABLE_MAJOR_VERSION, sizeof tables.pc_sampling,
                                HSA_PC_SAMPLING_API_TABLE_STEP_VERSION, 0};
#ifdef HSA_VEN_AMD_PC_SAMPLING_H
  tables.root.pc_sampling_ext_ = &self->pc_sampling;
#else
  tables.pc_sampling_pointer = &self->pc_sampling;
#endif

#define HSARR_SLOT(name, table, member, arity)                            \
  if (api::Table::table != api::Table::tools) {                           \
    using Layers = Entry<Function::name, &simulated::name>;               \
    tables.table.member = with_seam ? &Layers::bottom : &Layers::guarded; \
  }
#include <hsarr/api/slots.def>
#undef HSARR_SLOT

#ifdef HSA_TOOLS_API_TABLE_MAJOR_VERSION
  // Its slots are hooks for tools to fill.
  tables.root.tools_ = &self->tools;
  tables.tools.version = {HSA_TOOLS_API_TABLE_MAJOR_VERSION, sizeof tables.tools,
                          HSA_TOOLS_API_TABLE_STEP_VERSION, 0};
#endif
  return tables;
}

constinit const Tables kGuardedTables = make_tables(&kGuardedTables, false);

// Where each function stands within Tables, or 0.
constexpr auto kOffsets = [] {
  std::array<size_t, api::kFunctionCount> offsets{};
#define HSARR_SLOT(name, table, member, arity) \
  offsets[api::index_of(Function::name)] = offsetof(Tables, table.member);
#include <hsarr/api/slots.def>
#undef HSARR_SLOT
  return offsets;
}();

Word enter_stage(size_t stage, Function function, Word* args) {
  for (; stage < plugins.size(); ++stage) {
    if (Plugin* plugin = plugins[stage].load()) return plugin->intercept(function, args);
  }
  const size_t offset = kOffsets.at(api::index_of(function));
  void* target = offset ? api::load<void*>(api::bytes_of(kGuardedTables).substr(offset)) : nullptr;
  if (!target) fail_unimplemented(function);
  return api::invoke(function, target, args);
}

}  // namespace

constinit Tables live_tables = make_tables(&live_tables, true);
// Its root leads to the live tables, so that copying it over them resets them.
constinit const Tables kBottomTables = make_tables(&live_tables, true);
constinit r_debug* debugger_rendezvous = nullptr;

// Other threads may be calling through the slots, so tables that no tool patched are left alone.
void reset_live_tables() {
  if (api::bytes_of(live_tables) != api::bytes_of(kBottomTables)) live_tables = kBottomTables;
}

HsaApiTable& live_table() { return live_tables.root; }

const HsaApiTable& simulator_table() { return kGuardedTables.root; }

Word pass_on(Stage stage, Function function, Word* args) {
  return enter_stage(static_cast<size_t>(stage) + 1, function, args);
}

void attach(Stage stage, Plugin* plugin) {
  const auto index = static_cast<size_t>(stage);
  // The simulator's own threads tell plug-ins of work with the lock held.
  const Locked runtime(kOpenOrNot);
  plugins.at(index) = plugin;
  attached_stages = (attached_stages & ~(1U << index)) | (plugin ? 1U << index : 0);
}

bool is_wrapped(Function function) {
  const auto entry_in = [offset = kOffsets.at(api::index_of(function))](const Tables& tables) {
    return api::load<void*>(api::bytes_of(tables).substr(offset));
  };
  return entry_in(live_tables) != entry_in(kBottomTables);
}

bool is_only_plugin(Stage stage) {
  return attached_stages.load(std::memory_order_relaxed) == 1U << static_cast<size_t>(stage);
}

std::array<Plugin*, 3> attached_plugins() { return {plugins[0], plugins[1], plugins[2]}; }

}  // namespace hsarr::mock
