#include "mock_hsa/device/running_kernel.h"

#include <hsarr/api/process.h>

#include "mock_hsa/device/scheduler.h"

namespace hsarr::mock {

void KernelRunner::run_slice(RunningKernel& kernel) {
  if (!core_) core_ = std::make_unique<gpu::Core>();
  kernel.execution->run_slice(*core_, gpu::kSliceBudget);
}

void KernelRunner::run_in_background(RunningKernel& kernel) {
  if (std::exchange(kernel.is_in_background, true)) return;
  // The runtime does not close before these threads have ended.
  const auto on_end = [] { Locked(kOpenOrNot)->part<Scheduler>().notify(); };
  if (!cores_) cores_ = std::make_unique<gpu::Cores>(on_end);
  cores_->add(kernel.execution);
}

void KernelRunner::start_threads(Locked& runtime) try {
  if (!cores_ || std::exchange(has_threads_, true)) return;
  runtime.while_unlocked([&] { cores_->start_threads(gpu::wanted_thread_count()); });
} catch (const std::system_error& error) {
  report_and_exit(kExitTrouble, std::string("cannot start a thread: ") + error.what());
}

// The scheduler is older, so it has stopped, and nothing starts any more.
void KernelRunner::stop(Locked& runtime) {
  runtime.while_unlocked([cores = std::move(cores_)]() mutable { cores.reset(); });
}

// The parent's threads, and their locks, are left as they are.
void KernelRunner::forked() {
  std::ignore = cores_.release();
  has_threads_ = false;
}

}  // namespace hsarr::mock
