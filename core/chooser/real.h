// The functions that the hooks hide.
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <sys/time.h>
#include <unistd.h>

#include <ctime>

#include "core/base/old_libc.h"

// clang-format off
#define HSARR_HIDDEN_FUNCTIONS(F)                                                                  \
  F(pthread_create) F(pthread_join) F(pthread_tryjoin_np) F(pthread_timedjoin_np)                  \
  F(pthread_cancel) F(pthread_once) F(pthread_barrier_wait)                                        \
  F(pthread_mutex_lock) F(pthread_mutex_trylock) F(pthread_mutex_timedlock)                        \
  F(pthread_mutex_clocklock) F(pthread_mutex_unlock)                                               \
  F(pthread_rwlock_rdlock) F(pthread_rwlock_tryrdlock) F(pthread_rwlock_timedrdlock)               \
  F(pthread_rwlock_clockrdlock) F(pthread_rwlock_wrlock) F(pthread_rwlock_trywrlock)               \
  F(pthread_rwlock_timedwrlock) F(pthread_rwlock_clockwrlock) F(pthread_rwlock_unlock)             \
  F(pthread_spin_lock) F(pthread_spin_trylock) F(pthread_spin_unlock)                              \
  F(pthread_cond_wait) F(pthread_cond_timedwait) F(pthread_cond_clockwait)                         \
  F(pthread_cond_signal) F(pthread_cond_broadcast)                                                 \
  F(sem_wait) F(sem_trywait) F(sem_timedwait) F(sem_clockwait) F(sem_post)                         \
  F(syscall) F(sched_yield) F(sleep) F(usleep) F(nanosleep) F(clock_nanosleep)                     \
  F(clock_gettime) F(gettimeofday) F(time) F(clock)
// clang-format on

#define REAL(name) \
  reinterpret_cast<decltype(&::name)>(hsarr::chooser::hidden(hsarr::chooser::Hidden::name))

#define HOOK extern "C" __attribute__((visibility("default")))

namespace hsarr::chooser {

enum class Hidden : uint8_t {
#define HSARR_NAME(name) name,
  HSARR_HIDDEN_FUNCTIONS(HSARR_NAME)
#undef HSARR_NAME
      count
};

void* hidden(Hidden function);

// Later, dlsym could wait for a thread that has lost its turn inside dlopen.
void find_hidden_functions();

}  // namespace hsarr::chooser
