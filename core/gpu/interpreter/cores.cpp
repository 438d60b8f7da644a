#include "core/gpu/interpreter/cores.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

namespace hsarr::gpu {
namespace {

// Nothing tells a kernel that waits when the host has answered.
constexpr std::chrono::microseconds kPauseWhileWaiting{100};

}  // namespace

size_t wanted_thread_count() {
  static const size_t count = [] {
    const size_t processors = std::max(1U, std::thread::hardware_concurrency());
    const char* const text = std::getenv("HSARR_KERNEL_THREADS");
    const size_t wanted = text ? std::strtoul(text, nullptr, 10) : 0;
    return wanted == 0 ? processors : std::min(wanted, processors);
  }();
  return count;
}

Cores::~Cores() {
  {
    const std::lock_guard guard(lock_);
    is_stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Cores::add(std::shared_ptr<Execution> execution) {
  const std::lock_guard guard(lock_);
  executions_.push_back(std::move(execution));
  changed_.notify_all();
}

void Cores::start_threads(size_t count) {
  while (threads_.size() < count) threads_.emplace_back(&Cores::serve, this);
}

bool Cores::owns(pid_t thread) const {
  const std::lock_guard guard(lock_);
  return std::ranges::count(thread_ids_, thread) != 0;
}

void Cores::serve() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  pthread_setname_np(pthread_self(), "hsarr-kernels");
  const auto core = std::make_unique<Core>();
  std::unique_lock guard(lock_);
  thread_ids_.push_back(static_cast<pid_t>(syscall(SYS_gettid)));
  for (size_t waiting = 0;;) {
    changed_.wait(guard, [&] { return is_stopping_ || !executions_.empty(); });
    if (is_stopping_) return;
    const std::shared_ptr<Execution> execution = executions_.front();
    executions_.splice(executions_.end(), executions_, executions_.begin());
    guard.unlock();
    waiting = execution->run_slice(*core, kSliceBudget) ? 0 : waiting + 1;
    guard.lock();
    if (!execution->is_over()) {
      if (waiting >= executions_.size()) changed_.wait_for(guard, kPauseWhileWaiting);
    } else if (executions_.remove(execution) != 0 && on_end_) {
      guard.unlock();
      on_end_();
      guard.lock();
    }
  }
}

}  // namespace hsarr::gpu
