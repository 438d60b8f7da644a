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
#include "replayer/process.h"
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
    if (opener == getpid()) return;
    try {
      session = new Session(own_log(), VerdictRules(OnDivergence::exit));
      if (chosen.progress) session->report_progress_to(*chosen.progress, chosen.is_borrowed);
      if (process.exact) process.exact->runtime_opening();
    } catch (const std::runtime_error& error) {
      report_and_exit(kExitTrouble, error.what());
    }
    opener = getpid();
    session->on_opening = [this] { opening(); };
    mock::attach(mock::Stage::log, session);
  }

  const std::string& own_log() {
    if (chooser != getpid()) chosen = choose_log(log_path, claims);
    chooser = getpid();
    return chosen.path;
  }

  std::string log_path;
  ChosenLog chosen;
  pid_t chooser = 0;
  Claims claims;
  Session* session = nullptr;  // never deleted: programs call HSA from their exit handlers
  pid_t opener = 0;
};

// Runs after the program's exit handlers, and after the destructors of the libraries that use HSA.
void at_last_exit(int status, void* /*unused*/) {
  auto& preloaded = immortal<Preloaded>();
  // A program that fails has its own story to tell, so what it left undone is no divergence.
  if (preloaded.opener != getpid()) return;
  if (status != 0) return preloaded.session->note_early_end();
  if (process.exact) process.exact->expect_end();
  preloaded.session->expect_end();
}

[[gnu::constructor]] void start() {
  const char* path = std::getenv(kLogVariable);
  if (!path || *path == '\0') return;
  const int saved_errno = errno;
  auto& preloaded = immortal<Preloaded>();
  std::error_code ignored;
  preloaded.log_path = std::filesystem::absolute(path, ignored);
  if (const char* folder = std::getenv(kClaimsVariable)) preloaded.claims.folder = folder;
  preloaded.claims.progress = log::map_progress(std::getenv(log::kProgressVariable));
  try {
    // Tools read the driver's topology before they open the runtime.
    mock::use_machine(log::Reader(preloaded.log_path).header().machine);
  } catch (const log::Error&) {
    // opening() reports it, in the processes that need the log.
  }
  log::start_counting_forks();
  pthread_atfork(nullptr, nullptr, interpose::become_main_thread);
  if (wants_turns()) {
    process.exact =
        new ExactReplay(preloaded.log_path, [] { return immortal<Preloaded>().own_log(); });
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
