#include "recorder/device/page_guard.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <hsarr/api/types.h>
#include <sched.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>

#include "core/base/old_libc.h"
#include "recorder/entry_points.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): libc's own name.
extern "C" int __sigaction(int, const struct sigaction*, struct sigaction*) noexcept;

// A program's alternate signal stack may be a few kilobytes.
extern "C" bool hsarr_call_on_stack(uint64_t argument, bool (*function)(uint64_t), void* top);
asm(R"(.pushsection .text
.hidden hsarr_call_on_stack
.type hsarr_call_on_stack, @function
hsarr_call_on_stack:
  .cfi_startproc
  push %rbp
  .cfi_adjust_cfa_offset 8
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  mov %rdx, %rsp
  call *%rsi
  leave
  .cfi_def_cfa %rsp, 8
  ret
  .cfi_endproc
.popsection)");

// A sanitizer calls these hooks while it starts, before it can check anything or serve a static.
#define UNCHECKED __attribute__((no_sanitize("address", "thread", "undefined")))
#define NEXT(name)                                          \
  []() UNCHECKED {                                          \
    static void* found = nullptr;                           \
    void* next = __atomic_load_n(&found, __ATOMIC_RELAXED); \
    if (!next) next = dlsym(RTLD_NEXT, #name);              \
    __atomic_store_n(&found, next, __ATOMIC_RELAXED);       \
    return reinterpret_cast<decltype(&::name)>(next);       \
  }()

namespace hsarr::recorder {
namespace {

bool (*open_page)(uint64_t) = nullptr;  // atomic
// A handler may read one while another thread writes the other.
std::array<struct sigaction, 2> programs_actions;
std::atomic<unsigned> action_changes = 0;

alignas(16) std::array<char, 256 << 10> own_stack;
std::atomic<pid_t> stack_user = 0;  // a process, since a forked child has lost that thread

[[gnu::tls_model("initial-exec")]] constinit thread_local bool thinks_it_is_blocked = false;

struct sigaction& programs_action() {
  return programs_actions[action_changes % 2];
}

void set_programs_action(const struct sigaction& action) {
  programs_actions[(action_changes + 1) % 2] = action;
  ++action_changes;
}

// -1 if the processor has no keys, or the program has taken them all. Every thread and every signal
// handler starts with all keys shut.
int protection_key() {
  static const int key = [] {
    const int saved_errno = errno;
    const int made = pkey_alloc(0, PKEY_DISABLE_ACCESS);
    errno = saved_errno;
    return made;
  }();
  return key;
}

bool try_to_open(uint64_t address) {
  const pid_t process = getpid();
  while (stack_user.exchange(process) == process) sched_yield();
  const bool is_open = hsarr_call_on_stack(address, open_page, own_stack.end());
  stack_user = 0;
  return is_open;
}

void pass_to_program(int number, siginfo_t* info, void* context) {
  const struct sigaction action = programs_action();
  const bool was_sent = info->si_code <= 0;
  if (action.sa_handler == SIG_IGN && was_sent) return;
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
    // A fault comes again when this returns.
    const struct sigaction fatal {};
    __sigaction(number, &fatal, nullptr);
    if (was_sent) raise(number);
    return;
  }
  if ((action.sa_flags & SA_RESETHAND) != 0) set_programs_action({});
  sigset_t mask;
  sigorset(&mask, &static_cast<ucontext_t*>(context)->uc_sigmask, &action.sa_mask);
  if ((action.sa_flags & SA_NODEFER) == 0) sigaddset(&mask, number);
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, nullptr, sizeof(uint64_t));
  (action.sa_flags & SA_SIGINFO) != 0 ? action.sa_sigaction(number, info, context)
                                      : action.sa_handler(number);
}

void on_fault(int number, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  const bool is_ours = (info->si_code == SEGV_ACCERR || info->si_code == SEGV_PKUERR) &&
                       try_to_open(api::to_word(info->si_addr));
  errno = saved_errno;
  if (!is_ours) pass_to_program(number, info, context);
}

UNCHECKED bool is_catching(int number) {
  return number == SIGSEGV && __atomic_load_n(&open_page, __ATOMIC_ACQUIRE);
}

// A fault while its signal is blocked would end the process.
UNCHECKED int change_mask(int (*next)(int, const sigset_t*, sigset_t*), int how,
                          const sigset_t* wanted, sigset_t* old) {
  constexpr uint64_t kBit = uint64_t{1} << (SIGSEGV - 1);
  const bool was_blocked = thinks_it_is_blocked;
  sigset_t given;
  if (wanted) {
    // The kernel has one word of signals, and some callers pass no more.
    for (auto& word : given.__val) word = 0;
    given.__val[0] = wanted->__val[0] & (how == SIG_UNBLOCK ? UINT64_MAX : ~kBit);
  }
  const bool is_named = wanted && (wanted->__val[0] & kBit) != 0;
  const int result = next(how, wanted ? &given : nullptr, old);
  if (result != 0) return result;
  if (wanted && (is_named || how == SIG_SETMASK))
    thinks_it_is_blocked = is_named && how != SIG_UNBLOCK;
  if (old && was_blocked) old->__val[0] |= kBit;
  return 0;
}

}  // namespace

bool allow(ByteRange addresses, Access access) {
  const int saved_errno = errno;
  const int own_key = protection_key();
  const int protection = access == Access::none && own_key < 0 ? PROT_NONE
                         : access == Access::read              ? PROT_READ
                                                               : PROT_READ | PROT_WRITE;
  const int key = access == Access::none || own_key < 0 ? own_key : 0;
  const bool is_done =
      pkey_mprotect(api::from_word<void*>(addresses.begin), addresses.size(), protection, key) == 0;
  errno = saved_errno;
  return is_done;
}

bool use_key(const std::function<void()>& access) {
  const int key = protection_key();
  if (key < 0) return false;
  const int rights = pkey_get(key);
  pkey_set(key, 0);
  access();
  pkey_set(key, rights);
  return true;
}

void catch_faults(bool (*open)(uint64_t)) {
  if (__atomic_exchange_n(&open_page, open, __ATOMIC_ACQ_REL)) return;
  struct sigaction action {};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  sigfillset(&action.sa_mask);
  __sigaction(SIGSEGV, &action, &programs_action());
}

}  // namespace hsarr::recorder

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

HSARR_EXPORT UNCHECKED int sigaction(int number, const struct sigaction* action,
                                     struct sigaction* old) noexcept {
  if (!hsarr::recorder::is_catching(number)) return NEXT(sigaction)(number, action, old);
  const struct sigaction before = hsarr::recorder::programs_action();
  if (action) hsarr::recorder::set_programs_action(*action);
  if (old) *old = before;
  return 0;
}

HSARR_EXPORT UNCHECKED sighandler_t signal(int number, sighandler_t handler) noexcept {
  if (!hsarr::recorder::is_catching(number)) return NEXT(signal)(number, handler);
  const sighandler_t before = hsarr::recorder::programs_action().sa_handler;
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  hsarr::recorder::set_programs_action(action);
  return before;
}

HSARR_EXPORT UNCHECKED int pthread_sigmask(int how, const sigset_t* mask, sigset_t* old) noexcept {
  return hsarr::recorder::change_mask(NEXT(pthread_sigmask), how, mask, old);
}

HSARR_EXPORT UNCHECKED int sigprocmask(int how, const sigset_t* mask, sigset_t* old) noexcept {
  return hsarr::recorder::change_mask(NEXT(sigprocmask), how, mask, old);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
