// A scheduler that runs one of the program's threads at a time, for --exact.
//
// Ordering HSA calls is not enough to repeat a threaded run, because threads also meet in their own
// memory. With one thread running at a time, the order of the turns decides all of that. So the
// recorder logs a `pause` whenever a thread gives up the turn and a `turn` whenever one gets it,
// and the replayer hands out the same turns. Every other record of the program's belongs to the
// thread that has the turn, so a replay needs to see only the next one.
//
// A turn normally ends at a switch point: an HSA call, a clock read, or a C library call that would
// block (turns_libc.cpp). A watcher preempts a thread that reaches none (turns_watcher.h).
//
// The scheduler's view of a thread, which changes only under the mutex:
//
//   from      to        when
//   (new)     runnable  the thread starts, or first calls HSA, or a callback starts on it
//   runnable  running   schedule() chooses it, and grant() wakes it
//   running   runnable  it gives up the turn and waits for nothing else, or the watcher stops it
//   running   blocked   it gives up the turn and really waits, or the watcher detaches it
//   blocked   runnable  that wait ends, or the detached thread next enters hsarr
//   running   (gone)    the thread or the callback ends
//
// `running_` is the one running thread and `runnable_` lists the runnable ones. The rest are
// blocked.
//
// ThreadSlot::mode says what the watcher may do to a thread. The thread and the watcher both change
// it without the mutex, so a change that could race is a compare-and-swap:
//
//   from         to           by whom
//   in_hsarr     preemptible  the thread, when it goes back to the program or into the runtime
//   preemptible  in_hsarr     the thread, when it enters hsarr
//   preemptible  stopped      the thread, in the handler of the watcher's signal
//   stopped      preemptible  grant()
//   preemptible  detached     the watcher, when it cannot stop the thread
//   in_hsarr     detached     the thread, while it is blocked, and between a borrowed thread's
//   callbacks detached     in_hsarr     the thread, which then waits for the turn
//
// Threads of the runtime and of tools have no slot, and run freely. They differ between a recording
// and its replay, so they must never be the reason for a pause that the replay depends on.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/inspect/spin_probe.h"
#include "core/interpose/layer.h"

namespace hsarr::threads {

using api::Function;
using api::Word;
using interpose::Owner;
using interpose::this_thread;

// Why a turn ended or began. Logs hold these numbers, and the predicates below rely on their order.
enum class SwitchReason : uint8_t {
  start,
  handler,   // a signal handler or an asynchronous function starts
  callback,  // any other callback starts, outside its thread's turn
  end,
  hsa_wait,
  yield,
  sleep,
  once,
  semaphore,
  condition,
  barrier,
  futex,
  join,
  lock,
  unlock,     // another thread waits for that lock
  preempted,  // at a poll, or after many calls, another thread was runnable
  raw_futex,
  spin,
  asleep,
  computing,
  in_call,
};

// The program did not ask to wait there, so another run may pass that place without a pause.
inline bool is_involuntary(std::optional<SwitchReason> reason) {
  return reason >= SwitchReason::lock;
}
inline bool is_by_the_watcher(std::optional<SwitchReason> reason) {
  return reason >= SwitchReason::raw_futex;
}
// The watcher could not stop the thread, which ran on without the turn.
inline bool leaves_it_detached(std::optional<SwitchReason> reason) {
  return reason >= SwitchReason::asleep;
}

// Completes "the thread is ...".
std::string_view describe(SwitchReason reason);

// A thread of the program, or one run of a callback on a thread of the runtime.
struct ThreadSlot {
  enum class Mode : uint8_t { in_hsarr, preemptible, stopped, detached };

  // What the watcher asks of its signal handler, and what the handler has seen so far.
  struct Probe {
    std::atomic<SwitchReason> wanted = SwitchReason::start;  // raw_futex or spin; else none is
    uintptr_t futex_code = 0;
    const uint32_t* futex_word = nullptr;
    uint32_t futex_value = 0;
    inspect::SpinProbe spin;

    void cancel() { wanted = SwitchReason::start; }
  };

  std::string name;
  pid_t thread = 0;
  std::optional<uint32_t> number;             // in the log
  SwitchReason reason = SwitchReason::start;  // of its latest pause
  int64_t result = 0;                         // of the wait in that pause
  std::atomic<uint32_t> granted = 0;          // a futex word, which is 1 while it has the turn
  std::atomic<Mode> mode = Mode::in_hsarr;
  std::atomic<bool> in_call = false;  // of HSA

  int locks_held = 0;
  // While it is paused for a lock or a condition variable: that lock, which it may hold briefly.
  const void* awaited_lock = nullptr;
  Probe probe;

  void sleep_until_granted();
};

struct ThreadState {
  ThreadSlot* slot;
  bool in_hsarr;  // in hsarr's own code, or beneath it, where the hooks do nothing
  int opening;    // in hsa_init, whose opening call does not pass through the table
};
[[gnu::tls_model("initial-exec")]] inline constinit thread_local ThreadState thread_state{};

// A blocking operation. A replay usually skips it, since the order of the turns already says that
// what it waits for has happened.
struct Wait {
  std::function<int64_t()> block;
  std::function<void()> instead;  // what a replay does if it skips it
  bool is_needed = false;         // a replay cannot skip it
};

bool is_handler(Function callback);

// The mechanism. The recorder and the replayer each derive from it, and choose who runs next.
class Turns {
 public:
  using SlotListener = void (*)();

