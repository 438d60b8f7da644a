// The turns that a program's threads take under --exact: one runs, and the others wait.
//
// Ordering HSA calls is not enough to repeat a threaded run, because threads also meet in their own
// memory. With one thread running at a time, the order of the turns decides all of that. So the
// recorder logs a `pause` whenever a thread gives up the turn and a `turn` whenever one gets it,
// and the replayer hands out the same turns. Every other record of the program's belongs to the
// thread that has the turn, so a replay needs to see only the next one.
//
// A turn ends at a *point*: an HSA call, a clock read, or a C library call that would block
// (turns_libc.cpp). A watcher deals with threads that reach none (turns_watcher.h).
//
// Threads of the runtime and of tools have no seat, and run freely. They differ between a recording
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

#include "core/interpose/layer.h"

namespace hsarr::threads {

using api::Function;
using api::Word;
using interpose::Owner;
using interpose::this_thread;

// Why a turn ended or began. Logs hold these numbers.
enum class Why : uint8_t {
  start,
  handler,   // a signal handler or an asynchronous function starts
  callback,  // any other callback does, outside its thread's turn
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
  // From here on, the thread did not ask to wait.
  lock,
  unlock,  // another thread waits for that lock
  offer,   // at a poll, or after many calls, another thread was ready
  // From here on, the watcher ended the turn.
  raw_futex,
  spin,
  // From here on, it could not stop the thread.
  asleep,
  computing,
  in_call,
};

// Completes "the thread is ...".
std::string_view describe(Why why);

// A thread of the program, or one run of a callback on a thread of the runtime.
struct Seat {
  enum class Hold : uint8_t {
    guarded,  // in hsarr's own code
    exposed,  // in the program or the runtime, where the watcher may end its turn
    frozen,   // stopped in the watcher's signal handler
    lost,     // running on without the turn
  };

  std::string name;
  pid_t thread = 0;
  std::optional<uint32_t> number;  // in the log
  Why why = Why::start;            // of its latest pause
  int64_t result = 0;              // of the wait in that pause
  std::atomic<uint32_t> granted = 0;
  std::atomic<Hold> hold = Hold::guarded;
  std::atomic<bool> in_call = false;

  int locks_held = 0;
  // The lock that it takes and drops again, while it pauses to wait for it or for a condition.
  const void* lock_in_play = nullptr;

  // Between the watcher and its signal handler.
  std::atomic<Why> probe = Why::start;  // raw_futex or spin, while a probe is wanted
  uintptr_t futex_code = 0;
  const uint32_t* futex_word = nullptr;
  uint32_t futex_value = 0;
  std::array<uint64_t, 16> states{};
  size_t samples = 0;
  int fewest_locks = 0;

  void sleep_until_granted();
};

struct Presence {
  Seat* seat;
  bool inside;  // in hsarr's own code, or beneath it
  int opening;  // in hsa_init, whose opening call does not pass through the table
};
[[gnu::tls_model("initial-exec")]] inline constinit thread_local Presence presence{};

// A blocking operation. A replay usually leaves it out, since the order of the turns already says
// that what it waits for has happened.
struct Wait {
  std::function<int64_t()> block;
  std::function<void()> instead;  // what a replay does if it leaves it out
  bool is_needed = false;         // a replay cannot leave it out
};

bool is_handler(Function callback);

class Turns {
 public:
  using Notice = void (*)();

  virtual ~Turns() = default;

  // For libhsarr-turns.so, which links nothing of ours, and so needs these to be virtual.

  // The calling thread's seat, once it has the turn; null if it is not running the program in the
  // turns. Unless null, follow it with leave().
  virtual Seat* enter_hook();
  virtual void leave(Seat& seat);
  // Gives up the turn for a wait, and returns the wait's result when the turn has come back.
  virtual int64_t pause(Seat& seat, Why why, const Wait& wait) = 0;
  virtual int64_t read_clock(Seat& seat, int clock, int64_t nanoseconds) = 0;
  // Whether `owner` holds a lock in every run that has got this far, and not just by chance.
  virtual bool holds_in_turn(pid_t owner, const void* lock);
  virtual bool is_awaited(const void* lock);
  // Whether the thread that the caller is about to create gets a seat.
  virtual bool creating_thread();
  virtual void thread_started();
  virtual void thread_ending();
  virtual hsa_status_t open_runtime(hsa_status_t (*init)());

  bool is_on() const { return on_.load(std::memory_order_relaxed); }

 protected:
  using Lock = std::unique_lock<std::mutex>;

  // hsarr's own code, from one of the program's calls or callbacks until it returns.
  class Visit {
   public:
    // A callback on a thread that does not have the turn gets one for as long as it runs.
    explicit Visit(Turns& turns, std::optional<Why> callback = {});
    ~Visit();
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;

    Seat& seat() const { return *presence.seat; }

   private:
    Turns& turns_;
    Presence outer_;
    bool was_in_call_ = false;
    bool is_borrowed_ = false;
  };

  // Within a visit: the runtime's code, or the program's callback.
  class Exposure {
   public:
    Exposure(Turns& turns, Owner whose);
    ~Exposure();
    Exposure(const Exposure&) = delete;
    Exposure& operator=(const Exposure&) = delete;

   private:
    Turns& turns_;
  };

  // Connects libhsarr-turns.so. Ends the process if it is not loaded.
  Turns();

  bool is_programs_call() const {
    return is_on() && this_thread.owner == Owner::program && !presence.inside;
  }

  bool this_is_a_forked_child() const { return is_forked_child_; }

  // Starts the turns, with the calling thread. `creation` counts the threads that the program has
  // asked for, if it is asking for one now; it is 0 if the runtime is opening.
  void begin(int64_t creation);
  // Lets every thread run freely.
  void stop();

  // On coming back to hsarr's code: waits for the turn, if the watcher has taken it.
  void reclaim(Seat& seat);

  // All of these need the lock. The last two drop it while they wait.
  void give_up(Seat& seat, Why why);
  void grant(Seat& seat);
  void await_turn(Lock& lock, Seat& seat);
  int64_t block_outside_the_turn(Lock& lock, Seat& seat, Why why, const Wait& wait);

  // Whether the turns must begin before the runtime opens, since threads may race to open it.
  virtual bool begins_at(int64_t creation) = 0;
  virtual void call_returned(Seat& /*seat*/) {}
  // The rest run with the lock held.
  virtual void note_pause(Why why) = 0;
  // Nobody has the turn: grants it to one of those waiting, if it can.
  virtual void hand_over() = 0;
  // 0 if the holder may keep the turn. Otherwise, how many times the usual time it may run on.
  virtual int patience() = 0;
  // About once a millisecond.
  virtual void tick() = 0;

  std::mutex lock_;
  std::list<Seat> seats_;
  std::vector<Seat*> waiting_;  // oldest first
  Seat* holder_ = nullptr;
  std::atomic<uint64_t> points_ = 0;
  std::atomic<bool> has_begun_ = false;

 private:
  friend class Watcher;

  void take_seat(Why why, int64_t result = 0);

  bool is_forked_child_ = false;
  Notice notice_end_of_thread_ = nullptr;
  std::atomic<bool> on_ = false;
  std::atomic<int64_t> creations_ = 0;
  std::atomic<int> contenders_ = 0;
};

}  // namespace hsarr::threads
