// A thread that takes turns, and how threads sleep and wake without the C library.
//
// ThreadSanitizer must not see the turns: they order everything, so it would find no race. Hence
// the raw system calls, and this folder is never instrumented.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>

#include "core/chooser/chooser.h"
#include "core/chooser/raw_call.h"
#include "core/inspect/spin_probe.h"
#include "core/inspect/stack.h"

namespace hsarr::chooser {

// A number that threads can sleep on.
class Word {
 public:
  uint32_t load() const { return __atomic_load_n(&value_, __ATOMIC_ACQUIRE); }
  uint32_t exchange(uint32_t value) {
    return __atomic_exchange_n(&value_, value, __ATOMIC_ACQ_REL);
  }
  void sleep_while(uint32_t value) { futex(FUTEX_WAIT_PRIVATE, value); }
  void wake() { futex(FUTEX_WAKE_PRIVATE, 1); }

  // As a flag, which one thread waits for and takes down.
  void raise() {
    exchange(1);
    wake();
  }
  void await() {
    while (exchange(0) == 0) sleep_while(0);
  }

  // As a lock: 1 if it is held, and 2 if somebody may sleep on it.
  void lock() {
    if (exchange(1) == 0) return;
    while (exchange(2) != 0) sleep_while(2);
  }
  void unlock() {
    if (exchange(0) == 2) wake();
  }

 private:
  void futex(int operation, uint32_t value) {
    raw_call(SYS_futex, reinterpret_cast<long>(&value_), operation, value);
  }

  uint32_t value_ = 0;
};

struct Thread {
  enum class State : uint8_t {
    paused,
    running,
    detached,  // it runs without the turn, until its next switch point
  };

  std::string name;  // by descent: `main.2.1` is the first child of the main thread's second
  pid_t id = 0;
  pthread_t handle{};
  bool is_runtimes = false;
  size_t children = 0;
  State state = State::paused;
  Word turn;

  // While it is paused.
  const Wait* wait = nullptr;
  std::optional<Nanoseconds> deadline;
  bool is_idle = false;  // it goes on only after somebody else has done something
  uint64_t idle_since = 0;
  inspect::Stack stack{};

  uint64_t switch_points = 0;
  // In this turn.
  uint32_t pauses = 0;
  uint32_t polls = 0;

  std::vector<const void*> held;
  // The condition or futex that it waits on, until somebody wakes it.
  const void* sleeps_on = nullptr;
  uint32_t wake_mask = 0;
  uint64_t sleeps_since = 0;
  bool is_cancelled = false;

  // What the watcher asks of its signal handler.
  enum class Probing : uint8_t { none, spin, futex };
  struct {
    Probing kind = Probing::none;
    uintptr_t code = 0;
    const uint32_t* word = nullptr;
    uint32_t value = 0;
    inspect::SpinProbe spin;
  } probe;
};

struct ThisThread {
  Thread* thread = nullptr;
  uint64_t era = 0;  // which begin() that belongs to
  // Above zero, the hooks step aside: it is in the chooser, or holds an OwnMutex.
  int depth = 0;
  uint32_t clock_reads = 0;
  bool has_ended = false;
  bool is_watcher = false;
  bool is_runtimes = false;
  bool starts_runtimes_thread = false;
};
[[gnu::tls_model("initial-exec")]] extern constinit thread_local ThisThread this_thread;

// While it lives, the hooks step aside on this thread.
struct Aside {
  Aside() { ++this_thread.depth; }
  ~Aside() { --this_thread.depth; }
  Aside(const Aside&) = delete;
  Aside& operator=(const Aside&) = delete;
};

}  // namespace hsarr::chooser
