// Mutexes, read-write locks, spin locks and pthread_once. A thread may be preempted before it takes
// a lock, and after it lets go of one.
#include "core/base/own_mutex.h"
#include "core/chooser/hooks.h"

namespace hsarr::chooser {
namespace {

template <class Number>
auto peek(const Number& number) {
  return __atomic_load_n(&number, __ATOMIC_RELAXED);
}

// glibc's layouts.
constexpr int kSharedMutex = 128;
constexpr unsigned kWriteLocked = 2;
constexpr unsigned kOneReader = 8;

bool is_free(const pthread_mutex_t* mutex) {
  return (peek(mutex->__data.__lock) & FUTEX_TID_MASK) == 0;
}
bool can_read(const pthread_rwlock_t* lock) {
  return (peek(lock->__data.__readers) & kWriteLocked) == 0;
}
bool can_write(const pthread_rwlock_t* lock) {
  return can_read(lock) && peek(lock->__data.__readers) < kOneReader;
}
bool is_free(const pthread_spinlock_t* lock) { return peek(*lock) > 0; }

// Whether the real function answers at once, as it does to the holder of some kinds of lock.
bool answers_holder(const pthread_mutex_t* mutex, pid_t thread) {
  const int kind = peek(mutex->__data.__kind) & 3;
  return peek(mutex->__data.__owner) == thread &&
         (kind == PTHREAD_MUTEX_RECURSIVE || kind == PTHREAD_MUTEX_ERRORCHECK);
}
bool answers_holder(const pthread_rwlock_t* lock, pid_t thread) {
  return peek(lock->__data.__cur_writer) == thread;
}
bool answers_holder(const pthread_spinlock_t* /*lock*/, pid_t /*thread*/) { return false; }

bool is_shared(const pthread_mutex_t* mutex) {
  return (peek(mutex->__data.__kind) & kSharedMutex) != 0;
}
bool is_shared(const pthread_rwlock_t* lock) { return lock->__data.__shared != 0; }
bool is_shared(const pthread_spinlock_t* /*lock*/) { return false; }

const void* address_of(const volatile void* lock) { return const_cast<const void*>(lock); }

int noting(Thread* thread, const volatile void* lock, int result) {
  if (thread && (result == 0 || result == EOWNERDEAD))
    the_chooser().note_locked(*thread, address_of(lock));
  return result;
}

template <class Lock, class Block>
int acquire(const char* what, Lock* lock, bool (*is_ready)(const Lock*), int (*attempt)(Lock*),
            const Deadline& deadline, const Block& block) {
  Thread* thread = nullptr;
  while (!deadline.is_bad() && (thread = at_switch_point()) != nullptr) {
    if (answers_holder(lock, thread->id)) break;
    if (is_shared(lock)) the_chooser().note_sharing();
    the_chooser().wait({.what = what,
                        .is_over = [lock, is_ready] { return is_ready(lock); },
                        .timeout = deadline.left(),
                        .lock = address_of(lock)});
    if (const int result = attempt(lock); result != EBUSY) return noting(thread, lock, result);
    if (deadline.has_passed()) return ETIMEDOUT;
  }
  return noting(thread, lock, block());
}

template <class Lock>
int try_once(const char* what, Lock* lock, int (*attempt)(Lock*)) {
  pass(what, Manner::poll, address_of(lock));
  return noting(ThreadChooser::caller(), lock, attempt(lock));
}

template <class Lock>
int release(const char* what, Lock* lock, int (*unlock)(Lock*)) {
  const int result = unlock(lock);
  if (result != 0 || !ThreadChooser::caller()) return result;
  the_chooser().note_unlocked(address_of(lock));
  the_chooser().wait({.what = what, .side = "returning", .lock = address_of(lock)});
  return 0;
}

// The chooser itself allocates, so an allocator's locks are treated as its own.
bool is_own(const pthread_mutex_t* mutex, void* caller) {
  return OwnMutex::is_marked(mutex) ||
         inspect::is_in_allocator(reinterpret_cast<uintptr_t>(caller));
}

int take_own(pthread_mutex_t* mutex, int (*lock)(pthread_mutex_t*)) {
  ++this_thread.depth;
  const int result = lock(mutex);
  if (result != 0) --this_thread.depth;
  if (result == 0 && !OwnMutex::is_marked(mutex)) OwnMutex::mark(mutex);
  return result;
}

}  // namespace

int lock_mutex(const char* what, pthread_mutex_t* mutex) {
  return acquire(what, mutex, is_free, REAL(pthread_mutex_trylock), {},
                 [&] { return REAL(pthread_mutex_lock)(mutex); });
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

HOOK int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  if (is_own(mutex, __builtin_return_address(0))) return take_own(mutex, REAL(pthread_mutex_lock));
  return lock_mutex(__func__, mutex);
}

HOOK int pthread_mutex_trylock(pthread_mutex_t* mutex) noexcept {
  if (is_own(mutex, __builtin_return_address(0)))
    return take_own(mutex, REAL(pthread_mutex_trylock));
  return try_once(__func__, mutex, REAL(pthread_mutex_trylock));
}

HOOK int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  if (!OwnMutex::is_marked(mutex)) return release(__func__, mutex, REAL(pthread_mutex_unlock));
  const int result = REAL(pthread_mutex_unlock)(mutex);
  --this_thread.depth;
  return result;
}

