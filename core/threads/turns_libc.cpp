// libhsarr-turns.so: makes the C library's waits and clocks into switch points (turns.h). It is
// preloaded only under --exact, so that other runs pay nothing for it.
//
// One rule keeps every wait repeatable: whatever another thread could notice is done with the turn.
// A thread that waited for a mutex unlocks it at once, and locks it again in its next turn.
#include <dlfcn.h>
#include <linux/futex.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include <cstdarg>
#include <cstring>
#include <set>

#include "core/base/old_libc.h"
#include "core/base/symbol_versions.h"
#include "core/threads/turns.h"

// The function that a hook hides. A guarded static could wait in the very hooks that it serves.
#define REAL(name)                                                       \
  [] {                                                                   \
    static constinit std::atomic<void*> found = nullptr;                 \
    if (!found) found = current_version(dlsym(RTLD_NEXT, #name), #name); \
    return reinterpret_cast<decltype(&::name)>(found.load());            \
  }()

#define HOOK extern "C" __attribute__((visibility("default")))

namespace hsarr::threads {
namespace {

Turns* turns = nullptr;

constexpr useconds_t kShortSleep = 50;
// A thread outside the turns may hold a lock while it waits for one of the program's threads.
constexpr int kRetriesForOtherThreads = 10'000;
constexpr int kRetriesInATry = 1000;
constexpr uint64_t kUnlocksOfASpin = 20'000;
constexpr pid_t kUnknownOwner = -1;
constexpr int64_t kSecond = 1'000'000'000;

int64_t sleep_briefly() { return REAL(usleep)(kShortSleep); }

// True while the calling thread runs the program, with the turn.
class SwitchPoint {
 public:
  SwitchPoint() : slot_(turns ? turns->enter_hook() : nullptr) {}
  ~SwitchPoint() {
    if (slot_) turns->leave(*slot_);
  }
  SwitchPoint(const SwitchPoint&) = delete;
  SwitchPoint& operator=(const SwitchPoint&) = delete;

  explicit operator bool() const { return slot_ != nullptr; }
  ThreadSlot& slot() const { return *slot_; }

  int64_t pause(SwitchReason reason, const Wait& wait) const {
    const int saved_errno = errno;
    const int64_t result = turns->pause(*slot_, reason, wait);
    errno = saved_errno;
    return result;
  }

 private:
  ThreadSlot* slot_;
};

// For a function that returns -1 and sets errno.
int64_t with_errno(int64_t result) { return result < 0 ? -errno : result; }
int64_t to_errno(int64_t result) {
  if (result < 0) errno = static_cast<int>(-result);
  return result < 0 ? -1 : result;
}

template <class Block>
int64_t wait_with_errno(SwitchReason reason, const Block& block) {
  const SwitchPoint point;
  if (!point) return block();
  return to_errno(point.pause(reason, {[&] { return with_errno(block()); }}));
}

template <class Block>
int64_t wait_with_result(SwitchReason reason, const Block& block, bool is_needed = false) {
  const SwitchPoint point;
  return point ? point.pause(reason, {block, {}, is_needed}) : block();
}

pid_t owner_of(const pthread_mutex_t* mutex) {
  return __atomic_load_n(&mutex->__data.__owner, __ATOMIC_RELAXED);
}
pid_t owner_of(const pthread_rwlock_t* lock) {
  const pid_t writer = __atomic_load_n(&lock->__data.__cur_writer, __ATOMIC_RELAXED);
  return writer != 0 ? writer : kUnknownOwner;
}
int unlock(pthread_mutex_t* mutex) { return REAL(pthread_mutex_unlock)(mutex); }
int unlock(pthread_rwlock_t* lock) { return REAL(pthread_rwlock_unlock)(lock); }

// A thread of the runtime or of a tool holds a lock at other moments in each run. So the caller
// keeps the turn and retries until that thread unlocks it, and nothing is logged.
template <class Lock>
int try_in_turn(const SwitchPoint& point, Lock* lock, int (*attempt)(Lock*), int retries) {
  int result = attempt(lock);
  for (; result == EBUSY && retries > 0; --retries, sleep_briefly(), result = attempt(lock)) {
    const pid_t owner = owner_of(lock);
    if (owner == kUnknownOwner || turns->holds_in_turn(owner, lock)) break;
  }
  if (result == 0) ++point.slot().locks_held;
  return result;
}

struct Deadline {
  clockid_t clock = CLOCK_REALTIME;
  const timespec* time = nullptr;
};

// These return when the lock is worth another try.
template <class Block>
int wait_for_lock(pthread_mutex_t* mutex, Deadline /*deadline*/, const Block& block) {
  const int error = block();
  return error == 0 ? unlock(mutex) : error;
}

// glibc does not note who the readers are, so a thread that really waited here could be mistaken
// for one that holds the lock. It polls instead.
template <class Block>
int wait_for_lock(pthread_rwlock_t* lock, Deadline deadline, const Block& block) {
  if (owner_of(lock) == gettid()) return block();  // which refuses
  timespec now{};
  if (REAL(clock_gettime)(deadline.clock, &now) != 0) return EINVAL;
  if (deadline.time && std::pair(now.tv_sec, now.tv_nsec) >=
                           std::pair(deadline.time->tv_sec, deadline.time->tv_nsec)) {
    return ETIMEDOUT;
  }
  REAL(usleep)(4 * kShortSleep);
  return 0;
}

template <class Lock, class Block>
int lock_in_turn(const SwitchPoint& point, Lock* lock, int (*attempt)(Lock*), Deadline deadline,
                 const Block& block) {
  while (true) {
    int result = try_in_turn(point, lock, attempt, kRetriesForOtherThreads);
    if (result != EBUSY) return result;
    point.slot().awaited_lock = lock;
    result =
        point.pause(SwitchReason::lock, {[&] { return wait_for_lock(lock, deadline, block); }});
    point.slot().awaited_lock = nullptr;
    if (result != 0) return result;
  }
}

template <class Lock, class Block>
int take_lock(Lock* lock, int (*attempt)(Lock*), Deadline deadline, const Block& block) {
  const SwitchPoint point;
  return point ? lock_in_turn(point, lock, attempt, deadline, block) : block();
}

// How many times in a row this thread has unlocked it.
uint64_t count_unlock(const void* lock) {
  [[gnu::tls_model("initial-exec")]] static constinit thread_local std::pair<const void*, uint64_t>
      unlocks;
  if (unlocks.first != lock) unlocks = {lock, 0};
  return ++unlocks.second;
}

template <class Lock>
int release_lock(Lock* lock) {
  const SwitchPoint point;
  const int result = unlock(lock);
  if (!point || result != 0) return result;
  --point.slot().locks_held;
  // A loop that only locks and unlocks spends too little time elsewhere for the watcher.
  const bool is_spinning = count_unlock(lock) % kUnlocksOfASpin == 0;
  // A thread that pauses only while it holds the lock would starve those that wait for it.
  if (is_spinning || turns->is_awaited(lock)) point.pause(SwitchReason::unlock, {sleep_briefly});
  return 0;
}

template <class Block>
int wait_for_condition(pthread_mutex_t* mutex, const Block& block) {
  const SwitchPoint point;
  if (!point) return block();
  point.slot().awaited_lock = mutex;
  const auto wait = [&] {
    const int result = block();
    unlock(mutex);
    return result;
  };
  const int result = point.pause(SwitchReason::condition, {wait, [&] { unlock(mutex); }});
  point.slot().awaited_lock = nullptr;
  --point.slot().locks_held;
  lock_in_turn(point, mutex, REAL(pthread_mutex_trylock), {},
               [&] { return REAL(pthread_mutex_lock)(mutex); });
  return result;
}

// Every wait is logged, since only the order of the turns says who gets which token.
template <class Block>
int wait_for_semaphore(sem_t* semaphore, const Block& block) {
  const SwitchPoint point;
  if (!point) return block();
  bool was_left_out = false;
  const int64_t result = point.pause(
      SwitchReason::semaphore, {[&] { return with_errno(block()); }, [&] { was_left_out = true; }});
  return was_left_out && result == 0 ? REAL(sem_wait)(semaphore) : to_errno(result);
}

int64_t read_clock(clockid_t clock, int64_t nanoseconds) {
  const SwitchPoint point;
  // Another thread's clock is named by its id, which differs between runs.
  return point ? turns->read_clock(point.slot(), std::max(clock, -1), nanoseconds) : nanoseconds;
}

// Those that a thread in the turns is running now.
std::set<pthread_once_t*>& running_onces() {
  static auto* const onces = new std::set<pthread_once_t*>;
  return *onces;
}

struct RunningOnce {
  explicit RunningOnce(pthread_once_t* running) : once(running) {
    const SwitchPoint point;
    if (!point) return;
    while (running_onces().contains(once))
      point.pause(SwitchReason::once, {[] { return REAL(usleep)(1000); }});
    is_listed = running_onces().insert(once).second;
  }
  ~RunningOnce() {
    if (const SwitchPoint point; point && is_listed) running_onces().erase(once);
  }
  RunningOnce(const RunningOnce&) = delete;
  RunningOnce& operator=(const RunningOnce&) = delete;

  pthread_once_t* once;
  bool is_listed = false;
};

struct Start {
  void* (*routine)(void*);
  void* argument;
};

// A thread's turn ends in the second round of its keys' destructors, after those of the program.
pthread_key_t ending_key;
char first_round;
char second_round;

void end_thread(void* round) {
  if (round == &first_round) {
    pthread_setspecific(ending_key, &second_round);
  } else {
    turns->thread_ending();
  }
}

void* run_thread(void* allocated) {
  turns->thread_started();
  const Start start = *static_cast<Start*>(allocated);
  delete static_cast<Start*>(allocated);
  return start.routine(start.argument);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

// Returns what a thread calls when it gets a slot, so that its end is noticed.
HOOK Turns::SlotListener hsarr_use_turns(Turns* used) {
  pthread_key_create(&ending_key, end_thread);
  turns = used;
  return [] { pthread_setspecific(ending_key, &first_round); };
}

HOOK hsa_status_t hsa_init() {
  // A runtime that was opened with RTLD_LOCAL is not among the next libraries.
  void* const runtime = dlopen("libhsa-runtime64.so.1", RTLD_NOW | RTLD_NOLOAD);
  const auto real = runtime ? reinterpret_cast<decltype(&::hsa_init)>(dlsym(runtime, "hsa_init"))
                            : REAL(hsa_init);
  if (!real) return HSA_STATUS_ERROR;
  const hsa_status_t status = turns ? turns->open_runtime(real) : real();
  if (runtime) dlclose(runtime);
  return status;
}

HOOK int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                        void* (*routine)(void*), void* argument) noexcept {
  const auto real = REAL(pthread_create);
  if (!turns || !turns->creating_thread()) return real(thread, attributes, routine, argument);
  const SwitchPoint point;
  auto* start = new (std::nothrow) Start{routine, argument};
  if (!start) return EAGAIN;
  const int error = real(thread, attributes, run_thread, start);
  if (error != 0) delete start;
  return error;
}

HOOK int pthread_join(pthread_t thread, void** result) {
  return wait_with_result(
      SwitchReason::join, [&] { return REAL(pthread_join)(thread, result); }, true);
}

HOOK int pthread_barrier_wait(pthread_barrier_t* barrier) noexcept {
  return wait_with_result(
      SwitchReason::barrier, [&] { return REAL(pthread_barrier_wait)(barrier); }, true);
}

HOOK int pthread_once(pthread_once_t* once, void (*routine)()) {
  constexpr int kDone = 2;
  if (__atomic_load_n(once, __ATOMIC_RELAXED) == kDone) return REAL(pthread_once)(once, routine);
  const RunningOnce running(once);
  return REAL(pthread_once)(once, routine);
}

HOOK int sched_yield() noexcept {
  const SwitchPoint point;
  // It sleeps, so that a loop of yields does not flood the log.
  if (point) point.pause(SwitchReason::yield, {sleep_briefly});
  return point ? 0 : REAL(sched_yield)();
}

HOOK unsigned sleep(unsigned seconds) {
  return wait_with_result(SwitchReason::sleep, [&] { return REAL(sleep)(seconds); });
}

HOOK int usleep(useconds_t time) {
  return wait_with_errno(SwitchReason::sleep, [&] { return REAL(usleep)(time); });
}

HOOK int nanosleep(const timespec* time, timespec* left) {
  return wait_with_errno(SwitchReason::sleep, [&] { return REAL(nanosleep)(time, left); });
}

HOOK int clock_nanosleep(clockid_t clock, int flags, const timespec* time, timespec* left) {
  return wait_with_result(SwitchReason::sleep,
                          [&] { return REAL(clock_nanosleep)(clock, flags, time, left); });
}

HOOK int pthread_mutex_trylock(pthread_mutex_t* mutex) noexcept {
  const SwitchPoint point;
  const auto real = REAL(pthread_mutex_trylock);
  return point ? try_in_turn(point, mutex, real, kRetriesInATry) : real(mutex);
}

// A way to take a lock, and the function that only tries.
#define LOCK_HOOK(name, attempt, parameters, deadline, ...)                                   \
  HOOK int name parameters noexcept {                                                         \
    return take_lock(lock, REAL(attempt), deadline, [&] { return REAL(name)(__VA_ARGS__); }); \
  }
#define LOCK_HOOKS(Lock, plain, timed, clocked, attempt)                                           \
  LOCK_HOOK(plain, attempt, (Lock * lock), Deadline(), lock)                                       \
  LOCK_HOOK(timed, attempt, (Lock * lock, const timespec* time), (Deadline{CLOCK_REALTIME, time}), \
            lock, time)                                                                            \
  LOCK_HOOK(clocked, attempt, (Lock * lock, clockid_t clock, const timespec* time),                \
            (Deadline{clock, time}), lock, clock, time)

LOCK_HOOKS(pthread_mutex_t, pthread_mutex_lock, pthread_mutex_timedlock, pthread_mutex_clocklock,
           pthread_mutex_trylock)
LOCK_HOOKS(pthread_rwlock_t, pthread_rwlock_rdlock, pthread_rwlock_timedrdlock,
           pthread_rwlock_clockrdlock, pthread_rwlock_tryrdlock)
LOCK_HOOKS(pthread_rwlock_t, pthread_rwlock_wrlock, pthread_rwlock_timedwrlock,
           pthread_rwlock_clockwrlock, pthread_rwlock_trywrlock)

HOOK int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept { return release_lock(mutex); }
HOOK int pthread_rwlock_unlock(pthread_rwlock_t* lock) noexcept { return release_lock(lock); }

HOOK int pthread_spin_lock(pthread_spinlock_t* lock) noexcept {
  const SwitchPoint point;
  if (!point) return REAL(pthread_spin_lock)(lock);
  while (pthread_spin_trylock(lock) != 0) point.pause(SwitchReason::lock, {sleep_briefly});
  return 0;
}

HOOK int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  return wait_for_condition(mutex, [&] { return REAL(pthread_cond_wait)(condition, mutex); });
}

HOOK int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                                const timespec* time) {
  return wait_for_condition(mutex,
                            [&] { return REAL(pthread_cond_timedwait)(condition, mutex, time); });
}

HOOK int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                                const timespec* time) {
  return wait_for_condition(
      mutex, [&] { return REAL(pthread_cond_clockwait)(condition, mutex, clock, time); });
}

HOOK int sem_wait(sem_t* semaphore) {
  return wait_for_semaphore(semaphore, [&] { return REAL(sem_wait)(semaphore); });
}

HOOK int sem_trywait(sem_t* semaphore) noexcept {
  return wait_for_semaphore(semaphore, [&] { return REAL(sem_trywait)(semaphore); });
}

HOOK int sem_timedwait(sem_t* semaphore, const timespec* time) {
  return wait_for_semaphore(semaphore, [&] { return REAL(sem_timedwait)(semaphore, time); });
}

HOOK int sem_clockwait(sem_t* semaphore, clockid_t clock, const timespec* time) {
  return wait_for_semaphore(semaphore, [&] { return REAL(sem_clockwait)(semaphore, clock, time); });
}

// The C++ library's futures, atomic waits and guarded statics, and LLVM's OpenMP, wait here.
HOOK __attribute__((no_sanitize("address"))) long syscall(long number, ...) noexcept {
  std::array<long, 6> args{};
  va_list list;
  va_start(list, number);
  for (long& arg : args) arg = va_arg(list, long);
  va_end(list);
  const auto call = [&] {
    return REAL(syscall)(number, args[0], args[1], args[2], args[3], args[4], args[5]);
  };
  const int command = static_cast<int>(args[1]) & FUTEX_CMD_MASK;
  const bool waits = number == SYS_futex && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET);
  return waits ? wait_with_errno(SwitchReason::futex, call) : call();
}

