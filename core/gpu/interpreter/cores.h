// Threads that give slices to executions, in turn, until those are over.
#pragma once

#include <sys/types.h>

#include <condition_variable>
#include <functional>
#include <list>
#include <thread>

#include "core/gpu/interpreter/execution.h"

namespace hsarr::gpu {

// About a millisecond's worth of instructions.
constexpr int64_t kSliceBudget = 128 << 10;

// HSARR_KERNEL_THREADS, or else one for each processor that the process may use.
size_t wanted_thread_count();

class Cores {
 public:
  // One of the threads calls `on_end` after each execution, with no lock held.
  explicit Cores(std::function<void()> on_end = {}) : on_end_(std::move(on_end)) {}
  // Leaves unfinished executions as they are.
  ~Cores();

  void add(std::shared_ptr<Execution> execution);

  // Until there are so many. They take no signals. Throws std::system_error.
  void start_threads(size_t count);
  bool owns(pid_t thread) const;

 private:
  void serve();

  std::function<void()> on_end_;
  mutable std::mutex lock_;
  std::condition_variable changed_;
  std::list<std::shared_ptr<Execution>> executions_;
  std::vector<std::thread> threads_;
  std::vector<pid_t> thread_ids_;
  bool is_stopping_ = false;
};

}  // namespace hsarr::gpu
