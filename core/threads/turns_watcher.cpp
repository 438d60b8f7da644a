#include "core/threads/turns_watcher.h"

#include <hsarr/api/process.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "core/base/old_libc.h"
#include "core/inspect/activity.h"

namespace hsarr::threads {
namespace {

using Mode = ThreadSlot::Mode;

constexpr int kLookEveryMicroseconds = 1000;
// Long enough that a lock of the runtime's or a disk is not mistaken for a wait on another thread.
constexpr int kLooksAsleep = 200;
// These count the thread's processor time, so the machine's load does not change them.
constexpr uint64_t kSampleEvery = 200'000;
constexpr uint64_t kComputingAfter = 1'000'000'000;

int probe_signal() { return SIGRTMAX - 3; }

void on_probe(int /*signal*/, siginfo_t* /*info*/, void* raw_context) {
  ThreadSlot* const slot = thread_state.slot;
  if (!slot || thread_state.in_hsarr) return;
  const mcontext_t& context = static_cast<ucontext_t*>(raw_context)->uc_mcontext;
  const auto code = static_cast<uintptr_t>(context.gregs[REG_RIP]);
  const SwitchReason probe = slot->probe.wanted;
  // An interrupted system call is about to be made again, so it stands two bytes back.
  const bool stops = probe == SwitchReason::raw_futex
                         ? code == slot->probe.futex_code - 2
                         : probe == SwitchReason::spin && inspect::can_stop_at(code) &&
                               slot->probe.spin.is_spinning(context, slot->locks_held);
  if (!stops) return;
  const int saved_errno = errno;
  thread_state.in_hsarr = true;
  slot->granted = 0;
  Mode expected = Mode::preemptible;
  if (slot->mode.compare_exchange_strong(expected, Mode::stopped)) slot->sleep_until_granted();
  thread_state.in_hsarr = false;
  errno = saved_errno;
}

}  // namespace

void Watcher::start(Turns& turns) {
  inspect::find_unstoppable_code();
  struct sigaction action {};
  action.sa_sigaction = on_probe;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigaction(probe_signal(), &action, nullptr);

  const auto run = [](void* watched) -> void* {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    pthread_setname_np(pthread_self(), "hsarr-turns");
    for (Watcher watcher(*static_cast<Turns*>(watched)); watcher.turns_.is_on(); watcher.look()) {
      usleep(kLookEveryMicroseconds);
    }
    return nullptr;
  };
  const interpose::Nested outside_the_turns(Owner::tool);
  pthread_t thread{};
  if (const int error = pthread_create(&thread, nullptr, run, &turns)) {
    report_and_exit(kExitTrouble, std::string("cannot start a thread: ") + strerror(error));
  }
  pthread_detach(thread);
}

void Watcher::look() {
  const Turns::Lock lock(turns_.mutex_);
  turns_.tick(lock);
  ThreadSlot* const running = turns_.running_;
  if (!running) return;
  if (running->mode == Mode::stopped) {
    const SwitchReason reason = running->probe.wanted;
    if (reason != SwitchReason::raw_futex) running->probe.futex_word = nullptr;
    turns_.give_up(lock, *running, reason);
    turns_.runnable_.push_back(running);
    if (!turns_.running_) turns_.schedule(lock);
  } else if (std::exchange(switch_points_, turns_.switch_points_) != switch_points_) {
    looks_asleep_ = 0;
    first_time_.reset();
  } else if (const int factor = turns_.timeout_factor(lock); factor > 0) {
    look_at(lock, *running, factor);
  }
}

void Watcher::look_at(const Turns::Lock& lock, ThreadSlot& running, int factor) {
  const uint64_t time = inspect::processor_time_of(running.thread);
  const inspect::SystemCall call(running.thread);
  if (!first_time_) {
    first_time_ = sampled_time_ = time;
    running.probe.spin.reset();
  }
  looks_asleep_ += call.may_be_asleep() ? 1 : 0;
  if (running.mode != Mode::preemptible) return;
  const bool in_call = running.in_call;
  if (looks_asleep_ >= kLooksAsleep * factor) {
    detach(lock, running, in_call ? SwitchReason::in_call : SwitchReason::asleep);
  } else if (time - *first_time_ >= kComputingAfter * factor) {
    detach(lock, running, in_call ? SwitchReason::in_call : SwitchReason::computing);
  } else if (!in_call && call.is_endless_futex_wait() && inspect::can_stop_at(call.code)) {
    running.probe.futex_code = call.code;
    running.probe.futex_word = api::from_word<const uint32_t*>(call.args[0]);
    running.probe.futex_value = call.args[2];
    running.probe.wanted = SwitchReason::raw_futex;
    tgkill(getpid(), running.thread, probe_signal());
  } else if (!in_call && !call.may_be_asleep() && time - sampled_time_ >= kSampleEvery) {
    sampled_time_ = time;
    running.probe.wanted = SwitchReason::spin;
    tgkill(getpid(), running.thread, probe_signal());
  }
}

void Watcher::detach(const Turns::Lock& lock, ThreadSlot& running, SwitchReason reason) {
  Mode expected = Mode::preemptible;
  if (!running.mode.compare_exchange_strong(expected, Mode::detached)) return;
  running.probe.futex_word = nullptr;
  turns_.give_up(lock, running, reason);
}

}  // namespace hsarr::threads
