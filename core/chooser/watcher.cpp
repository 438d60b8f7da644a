#include "core/chooser/watcher.h"

#include <fmt/format.h>
#include <hsarr/api/process.h>

#include <algorithm>
#include <cstring>

#include "core/base/sanitizer.h"
#include "core/chooser/real.h"

namespace hsarr::chooser {
namespace {

// Debuggers pass it on in silence, and it is ignored where a program has taken the handler away.
constexpr int kProbeSignal = SIGURG;
constexpr timespec kBetweenLooks{0, 500'000};
constexpr int kLooksAtAFutex = 3;
// Only another thread will end a wait for a pipe or a socket, unless the process has children.
constexpr int kLooksAtAWait = 10;
constexpr int kLooksAsleep = 1000;
// In the thread's processor time.
constexpr uint64_t kSampleEvery = 200'000;
constexpr uint64_t kComputingAfter = 2'000'000'000;

constinit Word must_stop;

Nanoseconds real_now() {
  timespec time{};
  raw_call(SYS_clock_gettime, CLOCK_MONOTONIC, reinterpret_cast<long>(&time), 0);
  return std::chrono::seconds(time.tv_sec) + Nanoseconds(time.tv_nsec);
}

bool waits_for_input(long call) {
  const auto calls = {SYS_poll,           SYS_ppoll,    SYS_select,  SYS_pselect6,
                      SYS_epoll_wait,     SYS_accept,   SYS_accept4, SYS_recvmsg,
                      SYS_epoll_pwait,    SYS_recvfrom, SYS_pause,   SYS_rt_sigsuspend,
                      SYS_rt_sigtimedwait};
  return std::ranges::count(calls, call) != 0;
}

}  // namespace

pid_t Watcher::start(ThreadChooser& chooser) {
  struct sigaction action {};
  sigaction(kProbeSignal, nullptr, &action);
  if (action.sa_handler == SIG_DFL) {
    action.sa_sigaction = on_probe;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    sigaction(kProbeSignal, &action, nullptr);
  }
  static constinit Word id;
  const auto run = [](void* watched) -> void* {
    const Aside aside;
    this_thread.is_watcher = true;
    pthread_setname_np(pthread_self(), "hsarr-chooser");
    id.exchange(gettid());
    id.wake();
    for (Watcher watcher(*static_cast<ThreadChooser*>(watched)); must_stop.load() == 0;
         watcher.look())
      raw_call(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, reinterpret_cast<long>(&kBetweenLooks));
    return nullptr;
  };
  // A sanitizer has to know of the thread, and no tool that wraps pthread_create must.
  static void* const kSanitizers = dlsym(RTLD_DEFAULT, "__interceptor_pthread_create");
  dlerror();
  const auto create =
      kSanitizers ? reinterpret_cast<decltype(&pthread_create)>(kSanitizers) : REAL(pthread_create);
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  id.exchange(0);
  must_stop.exchange(0);
  pthread_t thread{};
  const int error = create(&thread, nullptr, run, &chooser);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (error != 0)
    report_and_exit(kExitTrouble, std::string("cannot start a thread: ") + strerror(error));
  pthread_detach(thread);
  while (id.load() == 0) id.sleep_while(0);
  return static_cast<pid_t>(id.load());
}

void Watcher::stop() { must_stop.raise(); }

void Watcher::on_probe(int /*signal*/, siginfo_t* /*info*/, void* raw_context) {
  ThreadChooser& chooser = ThreadChooser::get();
  if (this_thread.depth != 0 || !this_thread.thread || this_thread.era != chooser.era_) return;
  auto& probe = this_thread.thread->probe;
  const mcontext_t& context = static_cast<ucontext_t*>(raw_context)->uc_mcontext;
  const auto code = static_cast<uintptr_t>(context.gregs[REG_RIP]);
  // An interrupted system call is about to be made again, so it stands two bytes back.
  if (probe.kind == Thread::Probing::futex && code == probe.code - 2) {
    const auto has_changed = [word = probe.word, value = probe.value] {
      return __atomic_load_n(word, __ATOMIC_RELAXED) != value;
    };
    chooser.wait({.what = "futex", .is_over = has_changed});
  } else if (probe.kind == Thread::Probing::spin && inspect::can_stop_at(code) &&
             probe.spin.is_spinning(context)) {
    chooser.wait({.what = "a spin loop", .manner = Manner::spin});
  }
}

void Watcher::look() {
  const ThreadChooser::Inside inside(chooser_);
  const Nanoseconds now = real_now();
  const Nanoseconds before = std::exchange(last_look_, now);
  if (!chooser_.is_on() || chooser_.threads_.empty()) return;
  if (!chooser_.running_) {
    if (before.count() != 0) chooser_.pass_time(now - before);
    if (Thread* const next = chooser_.give_turn()) next->turn.raise();
    first_time_.reset();
  } else if (std::exchange(switch_points_, chooser_.switch_points_) != switch_points_) {
    first_time_.reset();
  } else {
    look_at(*chooser_.running_);
  }
}

// The device is not asked, since that could change it at a moment that does not repeat.
bool Watcher::is_anybody_else(const Thread& running) const {
  return !chooser_.view_.events.empty() ||
         std::ranges::any_of(chooser_.threads_, [&](const Thread& thread) {
           return &thread != &running && thread.state == Thread::State::paused &&
                  (thread.wait->manner != Manner::at_rest || looks_asleep_ >= kLooksAsleep);
         });
}

void Watcher::look_at(Thread& running) {
  const uint64_t time = inspect::processor_time_of(running.id);
  // The turn also passes with no switch point, when a thread ends. A new one may have no id yet.
  if (running.id == 0) return;
  if (std::exchange(watched_, running.id) != running.id || !first_time_ || time < *first_time_) {
    first_time_ = sampled_time_ = time;
    looks_asleep_ = 0;
    running.probe.spin.reset();
  }
  const inspect::SystemCall call(running.id);
  if (call.number >= 0) return look_at_sleeper(running, call);
  const uint64_t length = time - *first_time_;
  if (length >= kComputingAfter && is_anybody_else(running))
    return detach(running, "computed for seconds, or spun and counted,");
  // Less and less often, so that real work is hardly slowed.
  if (time - sampled_time_ < std::max(kSampleEvery, length / 16)) return;
  sampled_time_ = time;
  probe(running, Thread::Probing::spin);
}

void Watcher::look_at_sleeper(Thread& running, const inspect::SystemCall& call) {
  // It only waits for the watcher to finish this look, or has yet to wake.
  if (call.number == SYS_futex && (call.args[0] == reinterpret_cast<uintptr_t>(&chooser_.lock_) ||
                                   call.args[0] == reinterpret_cast<uintptr_t>(&running.turn))) {
    return;
  }
  ++looks_asleep_;
  const bool is_hopeless = waits_for_input(call.number) && !ThreadChooser::has_children();
  if (looks_asleep_ >= (is_hopeless ? kLooksAtAWait : kLooksAsleep) && is_anybody_else(running))
    return detach(running, "slept in a system call");
  if (!call.is_endless_futex_wait() || looks_asleep_ < kLooksAtAFutex) return;
  // A sanitizer waits only for its own code on another thread, which needs no turn.
  if (inspect::is_in_sanitizer(call.code)) return;
  running.probe.code = call.code;
  running.probe.word = reinterpret_cast<const uint32_t*>(call.args[0]);
  running.probe.value = call.args[2];
  probe(running, Thread::Probing::futex);
}

void Watcher::probe(Thread& running, Thread::Probing kind) {
  // ThreadSanitizer holds a signal back until the wait is over, and then gives the handler the old
  // registers.
  if (under_thread_sanitizer()) return;
  running.probe.kind = kind;
  struct sigaction action {};
  sigaction(kProbeSignal, nullptr, &action);
  if (action.sa_sigaction == on_probe) tgkill(getpid(), running.id, kProbeSignal);
}

void Watcher::detach(Thread& running, const char* why) {
  chooser_.note_unordered(fmt::format("{} {} and lost its turn", running.name, why));
  running.probe.kind = {};
  running.state = Thread::State::detached;
  chooser_.running_ = nullptr;
  first_time_.reset();
}

}  // namespace hsarr::chooser
