// Conditions, semaphores, barriers and futexes. Sleepers are woken oldest first, and never without
// cause.
#include <cstdarg>

#include "core/base/own_mutex.h"
#include "core/base/sanitizer.h"
#include "core/chooser/hooks.h"

namespace hsarr::chooser {
namespace {

using namespace std::chrono_literals;

// glibc's layouts.
constexpr unsigned kSharedCondition = 1;
constexpr unsigned kMonotonicCondition = 2;
unsigned flags_of(const pthread_cond_t* condition) {
  return __atomic_load_n(&condition->__data.__wrefs, __ATOMIC_RELAXED);
}
struct BarrierLayout {
  unsigned in, round, count;
  int is_shared;
};
struct SemaphoreLayout {
  uint32_t value, waiters;
  int is_shared;
};

int failing_with(int error) {
  errno = error;
  return -1;
}

template <class Block>
int wait_on_condition(const char* what, pthread_cond_t* condition, pthread_mutex_t* mutex,
                      const Deadline& deadline, const Block& block) {
  Thread* const thread = deadline.is_bad() ? nullptr : at_switch_point();
  if (!thread) return block();
  ThreadChooser& chooser = the_chooser();
  // Here a signal is lost, if its sender does not hold the mutex.
  pass(what, Manner::plain, mutex);
  std::optional<Nanoseconds> timeout = deadline.left();
  if ((flags_of(condition) & kSharedCondition) != 0) {
    // Another process's signal is not seen, and a spurious wake-up is allowed.
    chooser.note_sharing();
    timeout = std::min<Nanoseconds>(timeout.value_or(1ms), 1ms);
  }
  chooser.go_to_sleep_on(*thread, condition);
  if (const int error = REAL(pthread_mutex_unlock)(mutex)) {
    chooser.go_to_sleep_on(*thread, nullptr);
    return error;
  }
  chooser.note_unlocked(mutex);
  const bool is_woken = chooser.wait({.what = what,
                                      .is_over = [thread] { return !thread->sleeps_on; },
                                      .timeout = timeout,
                                      .is_cancellable = true});
  chooser.go_to_sleep_on(*thread, nullptr);
  const bool timed_out = !is_woken && deadline.has_passed();
  const int error = lock_mutex(what, mutex);
  heed_cancellation(*thread);
  return error != 0 ? error : timed_out ? ETIMEDOUT : 0;
}

void wake_sleepers(const char* what, const void* address, int most) {
  pass(what);
  if (ThreadChooser::caller()) the_chooser().wake(address, most);
}

template <class Block>
int wait_on_semaphore(const char* what, sem_t* semaphore, const Deadline& deadline,
                      const Block& block) {
  const auto* const layout = reinterpret_cast<const SemaphoreLayout*>(semaphore);
  while (Thread* const thread = deadline.is_bad() ? nullptr : at_switch_point()) {
    if (layout->is_shared != 0) the_chooser().note_sharing();
    the_chooser().wait(
        {.what = what,
         .is_over = [layout] { return __atomic_load_n(&layout->value, __ATOMIC_RELAXED) != 0; },
         .timeout = deadline.left(),
         .is_cancellable = true});
    heed_cancellation(*thread);
    const int saved_errno = errno;
    if (REAL(sem_trywait)(semaphore) == 0) return 0;
    if (deadline.has_passed()) return failing_with(ETIMEDOUT);
    errno = saved_errno;
  }
  return block();
}

// Empty for what the real call has to do.
std::optional<long> use_futex(Thread& thread, const std::array<long, 6>& args) {
  const auto* const word = reinterpret_cast<const uint32_t*>(args[0]);
  const int command = static_cast<int>(args[1]) & FUTEX_CMD_MASK;
  const auto value = static_cast<uint32_t>(args[2]);
  const auto* const time = reinterpret_cast<const timespec*>(args[3]);
  const bool has_mask = command == FUTEX_WAIT_BITSET || command == FUTEX_WAKE_BITSET;
  const uint32_t mask = has_mask ? static_cast<uint32_t>(args[5]) : UINT32_MAX;
  ThreadChooser& chooser = the_chooser();
  if (command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET) {
    pass("futex");
    const int woken =
        chooser.wake(word, static_cast<int>(std::min<uint32_t>(value, INT32_MAX)), mask);
    const long others = REAL(syscall)(SYS_futex, word, args[1], value, nullptr, nullptr, mask);
    return others < 0 ? others : woken + others;
  }
  if ((command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET) || !word ||
      (time && !is_valid(*time)))
    return {};
  const clockid_t clock = (args[1] & FUTEX_CLOCK_REALTIME) != 0 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
  const Deadline deadline =
      time && !has_mask ? Deadline::after(length_of(*time)) : Deadline(clock, time);
  // Its waker may be another process, or make the call itself.
  const auto has_changed = [&] { return __atomic_load_n(word, __ATOMIC_RELAXED) != value; };
  if (has_changed()) {
    pass("futex", Manner::poll);
    return failing_with(EAGAIN);
  }
  chooser.go_to_sleep_on(thread, word, mask);
  const bool is_woken = chooser.wait({.what = "futex",
                                      .is_over = [&] { return !thread.sleeps_on || has_changed(); },
                                      .timeout = deadline.left()});
  chooser.go_to_sleep_on(thread, nullptr);
  return is_woken || !deadline.has_passed() ? 0 : failing_with(ETIMEDOUT);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

HOOK int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  return wait_on_condition(__func__, condition, mutex, {},
                           [&] { return REAL(pthread_cond_wait)(condition, mutex); });
}

HOOK int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                                const timespec* time) {
  const bool is_monotonic = (flags_of(condition) & kMonotonicCondition) != 0;
  return wait_on_condition(__func__, condition, mutex,
                           {is_monotonic ? CLOCK_MONOTONIC : CLOCK_REALTIME, time},
                           [&] { return REAL(pthread_cond_timedwait)(condition, mutex, time); });
}

HOOK int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                                const timespec* time) {
  return wait_on_condition(__func__, condition, mutex, {clock, time}, [&] {
    return REAL(pthread_cond_clockwait)(condition, mutex, clock, time);
  });
}