  virtual ~Turns() = default;

  // These are for libhsarr-turns.so. It links none of this code, so they are virtual.

  // Waits for the turn, and gives the calling thread's slot. Null if the thread is not running the
  // program under this scheduler. Unless it is null, follow it with leave().
  virtual ThreadSlot* enter_hook();
  virtual void leave(ThreadSlot& slot);
  // Gives up the turn for a wait, and returns the wait's result when the turn has come back.
  virtual int64_t pause(ThreadSlot& slot, SwitchReason reason, const Wait& wait) = 0;
  virtual int64_t read_clock(ThreadSlot& slot, int clock, int64_t nanoseconds) = 0;
  // Whether the holder of a lock is a scheduled thread that took it in its turn. Only then is the
  // lock held at this point of every run.
  virtual bool holds_in_turn(pid_t holder, const void* lock);
  virtual bool is_awaited(const void* lock);
  // Whether the thread that the caller is about to create gets a slot.
  virtual bool creating_thread();
  virtual void thread_started();
  virtual void thread_ending();
  virtual hsa_status_t open_runtime(hsa_status_t (*init)());

  bool is_on() const { return on_.load(std::memory_order_relaxed); }

 protected:
  // Of `mutex_`. A function that takes one needs it held, and may drop it meanwhile unless it is
  // const.
  using Lock = std::unique_lock<std::mutex>;

  // hsarr's own code, with the turn, from the start of a call or callback until it returns.
  class HookScope {
   public:
    // A callback on a thread that lacks the turn borrows that thread for as long as it runs.
    explicit HookScope(Turns& turns, std::optional<SwitchReason> callback = {});
    ~HookScope();
    HookScope(const HookScope&) = delete;
    HookScope& operator=(const HookScope&) = delete;

    ThreadSlot& slot() const { return *thread_state.slot; }

   private:
    Turns& turns_;
    ThreadState outer_;
    bool was_in_call_ = false;
    bool is_borrowed_ = false;
  };

  // Within a HookScope: the runtime's code or the program's callback, which the watcher may
  // preempt.
  class PreemptibleScope {
   public:
    PreemptibleScope(Turns& turns, Owner whose);
    ~PreemptibleScope();
    PreemptibleScope(const PreemptibleScope&) = delete;
    PreemptibleScope& operator=(const PreemptibleScope&) = delete;

   private:
    Turns& turns_;
  };

  // Connects libhsarr-turns.so. Ends the process if it is not loaded.
  Turns();

  bool is_programs_call() const {
    return is_on() && this_thread.owner == Owner::program && !thread_state.in_hsarr;
  }

  // A child that is forked with no exec has lost the other threads, and takes no turns.
  bool this_is_a_forked_child() const { return is_forked_child_; }

  // Starts the turns, with the calling thread. `creation` counts the threads that the program has
  // asked for, if it is asking for one now; it is 0 if the runtime is opening.
  void begin(int64_t creation);
  // Lets every thread run freely.
  void stop(const Lock& lock);

  // On entering hsarr's code: waits for the turn, if the thread has been detached.
  void reclaim(ThreadSlot& slot);

  void give_up(const Lock& lock, ThreadSlot& slot, SwitchReason reason);
  void grant(const Lock& lock, ThreadSlot& slot);
  void await_turn(Lock& lock, ThreadSlot& slot);
  int64_t block_outside_the_turn(Lock& lock, ThreadSlot& slot, SwitchReason reason,
                                 const Wait& wait);

  // The policy.

  // Whether the turns must begin before the runtime opens, since threads may race to open it.
  virtual bool begins_at(int64_t creation) = 0;
  virtual void call_returned(ThreadSlot& /*slot*/) {}
  virtual void note_pause(const Lock& lock, SwitchReason reason) = 0;
  // No thread is running: grants the turn to a runnable one, if it can.
  virtual void schedule(const Lock& lock) = 0;
  // 0 if the running thread may keep the turn. Otherwise, a factor for the watcher's timeouts.
  virtual int timeout_factor(const Lock& lock) = 0;
  // About once a millisecond.
  virtual void tick(const Lock& lock) = 0;

  std::mutex mutex_;
  std::list<ThreadSlot> slots_;
  std::vector<ThreadSlot*> runnable_;  // oldest first
  ThreadSlot* running_ = nullptr;
  std::atomic<uint64_t> switch_points_ = 0;  // passed so far, which shows progress
  std::atomic<bool> has_begun_ = false;

 private:
  friend class Watcher;

  void add_slot(SwitchReason reason, int64_t result = 0);

  bool is_forked_child_ = false;
  SlotListener on_new_slot_ = nullptr;
  std::atomic<bool> on_ = false;
  std::atomic<int64_t> creations_ = 0;
  std::atomic<int> lock_waiters_ = 0;
};

}  // namespace hsarr::threads