HOOK int clock_gettime(clockid_t clock, timespec* time) noexcept {
  if (REAL(clock_gettime)(clock, time) != 0) return -1;
  const int64_t now = read_clock(clock, time->tv_sec * kSecond + time->tv_nsec);
  *time = {now / kSecond, now % kSecond};
  return 0;
}

// Under another name, because the header says that its argument is never null, and it may be.
HOOK int time_of_day(timeval* time, void* zone) noexcept __asm__("gettimeofday");
int time_of_day(timeval* time, void* zone) noexcept {
  timeval now{};
  if (REAL(gettimeofday)(&now, static_cast<struct timezone*>(zone)) != 0) return -1;
  const int64_t read = read_clock(CLOCK_REALTIME, now.tv_sec * kSecond + now.tv_usec * 1000);
  if (time) *time = {read / kSecond, read % kSecond / 1000};
  return 0;
}

HOOK time_t time(time_t* out) noexcept {
  const time_t now = read_clock(CLOCK_REALTIME, REAL(time)(nullptr) * kSecond) / kSecond;
  if (out) *out = now;
  return now;
}

HOOK clock_t clock() noexcept {
  constexpr int64_t kTick = kSecond / CLOCKS_PER_SEC;
  return read_clock(CLOCK_PROCESS_CPUTIME_ID, REAL(clock)() * kTick) / kTick;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace hsarr::threads
