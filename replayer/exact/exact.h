// Replay under --exact: hands out the log's turns, and holds every call to the log's next record.
// It sits around the default replay, which still matches work and restores memory.
//
// HSA calls, callbacks and the ends of threads must match. Other switch points may come and go,
// because the program's thread also runs code that is not the program's, such as a tool's markers:
// a wait that the log lacks really waits, and a pause that the thread has passed is taken late.
//
// Handlers run on threads of the replayer's. The simulator has one thread for all handlers, and if
// the program's waited there for its turn, those of the tools could not run.
#pragma once

#include "core/threads/turns.h"
#include "replayer/exact/exact_results.h"

namespace hsarr::replayer {

class ExactReplay final : public threads::Turns {
 public:
  using OnCallback = Word (*)(const interpose::Callback&);

  // `choose` gives the path of this process's log, and claims it.
  ExactReplay(std::string family, std::function<std::string()> choose);

  // Throws log::Error.
  void runtime_opening();
  void runtime_opened(interpose::RuntimeFacts& facts, OnCallback inner);
  void expect_end();

  Word around_call(Function function, Word* args, ExactResults::Inner inner);
  Word around_callback(const interpose::Callback& callback);

  int64_t pause(threads::ThreadSlot& slot, threads::SwitchReason reason,
                const threads::Wait& wait) override;
  int64_t read_clock(threads::ThreadSlot& slot, int clock, int64_t nanoseconds) override;

 private:
  using ThreadSlot = threads::ThreadSlot;
  using SwitchReason = threads::SwitchReason;

  bool begins_at(int64_t creation) override;
  void note_pause(const Lock& lock, SwitchReason reason) override;
  void schedule(const Lock& lock) override;
  int timeout_factor(const Lock& lock) override;
  void tick(const Lock& lock) override;
  void call_returned(ThreadSlot& slot) override;

  void open_log();
  void run_handlers();
  void run_handler();

  // All of these need the lock.
  std::optional<SwitchReason> next_pause() const;
  void advance();
  void take_pause(Lock& lock, ThreadSlot& slot);
  void reach_call(Lock& lock, ThreadSlot& slot);
  void match(Lock& lock, Function function, const Word* args, Step& step);
  [[noreturn]] void diverge(const std::string& actual, const std::string& difference);
  [[noreturn]] void report_stall();

  std::string family_;
  std::function<std::string()> choose_;
  std::optional<ExactLog> log_;
  std::optional<int64_t> first_creation_;  // at which the recording's turns began
  std::chrono::nanoseconds watchdog_;
  ExactResults results_;
  OnCallback inner_callback_ = nullptr;
  std::map<int, int64_t> clocks_;
  std::atomic<uint32_t> handlers_due_ = 0;
  bool is_handler_requested_ = false;
  int idle_handler_threads_ = 0;
  std::atomic<bool> has_warned_of_fork_ = false;

  std::optional<SwitchReason> unrecorded_wait_;  // that the running thread is in
  uint64_t points_at_tick_ = 0;
  uint64_t processor_time_ = 0;
  std::chrono::nanoseconds stalled_for_{};
};

}  // namespace hsarr::replayer
