#include "core/threads/turns_watcher.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <hsarr/api/process.h>
#include <link.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

namespace hsarr::threads {
namespace {

using Hold = Seat::Hold;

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

bool is_spinning(Seat& seat, const mcontext_t& context) {
  // A loop that takes and drops a lock is stopped outside it.
  if (seat.samples == 0 || seat.locks_held < seat.fewest_locks) seat.fewest_locks = seat.locks_held;
  const uint64_t state = state_of(context);
  seat.states[seat.samples++ % seat.states.size()] = state;
  const std::span seen(seat.states.data(), std::min(seat.samples, seat.states.size()));
  return seat.samples >= kFewestSamples && seat.locks_held == seat.fewest_locks &&
         std::count(seen.begin(), seen.end(), state) >= kRepeatsOfASpin;
}

void on_probe(int /*signal*/, siginfo_t* /*info*/, void* raw_context) {
  Seat* const seat = presence.seat;
  if (!seat || presence.inside) return;
  const mcontext_t& context = static_cast<ucontext_t*>(raw_context)->uc_mcontext;
  const auto code = static_cast<uintptr_t>(context.gregs[REG_RIP]);
  const Why probe = seat->probe;
  // An interrupted system call is about to be made again, so it stands two bytes back.
  const bool stops = probe == Why::raw_futex
                         ? code == seat->futex_code - 2
                         : probe == Why::spin && can_stop_at(code) && is_spinning(*seat, context);
  if (!stops) return;
  const int saved_errno = errno;
  presence.inside = true;
  seat->granted = 0;
  Hold exposed = Hold::exposed;
  if (seat->hold.compare_exchange_strong(exposed, Hold::frozen)) seat->sleep_until_granted();
  presence.inside = false;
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
  const Turns::Lock lock(turns_.lock_);
  turns_.tick();
  Seat* const holder = turns_.holder_;
  if (!holder) return;
  if (holder->hold == Hold::frozen) {
    const Why why = holder->probe;
    if (why != Why::raw_futex) holder->futex_word = nullptr;
    turns_.give_up(*holder, why);
    turns_.waiting_.push_back(holder);
    if (!turns_.holder_) turns_.hand_over();
  } else if (std::exchange(points_, turns_.points_) != points_) {
    looks_asleep_ = 0;
    first_time_.reset();
  } else if (const int patience = turns_.patience(); patience > 0) {
    look_at(*holder, patience);
  }
}

void Watcher::look_at(Seat& holder, int patience) {
  const ThreadActivity activity(holder.thread);
  if (!first_time_) {
    first_time_ = sampled_time_ = activity.processor_time;
    holder.samples = 0;
  }
  looks_asleep_ += activity.is_asleep ? 1 : 0;
  if (holder.hold != Hold::exposed) return;
  const bool in_call = holder.in_call;
  if (looks_asleep_ >= kLooksAsleep * patience) {
    leave_running(holder, in_call ? Why::in_call : Why::asleep);
  } else if (activity.processor_time - *first_time_ >= kComputingAfter * patience) {
    leave_running(holder, in_call ? Why::in_call : Why::computing);
  } else if (!in_call && is_raw_futex_wait(activity)) {
    holder.futex_code = activity.code;
    holder.futex_word = api::from_word<const uint32_t*>(activity.args[0]);
    holder.futex_value = activity.args[2];
    holder.probe = Why::raw_futex;
    tgkill(getpid(), holder.thread, probe_signal());
  } else if (!in_call && !activity.is_asleep &&
             activity.processor_time - sampled_time_ >= kSampleEvery) {
    sampled_time_ = activity.processor_time;
    holder.probe = Why::spin;
    tgkill(getpid(), holder.thread, probe_signal());
  }
}

void Watcher::leave_running(Seat& holder, Why why) {
  Hold exposed = Hold::exposed;
  if (!holder.hold.compare_exchange_strong(exposed, Hold::lost)) return;
  holder.futex_word = nullptr;
  turns_.give_up(holder, why);
}

}  // namespace hsarr::threads
