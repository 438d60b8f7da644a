// Counted initialisation: the first hsa_init opens the runtime, and the last hsa_shut_down closes
// it.
#include <hsarr/api/process.h>
#include <pthread.h>

#include <utility>

#include "core/base/messages.h"
#include "mock_hsa/code/loader.h"
#include "mock_hsa/device/scheduler.h"
#include "mock_hsa/lifecycle/tools.h"
#include "mock_hsa/queries/clock.h"
#include "mock_hsa/queries/topology.h"
#include "mock_hsa/runtime/simulated.h"
#include "mock_hsa/runtime/table.h"
#include "mock_hsa/setup.h"

namespace hsarr::mock {
namespace {

constinit thread_local bool opening_or_closing = false;

// Its lock is held while tools load and unload, and is taken before the runtime's.
struct Lifecycle {
  Lifecycle() {
    // The thread that held it may not exist in the child.
    pthread_atfork(nullptr, nullptr, [] {
      if (!opening_or_closing) std::construct_at(&immortal<Lifecycle>().mutex);
    });
  }

  std::mutex mutex;
  int32_t references = 0;
  Tools tools;
};

class Transition {
 public:
  Transition() {
    if (opening_or_closing) {
      throw Refusal{HSA_STATUS_ERROR,
                    "called while the runtime loads or unloads its tools, where ROCr deadlocks",
                    Misuse::Kind::fatal, false};
    }
    state.mutex.lock();
    opening_or_closing = true;
  }
  ~Transition() {
    opening_or_closing = false;
    state.mutex.unlock();
  }

  Lifecycle& state = immortal<Lifecycle>();
};

template <class... Args>
void tell_plugins(void (Plugin::*event)(Args&...), Args&... args) {
  for (Plugin* plugin : attached_plugins()) {
    if (plugin) (plugin->*event)(args...);
  }
}

void open_runtime(Tools& tools) {
  hold_launcher();
  chooser::Chooser* const chooser = join_chooser();
  tell_plugins(&Plugin::opening);
  const Settings settings = Locked(kOpenOrNot)->settings();
  const ReleaseChoice choice(settings, [&] { return Tools::paths(settings.tools); });
  present(choice.release());
  Locked runtime(kOpenOrNot);
  runtime->open();
  runtime->chooser = chooser;
  runtime->part<Topology>();
  runtime->part<Clock>();  // which a signal handler may be the first to read
  runtime->part<KernelEffects>().add_to = add_kernel_effects;
  use_switch_points(chooser);
  start_device(*runtime);
  runtime.do_deferred();
  runtime.unlock();
  tell_plugins(&Plugin::opened);
  const bool has_tools = tools.load(settings.tools, choice);
  Locked(kOpenOrNot)->has_tools = has_tools;
  has_switch_points_above = has_tools && chooser;
  tell_plugins(&Plugin::tools_loaded, live_table());
}

void close_runtime(Lifecycle& state) {
  Locked runtime;
  announce_shutdown(runtime);
  runtime->begin_closing();
  runtime.unlock();
  state.tools.unload();
  tell_plugins(&Plugin::closing);
  runtime.lock();
  runtime->close(runtime);
  use_switch_points(nullptr);
  runtime.unlock();
  reset_live_tables();
  state.tools.close();
  state.references = 0;
}

}  // namespace

hsa_status_t simulated::hsa_init() {
  const Transition transition;
  int32_t& references = transition.state.references;
  if (references == INT32_MAX) return HSA_STATUS_ERROR_REFCOUNT_OVERFLOW;
  if (++references == 1) open_runtime(transition.state.tools);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_shut_down() {
  const Transition transition;
  require_open();
  if (transition.state.references == 1) {
    close_runtime(transition.state);
  } else {
    --transition.state.references;
  }
  return HSA_STATUS_SUCCESS;
}

void prepare_for_children() {
  const Transition transition;
  current_machine();
  live_table();
  Tools::look_ahead();
  chooser::Chooser::find();
}

void force_shut_down() {
  const Transition transition;
  if (transition.state.references > 0) close_runtime(transition.state);
}

void reset() {
  force_shut_down();
  reset_live_tables();
  const Locked runtime(kOpenOrNot);
  runtime->forget_settings();
  runtime->misuse.clear();
  runtime->leaks_at_close.clear();
  runtime->objects.clear();
}

void use_release(api::Release release) { Locked(kOpenOrNot)->change_settings().release = release; }

bool note_headers(api::Release release) {
  releases.of_callers_headers.store(release);
  return true;
}

void use_release_of_log(std::optional<api::Release> release) { releases.of_log.store(release); }

void add_tool(std::string name, OnLoad on_load, std::function<void()> on_unload) {
  const Locked runtime(kOpenOrNot);
  runtime->change_settings().tools.push_back(
      {std::move(name), std::move(on_load), std::move(on_unload)});
}

void add_tool_library(std::string path) { add_tool(std::move(path), {}); }

std::string name_of(api::Type type, api::Word handle) {
  return Locked(kOpenOrNot)->objects.name_of(type, handle);
}

std::vector<std::string> leaks() {
  const Locked runtime(kOpenOrNot);
  return runtime->is_open() ? runtime->objects.leaks() : runtime->leaks_at_close;
}

void collect_misuse(bool collect) {
  const Locked runtime(kOpenOrNot);
  runtime->change_settings().collect_misuse = collect;
}

std::vector<Misuse> take_misuse() { return std::exchange(Locked(kOpenOrNot)->misuse, {}); }

}  // namespace hsarr::mock
