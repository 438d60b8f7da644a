// Starting, joining and cancelling threads.
#include "core/base/libraries.h"
#include "core/base/sanitizer.h"
#include "core/chooser/hooks.h"

namespace hsarr::chooser {
namespace {

struct Routine {
  void* (*function)(void*);
  void* argument;
};

struct Start {
  Routine routine;
  Thread* thread;  // null for the simulator's, while nobody takes turns
  bool is_runtimes;
  Word* arrived = nullptr;
};

void* run_started_thread(void* data) {
  const Start start = *static_cast<Start*>(data);
  this_thread.is_runtimes = start.is_runtimes;
  if (start.thread) {
    sigset_t probe;
    sigemptyset(&probe);
    sigaddset(&probe, SIGURG);
    raw_call(SYS_rt_sigprocmask, SIG_UNBLOCK, reinterpret_cast<long>(&probe), 0,
             reinterpret_cast<void*>(sizeof(uint64_t)));
    the_chooser().arrive(*start.thread, start.arrived);
  }
  delete static_cast<Start*>(data);
  return start.routine.function(start.routine.argument);
}

// A sanitizer that was linked first has wrapped pthread_create around this hook.
bool is_wrapped_by_sanitizer() {
  static void* const kSanitizers = dlsym(RTLD_DEFAULT, "__interceptor_pthread_create");
  dlerror();
  return kSanitizers && kSanitizers != reinterpret_cast<void*>(REAL(pthread_create));
}

bool is_thread_sanitizers(void* (*function)(void*)) {
  return under_thread_sanitizer() && is_wrapped_by_sanitizer() &&
         library_holding(reinterpret_cast<void*>(function)) ==
             library_holding(reinterpret_cast<void*>(&__tsan_acquire));
}

template <class Block>
int join(const char* what, pthread_t handle, void** result, const Deadline& deadline,
         const Block& block) {
  while (Thread* const thread = deadline.is_bad() ? nullptr : at_switch_point()) {
    if (handle == thread->handle) break;
    if (the_chooser().wait({.what = what,
                            .is_over = [handle] { return !the_chooser().has_thread(handle); },
                            .timeout = deadline.left(),
                            .is_cancellable = true,
                            .joined = handle})) {
      const Aside aside;
      return REAL(pthread_join)(handle, result);
    }
    heed_cancellation(*thread);
    if (deadline.has_passed()) return ETIMEDOUT;
  }
  return block();
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

HOOK int pthread_create(pthread_t* handle, const pthread_attr_t* attributes,
                        void* (*function)(void*), void* argument) noexcept {
  // The sanitizer starts a thread of its own, just before the process's first.
  if (!argument && is_thread_sanitizers(function))
    return REAL(pthread_create)(handle, attributes, function, argument);
  const bool is_runtimes = std::exchange(this_thread.starts_runtimes_thread, false);
  if (this_thread.depth != 0) return REAL(pthread_create)(handle, attributes, function, argument);
  ThreadChooser& chooser = the_chooser();
  chooser.begin_if_asked(false);
  if (!is_runtimes) chooser.note_sighting(kSawThread);
  Thread* const parent = ThreadChooser::caller();
  if (!parent && !is_runtimes) return REAL(pthread_create)(handle, attributes, function, argument);

  // A sanitizer may hold its own locks here, and ThreadSanitizer's new thread waits for this one.
  const bool can_wait = parent && !is_wrapped_by_sanitizer();
  Word arrived;
  Thread* const thread = parent ? &chooser.prepare_thread(*parent, is_runtimes) : nullptr;
  auto* const start =
      // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): there is no going on without memory.
      new Start{{function, argument}, thread, is_runtimes, can_wait ? &arrived : nullptr};
  Routine outer{run_started_thread, start};
  if (is_thread_sanitizers(function)) {
    // Its argument begins with the program's routine, so the turn is awaited after its own start.
    start->routine = std::exchange(*static_cast<Routine*>(argument), outer);
    outer = {function, argument};
  }
  int error = 0;
  {
    const Aside aside;
    error = REAL(pthread_create)(handle, attributes, outer.function, outer.argument);
    if (error == 0 && can_wait) arrived.await();
  }
  if (error != 0) delete start;
  if (!parent) return error;
  chooser.announce_thread(*thread, error == 0 ? std::optional(*handle) : std::nullopt);
  if (can_wait && !is_runtimes) chooser.wait({.what = __func__, .side = "returning"});
  return error;
}

HOOK int pthread_join(pthread_t handle, void** result) {
  return join(__func__, handle, result, {}, [&] { return REAL(pthread_join)(handle, result); });
}

HOOK int pthread_timedjoin_np(pthread_t handle, void** result, const timespec* time) {
  return join(__func__, handle, result, {CLOCK_REALTIME, time},
              [&] { return REAL(pthread_timedjoin_np)(handle, result, time); });
}

HOOK int pthread_tryjoin_np(pthread_t handle, void** result) noexcept {
  const int error = join(__func__, handle, result, Deadline::after({}),
                         [&] { return REAL(pthread_tryjoin_np)(handle, result); });
  return error == ETIMEDOUT ? EBUSY : error;
}

HOOK int pthread_cancel(pthread_t handle) {
  pass(__func__);
  const int error = REAL(pthread_cancel)(handle);
  if (error == 0 && ThreadChooser::caller()) the_chooser().cancel(handle);
  return error;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace hsarr::chooser
