// The chooser's state, and what its hooks ask of it.
//
// One lock guards it all. It is taken before the simulator's, and only the watcher and threads that
// have lost their turn ever find it held.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <utility>

#include "core/base/undisturbed.h"
#include "core/chooser/thread.h"
#include "core/schedule/follower.h"

namespace hsarr::chooser {

// NOLINTNEXTLINE(cppcoreguidelines-virtual-class-destructor): it is final, and never destroyed.
class ThreadChooser final : public Chooser {
 public:
  static ThreadChooser& get();
  // The caller's, if it is at a place where it can wait for its turn.
  static Thread* caller() { return is_anywhere_on() ? get().enlist() : nullptr; }
  static bool is_anywhere_on() { return __atomic_load_n(&is_switched_on, __ATOMIC_RELAXED); }

  // ---- thread_chooser.cpp: beginning, pausing and ending ----

  void begin(schedule::RunFile& file) override;
  void end() override;
  bool attach(Device& device) override;
  bool is_on() const override { return is_anywhere_on(); }
  bool follows_a_plan() const override { return is_on() && !is_seeded_; }
  bool can_order_threads() const override;
  bool takes_turns() override;
  bool wait(const Wait& wait) override;
  Nanoseconds now() const override { return Nanoseconds(__atomic_load_n(&now_, __ATOMIC_RELAXED)); }
  void pass_time(Nanoseconds length) override {
    __atomic_add_fetch(&now_, length.count(), __ATOMIC_RELAXED);
  }
  void starting_runtimes_thread() override { this_thread.starts_runtimes_thread = true; }
  void note_sightings_in(schedule::RunFile* file) override;

  // If the command has asked for turns, and the program is known to use HSA or `must`.
  void begin_if_asked(bool must, bool is_at_load = false);
  static void note_switch_point() {
    if (this_thread.is_runtimes && this_thread.depth == 0) get().note_sighting(kSawHandler);
  }
  void note_sighting(const char* what);
  void note_sharing();

  // It is not an option until it has been announced.
  Thread& prepare_thread(Thread& parent, bool is_runtimes);
  void announce_thread(Thread& thread, std::optional<pthread_t> handle);
  // On the new thread. Returns when it has the turn.
  void arrive(Thread& thread, Word* arrived);
  bool has_thread(pthread_t handle) const;  // from a Wait
  void cancel(pthread_t handle);

  void note_locked(Thread& thread, const void* lock);
  void note_unlocked(const void* lock);
  void go_to_sleep_on(Thread& thread, const void* address, uint32_t mask = UINT32_MAX);
  // Returns how many it woke, oldest first.
  int wake(const void* address, int most, uint32_t mask = UINT32_MAX);
  // True for the last thread to come, which has woken the others.
  bool reach_barrier(Thread& thread, const void* barrier, uint32_t count);

  // What a clock read at begin().
  Nanoseconds origin_of(clockid_t clock) const;
  Nanoseconds read_clock();

 private:
  friend class Watcher;
  class Inside;

  struct Option {
    Thread* thread = nullptr;  // or else an event
    size_t event = 0;
    bool is_early_timeout = false;
  };

  ThreadChooser();
  void start(bool has_fixed_clocks);
  void restart_in_child();
  Thread* enlist();
  Thread& add_thread(std::string name);
  void take_in(Thread& thread);
  static void end_thread(void* round);
  void note_unordered(const std::string& what);

  // ---- choice.cpp ----

  // Nobody has the turn. Gives it to a thread, unless all must wait for real time to pass.
  Thread* give_turn();
  bool can_go_on(Thread& thread) const;
  void list_options();
  bool list_options_when_idle();
  std::optional<Nanoseconds> next_deadline() const;
  const Option& choose();
  std::string text_of(const Option& option) const;
  void note_whereabouts(size_t option);
  Thread* carry_out(size_t event);
  void resume(Thread& thread, bool is_early_timeout);
  void note_progress(bool is_real);

  // ---- deadlock.cpp ----

  // What else might act: empty if nothing.
  std::string outsiders(bool is_thorough);
  static bool has_children();
  std::vector<Thread*> awaited_by(const Thread& thread);
  void check_for_circle(Thread& thread);
  void count_idle_round(const Thread& thread, uint64_t weight);
  [[noreturn]] void report_stall(const std::string& headline);
  size_t number_of(const void* lock);

  static constinit bool is_switched_on;

  Word lock_;
  uint64_t era_ = 0;
  pthread_key_t end_key_{};
  Device* device_ = nullptr;
  schedule::RunFile* file_ = nullptr;
  schedule::RunFile* file_for_sightings_ = nullptr;
  std::set<std::string_view> sightings_;
  std::optional<schedule::Follower> follower_;
  bool is_seeded_ = false;  // under --seed: nobody is preempted, and waiting takes real time
  bool reports_stalls_ = true;
  bool shares_memory_ = false;
  pid_t watcher_ = 0;

  std::list<Thread> threads_;    // oldest first
  std::list<Thread> unstarted_;  // and those of earlier eras, which may still be in use
  Thread* running_ = nullptr;
  Thread* latest_ = nullptr;  // to have had the turn, if it still lives
  std::string latest_anchor_;
  pid_t vanishing_ = 0;  // it has ended, but may still be running the C library's code
  size_t adopted_ = 0;
  uint64_t switch_points_ = 0;
  uint64_t sleeps_ = 0;

  Device::View view_;
  std::vector<Option> options_;
  std::vector<schedule::Option> texts_;
  bool latest_goes_on_ = false;
  bool device_acted_last_ = false;
  bool kernel_goes_on_ = false;
  uint64_t events_ = 0;
  uint64_t progress_ = 0;

  int64_t now_ = 0;
  Nanoseconds realtime_origin_{};
  Nanoseconds monotonic_origin_{};
  Nanoseconds boot_origin_{};
  Nanoseconds stolen_time_{};
  // Since a wait last ended otherwise than by time.
  Nanoseconds idle_since_{};
  uint64_t idle_rounds_ = 0;
  uint64_t futile_rounds_ = 0;
  uint64_t looks_for_outsiders_ = 0;

  std::map<const void*, size_t> lock_numbers_;
  std::map<const void*, uint32_t> barriers_;
  std::set<std::string> unordered_;
};

// Holds the chooser's lock, unseen by hooks, by cancellation and by ThreadSanitizer.
class ThreadChooser::Inside : Aside {
 public:
  explicit Inside(ThreadChooser& chooser);
  ~Inside();

  // While one lives, ThreadSanitizer takes no lock for an order between threads.
  struct Unordered {
    Unordered();
    ~Unordered();
  };

 private:
  const Undisturbed undisturbed_;
  ThreadChooser& chooser_;
};

}  // namespace hsarr::chooser
