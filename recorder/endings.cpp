// The ways in which a healthy process ends without running its exit handlers: _exit, as Python's
// multiprocessing does, quick_exit, exec and daemon. Each marks the log, so that nobody takes the
// process for one that died.
#include <dlfcn.h>

#include <cstdlib>

#include "core/base/tail_hook.h"
#include "recorder/recording.h"

namespace hsarr::recorder {
namespace {

[[gnu::constructor]] void watch_for_quick_exit() {
  std::at_quick_exit([] { process().mark_exit(); });
}

}  // namespace

// These are called from signal handlers and after vfork, so each next function is found beforehand,
// unless another library's constructor comes first.
#define HSARR_ENDING(name)                                                                      \
  static void* const kAfter_##name = dlsym(RTLD_NEXT, #name);                                   \
  extern "C" [[gnu::used, gnu::visibility("hidden")]] void* hsarr_ending_##name(const char**) { \
    if (!kAfter_##name) return dlsym(RTLD_NEXT, #name);                                         \
    process().mark_exit();                                                                      \
    return kAfter_##name;                                                                       \
  }                                                                                             \
  HSARR_TAIL_HOOK(name, hsarr_ending_##name)

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): they are libc's names.
HSARR_ENDING(_exit);
HSARR_ENDING(_Exit);
HSARR_ENDING(daemon);
HSARR_ENDING(execl);
HSARR_ENDING(execle);
HSARR_ENDING(execlp);
HSARR_ENDING(execv);
HSARR_ENDING(execve);
HSARR_ENDING(execvp);
HSARR_ENDING(execvpe);
HSARR_ENDING(fexecve);
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

}  // namespace hsarr::recorder
