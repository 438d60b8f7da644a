// The replayer as a preloaded library: it replays the log that HSARR_LOG names.
//
// It also lands in shells and other children that never use HSA, so it reads only the log's header
// until the runtime opens.
#include <hsarr/api/process.h>
#include <unistd.h>

#include <filesystem>

#include "core/base/variables.h"
#include "core/log/process_identity.h"
#include "core/log/reader.h"
#include "mock_hsa/setup.h"
#include "replayer/exact/exact.h"
#include "replayer/log_choice.h"
#include "replayer/session.h"

namespace hsarr::replayer {
namespace {

struct Preloaded : mock::Plugin {
  // Only reached before the first session takes this plug-in's place.
  Word intercept(Function function, Word* args) override {
    return mock::pass_on(mock::Stage::log, function, args);
  }

  // A forked child that opens the runtime has a log of its own.
  void opening() override {
    if (process == getpid()) return;
    try {
      session = new Session(own_log(), OnDivergence::exit);
      session->tell_launcher_of_early_end();
      if (exact) exact->runtime_opening();
    } catch (const log::Error& error) {
      report_and_exit(kExitTrouble, error.what());
    }
    process = getpid();
    session->on_opening = [this] { opening(); };
    mock::attach(mock::Stage::log, session);
  }

  const std::string& own_log() {
    if (chosen_path.empty() || chooser != getpid())
      chosen_path = choose_log(log_path, claims_folder);
    chooser = getpid();
    return chosen_path;
  }

  std::string log_path;
  std::string chosen_path;
  pid_t chooser = 0;
  std::string claims_folder;
  Session* session = nullptr;  // never deleted: programs call HSA from their exit handlers
  pid_t process = 0;
};

// Runs after the program's exit handlers, and after the destructors of the libraries that use HSA.
void at_last_exit(int status, void* /*unused*/) {
  auto& preloaded = immortal<Preloaded>();
  // A program that fails has its own story to tell, and keeps its status.
  if (preloaded.process != getpid() || status != 0) return;
  if (exact) exact->expect_end();
  preloaded.session->expect_end();
}

[[gnu::constructor]] void start() {
  const char* path = std::getenv(kLogVariable);
  if (!path || *path == '\0') return;
  const int saved_errno = errno;
  auto& preloaded = immortal<Preloaded>();
  std::error_code ignored;
  preloaded.log_path = std::filesystem::absolute(path, ignored);
  if (const char* claims = std::getenv(kClaimsVariable)) preloaded.claims_folder = claims;
  try {
    // Tools read the driver's topology before they open the runtime.
    mock::use_machine(log::Reader(preloaded.log_path).header().machine);
  } catch (const log::Error&) {
    // opening() reports it, in the processes that need the log.
  }
  log::start_counting_forks();
  pthread_atfork(nullptr, nullptr, interpose::become_main_thread);
  if (wants_turns()) {
    exact = new ExactReplay(preloaded.log_path, [] { return immortal<Preloaded>().own_log(); });
  }
  mock::attach(mock::Stage::log, &preloaded);
  on_exit(at_last_exit, nullptr);
  errno = saved_errno;
}

}  // namespace
}  // namespace hsarr::replayer

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" HSARR_MOCK_API int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                                             void* (*routine)(void*), void* argument) noexcept {
  return hsarr::interpose::create_thread(thread, attributes, routine, argument);
}
