// Something that does work in order, one piece at a time: a hardware queue or a copy engine.
#pragma once

#include "mock_hsa/device/task.h"

namespace hsarr::mock {

struct Job {
  Task task;
  uint64_t index = 0;                     // on its engine
  hsa_kernel_dispatch_packet_t packet{};  // of a dispatch
  bool timed = false;                     // its times go into its completion signal
  bool urgent = false;                    // neither a hold nor a policy delays it
  bool started = false;
  uint64_t start = 0;

  uint64_t end() const { return start + task.duration; }
};

class Engine {
 public:
  Engine(Runtime& runtime, std::string label) : runtime_(runtime), label_(std::move(label)) {}
  virtual ~Engine() = default;

  void push(Job job);
  // The oldest unfinished job, or null.
  Job* head();
  // Starts the head if its dependencies hold, and says whether it has started.
  bool try_start(Job& job);
  // Finishes the head, which has started. False if it is a kernel that needs more slices than the
  // one that it has now had.
  bool retire();

  // Whether the job must really take its duration, or a tool would find its end in the future.
  bool is_timed_by_tool(const Job& job) const;

  // `queue#1 packet 3 (dispatch)`
  std::string describe(const Job& job) const;
  // What unfinished work has the signal as a dependency or as its completion. Empty if none.
  virtual std::string user_of(hsa_signal_t signal) const;
  // What it has to do and why it does not, for the watchdog. Empty if it has nothing to do.
  virtual std::string explain();

  bool held = false;

 protected:
  // May push a job.
  virtual void refill() {}
  // After the job's effect, and before its completion signal changes.
  virtual void retiring(const Job& /*job*/) {}
  // After that signal has changed.
  virtual void retired(const Job& /*job*/) {}
  // Its kernel has failed, and never completes.
  virtual void halt(std::optional<hsa_status_t> /*error*/) {}

  static bool uses(const Task& task, hsa_signal_t signal);

  Runtime& runtime_;
  std::string label_;
  std::deque<Job> jobs_;

 private:
  void signal_completion(const Job& job);

  uint64_t free_at_ = 0;
};

}  // namespace hsarr::mock
