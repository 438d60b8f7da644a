#include "core/threads/turns_watcher.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <hsarr/api/process.h>
#include <link.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "core/base/old_libc.h"

namespace hsarr::threads {
namespace {

using Mode = ThreadSlot::Mode;

constexpr int kLookEveryMicroseconds = 1000;
// Long enough that a lock of the runtime's or a disk is not mistaken for a wait on another thread.
constexpr int kLooksAsleep = 200;
// These count the thread's processor time, so the machine's load does not change them.
constexpr uint64_t kSampleEvery = 200'000;
constexpr uint64_t kComputingAfter = 1'000'000'000;
constexpr size_t kFewestSamples = 6;
constexpr int kRepeatsOfASpin = 4;

int probe_signal() { return SIGRTMAX - 3; }

// A thread stopped in these might hold a lock that hsarr itself needs, such as malloc's.
std::vector<std::pair<uintptr_t, uintptr_t>>* unstoppable_code = nullptr;

int add_unstoppable_code(dl_phdr_info* library, size_t /*size*/, void* /*data*/) {
  const std::string_view path = library->dlpi_name;
  const std::string_view name = path.substr(path.rfind('/') + 1);
  if (!name.starts_with("libc.so") && !name.starts_with("ld-") && !name.starts_with("libhsarr-")) {
    return 0;
  }
  for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    const uintptr_t start = library->dlpi_addr + segment.p_vaddr;
    unstoppable_code->emplace_back(start, start + segment.p_memsz);
  }
  return 0;
}

bool can_stop_at(uintptr_t code) {
  return std::none_of(unstoppable_code->begin(), unstoppable_code->end(), [&](const auto& range) {
    return code >= range.first && code < range.second;
  });
}

// The registers, and the stack from the red zone to a few small frames up.
__attribute__((no_sanitize("address", "thread"))) uint64_t state_of(const mcontext_t& context) {
  uint64_t state = 0;
  const auto mix = [&](uint64_t word) { state = (state ^ word ^ state >> 32) * 0x100000001b3; };
  for (int i = 0; i <= REG_RSP; ++i) mix(context.gregs[i]);
  for (const auto& vector : context.fpregs->_xmm) {
    for (const uint32_t element : vector.element) mix(element);
  }
  const auto* stack = reinterpret_cast<const uint64_t*>(context.gregs[REG_RSP] & ~7);
  for (int i = -16; i < 32; ++i) mix(stack[i]);
  return state;
}

bool is_spinning(ThreadSlot& slot, const mcontext_t& context) {
  // A loop that takes and drops a lock is stopped outside it.
  if (slot.probe.samples == 0 || slot.locks_held < slot.probe.fewest_locks)
    slot.probe.fewest_locks = slot.locks_held;
  const uint64_t state = state_of(context);
  slot.probe.states[slot.probe.samples++ % slot.probe.states.size()] = state;
  const std::span seen(slot.probe.states.data(),
                       std::min(slot.probe.samples, slot.probe.states.size()));
  return slot.probe.samples >= kFewestSamples && slot.locks_held == slot.probe.fewest_locks &&
         std::count(seen.begin(), seen.end(), state) >= kRepeatsOfASpin;
}

void on_probe(int /*signal*/, siginfo_t* /*info*/, void* raw_context) {
  ThreadSlot* const slot = thread_state.slot;
  if (!slot || thread_state.in_hsarr) return;
  const mcontext_t& context = static_cast<ucontext_t*>(raw_context)->uc_mcontext;
  const auto code = static_cast<uintptr_t>(context.gregs[REG_RIP]);
  const SwitchReason probe = slot->probe.wanted;
  // An interrupted system call is about to be made again, so it stands two bytes back.
  const bool stops =
      probe == SwitchReason::raw_futex
          ? code == slot->probe.futex_code - 2
          : probe == SwitchReason::spin && can_stop_at(code) && is_spinning(*slot, context);
  if (!stops) return;
  const int saved_errno = errno;
  thread_state.in_hsarr = true;
  slot->granted = 0;
  Mode expected = Mode::preemptible;
  if (slot->mode.compare_exchange_strong(expected, Mode::stopped)) slot->sleep_until_granted();
  thread_state.in_hsarr = false;
  errno = saved_errno;
}

bool is_raw_futex_wait(const ThreadActivity& activity) {
  const int command = static_cast<int>(activity.args[1]) & FUTEX_CMD_MASK;
  return activity.call == SYS_futex && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) &&
         activity.args[3] == 0 && can_stop_at(activity.code);
}

}  // namespace

ThreadActivity::ThreadActivity(pid_t thread) {
  // The kernel's encoding of a thread's clock, which pthread_getcpuclockid gives only by pthread_t.
  timespec time{};
  clock_gettime(static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3 | 6), &time);
  processor_time = time.tv_sec * uint64_t{1'000'000'000} + time.tv_nsec;

  std::array<char, 256> text{};
  const int file =
      open(fmt::format("/proc/self/task/{}/syscall", thread).c_str(), O_RDONLY | O_CLOEXEC);
  // Without the file, a thread that gets no processor time must still be found out.
  is_asleep = file < 0 || read(file, text.data(), text.size() - 1) <= 0 || std::isdigit(text[0]);
  if (file >= 0) close(file);
  if (!std::isdigit(text[0])) return;
  char* at = text.data();
  call = std::strtol(at, &at, 10);
  for (uint64_t& arg : args) arg = std::strtoull(at, &at, 0);
  std::strtoull(at, &at, 0);  // the stack pointer
  code = std::strtoull(at, &at, 0);
}

void Watcher::start(Turns& turns) {
  unstoppable_code = new std::vector<std::pair<uintptr_t, uintptr_t>>;
  dl_iterate_phdr(add_unstoppable_code, nullptr);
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
  const ThreadActivity activity(running.thread);
  if (!first_time_) {
    first_time_ = sampled_time_ = activity.processor_time;
    running.probe.samples = 0;
  }
  looks_asleep_ += activity.is_asleep ? 1 : 0;
  if (running.mode != Mode::preemptible) return;
  const bool in_call = running.in_call;
  if (looks_asleep_ >= kLooksAsleep * factor) {
    detach(lock, running, in_call ? SwitchReason::in_call : SwitchReason::asleep);
  } else if (activity.processor_time - *first_time_ >= kComputingAfter * factor) {
    detach(lock, running, in_call ? SwitchReason::in_call : SwitchReason::computing);
  } else if (!in_call && is_raw_futex_wait(activity)) {
    running.probe.futex_code = activity.code;
    running.probe.futex_word = api::from_word<const uint32_t*>(activity.args[0]);
    running.probe.futex_value = activity.args[2];
    running.probe.wanted = SwitchReason::raw_futex;
    tgkill(getpid(), running.thread, probe_signal());
  } else if (!in_call && !activity.is_asleep &&
             activity.processor_time - sampled_time_ >= kSampleEvery) {
    sampled_time_ = activity.processor_time;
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
