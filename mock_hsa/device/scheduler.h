// The one scheduler of device events: retiring a packet, finishing a copy, running a handler or a
// callback, delivering samples.
//
// There is no device thread. Work is done by whichever thread makes it possible (the automatic
// policy), waits for it (chosen and seeded), or asks for it (stepped), so with one calling thread
// nothing depends on timing. There are two threads: one runs the program's callbacks, and the
// monitor looks for what no call announces. Kernels that execute have more (running_kernel.h).
// Where threads take turns, the chooser looks at every switch point, and there is no monitor
// (turns.cpp).
#pragma once

#include <pthread.h>

#include <atomic>
#include <map>
#include <set>
#include <thread>

#include "mock_hsa/device/callbacks.h"
#include "mock_hsa/device/engine.h"
#include "mock_hsa/setup.h"

namespace hsarr::mock {

// Whether loads of signals and read indices should call note_poll. Usually not, so they stay cheap.
inline std::atomic<bool> polls_matter{false};
// `handle` is a signal's or a queue's.
void note_poll(Locked& runtime, api::Word handle);

// When the process exits, releases held work and gives the handlers that are due a moment to
// finish. Otherwise exit handlers could wait for that work for ever, or free what a signal handler
// uses.
void release_work_at_exit();

// As the runtime opens, without the lock and then with it. Null unless threads take turns.
chooser::Chooser* join_chooser();
void start_device(Runtime& runtime);

// Call it without the lock. Ends the process if it fails.
pthread_t start_own_thread(void* (*body)(void*), void* argument);

class Scheduler : public Part {
 public:
  using Nanoseconds = std::chrono::nanoseconds;

  // A ready event: an engine's head, or else a callback.
  struct Choice {
    Engine* engine = nullptr;
    Callbacks::Id callback = 0;
  };

  struct Wait {
    std::function<bool()> done;
    std::function<std::string()> describe;  // "signal#1 == 0 (it is 1)"
    std::optional<Nanoseconds> timeout;
    api::Word polled = 0;  // a wait that times out is a poll of this signal
    // It carries out events, under a policy that leaves them to waiters. If not, `done` may.
    bool drives = true;
    bool is_progress = true;  // when it ends well, to the watchdog
  };

  explicit Scheduler(Runtime& runtime);
  ~Scheduler() override;

  Policy policy() const;
  void add_queue(Engine& queue);
  void remove_queue(Engine& queue);
  void add_copy(const std::string& engine, Job job);
  // Safe while work retires. The task is started by the next advance(), or else by the monitor.
  Callbacks::Id post(std::string description, Callbacks::Action task,
                     Event::Kind kind = Event::Kind::callback);
  uint64_t next_work_id() { return ++work_ids_; }
  // What unfinished work refers to the signal. Empty if none.
  std::string user_of(hsa_signal_t signal) const;

  // Starts what can start, and does what the policy does unasked.
  void advance();
  // The same, after a change that somebody may be waiting for.
  void notify();
  // The same, when there is new work.
  void submitted();
  void settings_changed();
  void release_everything();

  // False after a timeout, or if the runtime closes, in which case this object is about to go.
  bool block(Locked& runtime, const Wait& wait);

  std::vector<Choice> ready();
  Event describe(const Choice& choice) const;
  // A callback is only started.
  void carry_out(const Choice& choice);
  // After retiring an engine's work directly.
  void note_progress();
  // The policy's pick, or else the first.
  const Choice& choose(const std::vector<Choice>& choices);
  // Whether paced work is under way, or a kernel on threads of its own.
  bool work_in_flight() const { return next_due_.has_value() || has_running_kernels_; }
  // Whether the latest event was a slice of a kernel that goes on. Others then get the lock first.
  bool is_within_a_kernel() const { return is_within_a_kernel_; }
  bool on_callback_thread() const;

  Callbacks callbacks;
  bool profile_copies = false;