#define TIMED_HOOKS(Lock, timed, clocked, attempt, is_ready)                        \
  HOOK int timed(Lock* lock, const timespec* time) noexcept {                       \
    return acquire(__func__, lock, is_ready, REAL(attempt), {CLOCK_REALTIME, time}, \
                   [&] { return REAL(timed)(lock, time); });                        \
  }                                                                                 \
  HOOK int clocked(Lock* lock, clockid_t clock, const timespec* time) noexcept {    \
    return acquire(__func__, lock, is_ready, REAL(attempt), {clock, time},          \
                   [&] { return REAL(clocked)(lock, clock, time); });               \
  }
#define LOCK_HOOKS(Lock, plain, attempt, is_ready)              \
  HOOK int plain(Lock* lock) noexcept {                         \
    return acquire(__func__, lock, is_ready, REAL(attempt), {}, \
                   [&] { return REAL(plain)(lock); });          \
  }                                                             \
  HOOK int attempt(Lock* lock) noexcept { return try_once(__func__, lock, REAL(attempt)); }

// NOLINTBEGIN(bugprone-macro-parentheses)
TIMED_HOOKS(pthread_mutex_t, pthread_mutex_timedlock, pthread_mutex_clocklock,
            pthread_mutex_trylock, is_free)
TIMED_HOOKS(pthread_rwlock_t, pthread_rwlock_timedrdlock, pthread_rwlock_clockrdlock,
            pthread_rwlock_tryrdlock, can_read)
TIMED_HOOKS(pthread_rwlock_t, pthread_rwlock_timedwrlock, pthread_rwlock_clockwrlock,
            pthread_rwlock_trywrlock, can_write)
LOCK_HOOKS(pthread_rwlock_t, pthread_rwlock_rdlock, pthread_rwlock_tryrdlock, can_read)
LOCK_HOOKS(pthread_rwlock_t, pthread_rwlock_wrlock, pthread_rwlock_trywrlock, can_write)
LOCK_HOOKS(pthread_spinlock_t, pthread_spin_lock, pthread_spin_trylock, is_free)
// NOLINTEND(bugprone-macro-parentheses)

HOOK int pthread_rwlock_unlock(pthread_rwlock_t* lock) noexcept {
  return release(__func__, lock, REAL(pthread_rwlock_unlock));
}

HOOK int pthread_spin_unlock(pthread_spinlock_t* lock) noexcept {
  return release(__func__, lock, REAL(pthread_spin_unlock));
}

HOOK int pthread_once(pthread_once_t* once, void (*routine)()) {
  constexpr int kRunning = 1;
  if ((peek(*once) & kRunning) != 0 && at_switch_point()) {
    the_chooser().wait(
        {.what = __func__, .is_over = [once] { return (peek(*once) & kRunning) == 0; }});
  }
  return REAL(pthread_once)(once, routine);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace hsarr::chooser
