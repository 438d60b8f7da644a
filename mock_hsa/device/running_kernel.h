// A kernel that really executes, from its packet's arrival until it is over or its queue is gone.
//
// Under the automatic policy it runs on threads of its own, without the runtime's lock. Under the
// others each slice is an event, which whoever carries it out runs, so that the order repeats.
#pragma once

#include "core/gpu/interpreter/cores.h"
#include "mock_hsa/device/task.h"

namespace hsarr::mock {

struct RunningKernel {
  RunningKernel() = default;
  ~RunningKernel() { execution->cancel(); }
  RunningKernel(const RunningKernel&) = delete;
  RunningKernel& operator=(const RunningKernel&) = delete;

  std::shared_ptr<gpu::Execution> execution;
  // Tells the user why it has failed, and gives the error that its queue has from that, if any.
  std::function<std::optional<hsa_status_t>(const gpu::Failure&)> report;
  bool is_in_background = false;
};

// The threads of the automatic policy, and the core that events use.
class KernelRunner : public Part {
 public:
  void run_slice(RunningKernel& kernel);
  void run_in_background(RunningKernel& kernel);
  // Without the lock, because tools wrap pthread_create.
  void start_threads(Locked& runtime);
  bool owns(pid_t thread) const { return cores_ && cores_->owns(thread); }

 private:
  void stop(Locked& runtime) override;
  void forked() override;

  std::unique_ptr<gpu::Core> core_;
  std::unique_ptr<gpu::Cores> cores_;
  bool has_threads_ = false;
};

}  // namespace hsarr::mock