 private:
  friend class Monitor;
  friend class Standby;
  friend class ChoosersDevice;
  friend void start_device(Runtime& runtime);
  friend void abandon_waits();
  friend void note_poll(Locked& runtime, api::Word handle);

  struct Waiter {
    pid_t thread;
    api::Function call;
    const Wait* wait;
  };
  struct CopyEngine {
    struct Lane {
      std::unique_ptr<Engine> engine;
      std::set<std::thread::id> threads;  // that have used it since it was last empty
    };
    std::vector<Lane> lanes;  // one, unless work has been held
    uint64_t copies = 0;
  };
  struct Polls {
    api::Word handle = 0;
    uint64_t count = 0;
  };

  enum class Idleness : uint8_t { not_yet, has_had_long, waits };
  struct ThreadTimes {
    uint64_t at_start = 0;  // these two on the processor
    uint64_t at_last_look = 0;
    uint64_t yields = 0;
    Nanoseconds asleep{};  // between two looks that both found it so
    bool was_asleep = false;
    std::chrono::steady_clock::time_point last_look;
  };

  void closing() override;
  void stop(Locked& runtime) override;
  void forked() override;

  bool do_unasked_work();
  bool is_ready(Engine& engine, bool despite_hold);
  bool runs_in_background(const Job& job);
  Engine& lane_for_this_thread(CopyEngine& engine, const std::string& name);
  bool is_held(const Job& job);
  Idleness idleness_of(pid_t thread);
  bool give_way_if_idle();
  bool give_way_after(Nanoseconds idleness);
  bool leaves_events_to_waiters() const;
  bool callback_has_the_turn();
  bool drive();
  // A line for each piece of work that could be done, or waits for something.
  std::vector<std::string> stuck_work();
  bool keep_waiting(Locked& runtime, const Wait& wait);
  std::optional<bool> wait_in_turns(Locked& runtime, const Wait& wait);
  void await_threads(Locked& runtime);
  void record_poll(api::Word handle);
  void update_polls_matter() const;
  std::vector<pid_t> program_threads() const;
  bool lacks_callback_thread() const;
  bool lacks_monitor() const { return !has_monitor_ && !runtime_.chooser; }
  void want_threads();
  void serve_as_monitor(Locked& runtime);
  void serve_callbacks(Locked& runtime);
  static void start_threads(Locked& runtime);
  template <bool ForCallbacks>
  static void* run_thread(void* generation);

  Runtime& runtime_;
  std::vector<Engine*> engines_;  // oldest first
  size_t queue_count_ = 0;
  std::map<std::string, CopyEngine> copy_engines_;
  std::function<uint64_t()> random_;
  uint64_t work_ids_ = 0;
  std::optional<uint64_t> next_due_;
  bool has_running_kernels_ = false;
  bool is_within_a_kernel_ = false;

  std::condition_variable changed_;
  std::list<Waiter> waiters_;
  uint64_t progress_ = 0;  // events carried out, and waits that ended well
  uint64_t visits_ = 0;    // calls in which the program's threads let events happen
  uint64_t idle_polls_ = 0;
  uint64_t abandonments_ = 0;
  std::map<pid_t, Polls> polls_;  // of stuck work, for the watchdog
  bool stalled_ = false;
  struct {
    uint64_t turn = 0;
    std::chrono::steady_clock::time_point last_look;
    int times_asleep = 0;
  } running_callback_;

  bool has_held_work_ = false;
  // Since the latest progress or submission.
  struct {
    uint64_t progress = UINT64_MAX;
    std::chrono::steady_clock::time_point start;
    std::map<pid_t, ThreadTimes> threads;
  } idleness_;

  std::condition_variable wake_monitor_;
  std::vector<pthread_t> threads_;
  pid_t callback_thread_ = 0;
  pid_t monitor_thread_ = 0;
  int threads_at_work_ = 0;
  bool has_callback_thread_ = false;  // or it is being started
  bool has_monitor_ = false;
  bool awaits_standby_ = false;  // to be that monitor
  bool stopping_ = false;
};

}  // namespace hsarr::mock
