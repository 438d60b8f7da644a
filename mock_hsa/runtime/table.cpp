#include "mock_hsa/runtime/table.h"

#include <fmt/format.h>
#include <hsarr/api/process.h>

#include <mutex>

#include "mock_hsa/runtime/simulated.h"
#include "mock_hsa/setup.h"

namespace hsarr::mock {
namespace {

using api::Function;
using api::Word;

constinit std::array<std::atomic<Plugin*>, 3> plugins{};
constinit std::atomic<unsigned> attached_stages{0};  // a bit for each, and this one
constexpr unsigned kHasSwitchPoints = 1U << 3;
constinit std::atomic<chooser::Chooser*> chooser_of_calls = nullptr;

[[noreturn]] void fail_unimplemented(Function function) {
  report_and_exit(kExitTrouble, "the program called " + std::string(api::info(function).name) +
                                    ", which the simulator does not implement");
}

// The drop-in exports the functions of every release.
void require_in_release(Function function) {
  const std::optional<api::Release> presented = releases.presented.load();
  if (!presented || api::has(*presented, function)) return;
  report_and_exit(
      kExitTrouble,
      fmt::format("the program called {}, which {} does not have. Pass --rocm with the release "
                  "that it was built for, {} or later, or set HSARR_ROCM to it.",
                  api::info(function).name, api::title_of(*presented),
                  api::info(api::first_release_with(function)).name));
}

[[noreturn]] void fail_past_the_end() {
  report_and_exit(kExitTrouble,
                  fmt::format("a tool called through a slot that lies past the end of a table of "
                              "{}. Pass --rocm with the release that the tool was built for.",
                              api::title_of(release())));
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

Word enter_bottom(Function function, Word* args) {
  chooser::Chooser* const chooser = chooser_of_calls.load(std::memory_order_relaxed);
  if (!chooser) return enter_stage(0, function, args);
  using enum api::Effect;
  const api::FunctionInfo& called = api::info(function);
  const bool polls = called.does(polls_signal) || called.does(polls_read_index);
  chooser->wait(
      {.what = called.name, .manner = polls ? chooser::Manner::poll : chooser::Manner::plain});
  const Word result = enter_stage(0, function, args);
  // What the caller does next may race with the work or the callback that such a call sets off.
  const bool leaves_a_callback = called.find_param(api::Role::callback) && !called.does(iterates);
  if (called.does(changes_signal) || called.does(copies) || leaves_a_callback)
    chooser->wait({.what = called.name, .side = "returning"});
  return result;
}

template <class Result, class... Args>
[[gnu::noinline]] Result through_plugins(Args... args, Function function) {
  std::array<Word, sizeof...(Args) + 1> words{api::to_word(args)...};
  return api::from_word<Result>(enter_bottom(function, words.data()));
}

template <Function F, auto* Target, class = OwnSignature<F>>
struct Entry;

template <Function F, auto* Target, class Result, class... Args>
struct Entry<F, Target, Result(Args...)> {
  static Result guarded(Args... args) {
    if constexpr (IsNewer<F>) require_in_release(F);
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

constexpr Entries kGuardedEntries = {
#define HSARR_FUNCTION(name, ...) &Entry<Function::name, &simulated::name>::guarded,
#include <hsarr/api/functions.def>
#undef HSARR_FUNCTION
};

// An HsaApiTable and the tables that it leads to.
struct Tables {
  struct Block {
    ApiTableVersion version;
    std::array<void*, 160> slots;  // more than any release has
  };

  // `home` is what the root leads to.
  void lay_out(api::Release release, const Entries& entries, Tables& home) {
    using api::Table;
    const api::ReleaseInfo& info = api::info(release);
    constexpr uint32_t kEmpty = sizeof(ApiTableVersion);
    for (Block& table : tables) table.slots.fill(reinterpret_cast<void*>(fail_past_the_end));
    block(Table::core).version = {info.table_major, kEmpty};
    block(Table::amd).version = {info.table_major, kEmpty, info.amd_step};
    block(Table::finalizer).version = {};  // as in ROCr, which has none
    block(Table::image).version = {info.table_major, kEmpty, info.image_step};
    block(Table::tools).version = block(Table::pc_sampling).version = {1, kEmpty};
    for (const Function function : api::served_functions()) {
      void** const found = slot(release, function);
      if (!found) continue;
      const Table table = api::info(function).table;
      // The tools table has hooks for tools to fill.
      *found = table == Table::tools ? nullptr : entries[function];
      if (table != Table::finalizer) block(table).version.minor_id += sizeof(void*);
    }
    root = {{info.root_major, kEmpty + sizeof(void*) * kCount, info.root_step}};
    for (size_t i = 0; i < kCount; ++i) {
      if (tables[i].version.minor_id != kEmpty) root.slots[i] = &home.tables[i];
    }
  }

  // PC sampling is offered in every release, so that flush tests run everywhere.
  void** slot(api::Release release, Function function) {
    const api::Table table = api::info(function).table;
    if (table == api::Table::loader) return nullptr;
    const auto index =
        api::slot_of(table == api::Table::pc_sampling ? api::Release::next : release, function);
    return index ? &block(table).slots.at(*index) : nullptr;
  }

  Block& block(api::Table table) { return tables.at(static_cast<size_t>(table)); }
  HsaApiTable& api_table() { return *api::from_word<HsaApiTable*>(api::to_word(&root)); }

  static constexpr size_t kCount = static_cast<size_t>(api::Table::loader);
  Block root;
  std::array<Block, kCount> tables;  // by api::Table
};

constinit Tables live{};
constinit Tables bottom{};  // its root leads to the live tables, so that a copy resets them
constinit Tables guarded{};
constinit std::mutex layout_mutex;

// A test may ask for a table before the first hsa_init.
void present_unless_done() {
  if (releases.presented.load()) return;
  present(releases.of_callers_headers.load().value_or(api::kReleaseOfHeaders));
}

Word enter_stage(size_t stage, Function function, Word* args) {
  for (; stage < plugins.size(); ++stage) {
    if (Plugin* plugin = plugins[stage].load()) return plugin->intercept(function, args);
  }
  void* const target = kGuardedEntries[function];
  if (!target) fail_unimplemented(function);
  return api::invoke(function, target, args);
}

}  // namespace

constinit const Entries kBottomEntries = {
#define HSARR_FUNCTION(name, ...) &Entry<Function::name, &simulated::name>::bottom,
#include <hsarr/api/functions.def>
#undef HSARR_FUNCTION
};
constinit std::array<std::atomic<void**>, api::kFunctionCount> exported_slots{};
constinit r_debug* debugger_rendezvous = nullptr;

void present(api::Release release) {
  if (releases.presented.load() == release) return;
  const std::lock_guard lock(layout_mutex);
  if (releases.presented.load() == release) return;
  for (auto& slot : exported_slots) slot = nullptr;
  guarded.lay_out(release, kGuardedEntries, guarded);
  bottom.lay_out(release, kBottomEntries, live);
  live = bottom;
  for (const Function function : api::served_functions()) {
    // ROCr gives tools a copy of that table, so its exports pass them by.
    if (api::info(function).table == api::Table::pc_sampling) continue;
    exported_slots[api::index_of(function)] = live.slot(release, function);
  }
  if (debugger_rendezvous) debugger_rendezvous->r_version = api::info(release).debugger_version;
  releases.presented.store(release);
}

std::vector<void*> live_amd_slots() {
  const auto& slots = live.block(api::Table::amd).slots;
  return {slots.begin(), slots.end()};
}

// Other threads may be calling through the slots, so tables that no tool patched are left alone.
void reset_live_tables() {
  if (api::bytes_of(live) != api::bytes_of(bottom)) live = bottom;
}

HsaApiTable& live_table() {
  present_unless_done();
  return live.api_table();
}

const HsaApiTable& simulator_table() {
  present_unless_done();
  return guarded.api_table();
}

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

constinit std::atomic<bool> has_switch_points_above = false;

void use_switch_points(chooser::Chooser* chooser) {
  chooser_of_calls = chooser;
  has_switch_points_above = false;
  attached_stages = (attached_stages & ~kHasSwitchPoints) | (chooser ? kHasSwitchPoints : 0);
}

void pass_above_tools(Function function) {
  chooser::Chooser* const chooser = chooser_of_calls.load(std::memory_order_relaxed);
  if (chooser && is_wrapped(function))
    chooser->wait({.what = api::info(function).name, .side = "above the tools"});
}

bool is_wrapped(Function function) {
  void** const slot = live.slot(release(), function);
  return slot && *slot != *bottom.slot(release(), function);
}

bool is_only_plugin(Stage stage) {
  return attached_stages.load(std::memory_order_relaxed) == 1U << static_cast<size_t>(stage);
}

std::array<Plugin*, 3> attached_plugins() { return {plugins[0], plugins[1], plugins[2]}; }

}  // namespace hsarr::mock