HOOK int pthread_cond_signal(pthread_cond_t* condition) noexcept {
  wake_sleepers(__func__, condition, 1);
  return REAL(pthread_cond_signal)(condition);
}

HOOK int pthread_cond_broadcast(pthread_cond_t* condition) noexcept {
  wake_sleepers(__func__, condition, INT32_MAX);
  return REAL(pthread_cond_broadcast)(condition);
}

HOOK int sem_wait(sem_t* semaphore) {
  return wait_on_semaphore(__func__, semaphore, {}, [&] { return REAL(sem_wait)(semaphore); });
}

HOOK int sem_timedwait(sem_t* semaphore, const timespec* time) {
  return wait_on_semaphore(__func__, semaphore, {CLOCK_REALTIME, time},
                           [&] { return REAL(sem_timedwait)(semaphore, time); });
}

HOOK int sem_clockwait(sem_t* semaphore, clockid_t clock, const timespec* time) {
  return wait_on_semaphore(__func__, semaphore, {clock, time},
                           [&] { return REAL(sem_clockwait)(semaphore, clock, time); });
}

HOOK int sem_trywait(sem_t* semaphore) noexcept {
  pass(__func__, Manner::poll);
  return REAL(sem_trywait)(semaphore);
}

HOOK int sem_post(sem_t* semaphore) noexcept {
  const int result = REAL(sem_post)(semaphore);
  pass(__func__);
  return result;
}

HOOK int pthread_barrier_wait(pthread_barrier_t* barrier) noexcept {
  const auto* const layout = reinterpret_cast<const BarrierLayout*>(barrier);
  Thread* const thread = layout->is_shared != 0 ? nullptr : at_switch_point();
  if (!thread) return REAL(pthread_barrier_wait)(barrier);
  release_for_sanitizer(barrier);
  const bool is_last = the_chooser().reach_barrier(*thread, barrier, layout->count);
  the_chooser().wait({.what = __func__, .is_over = [thread] { return !thread->sleeps_on; }});
  acquire_for_sanitizer(barrier);
  return is_last ? PTHREAD_BARRIER_SERIAL_THREAD : 0;
}

HOOK long syscall(long number, ...) noexcept {
  std::array<long, 6> args{};
  va_list list;
  va_start(list, number);
  for (long& arg : args) arg = va_arg(list, long);
  va_end(list);
  Thread* const thread = number == SYS_futex ? at_switch_point() : nullptr;
  if (const std::optional<long> result = thread ? use_futex(*thread, args) : std::nullopt)
    return *result;
  return REAL(syscall)(number, args[0], args[1], args[2], args[3], args[4], args[5]);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace hsarr::chooser
