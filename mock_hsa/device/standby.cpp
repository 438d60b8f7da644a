#include "mock_hsa/device/standby.h"

#include "mock_hsa/device/scheduler.h"

namespace hsarr::mock {

void* Standby::run(void* self) {
  auto& standby = *static_cast<Standby*>(self);
  standby.thread_id_ = gettid();
  std::optional<uint64_t> waiting_runtime;
  while (true) {
    {
      std::unique_lock<std::mutex> resting(standby.resting_);
      standby.rest_.wait_for(resting, std::chrono::milliseconds(2));
    }
    Locked runtime(kOpenOrNot);
    if (!standby.is_allowed()) return nullptr;
    auto* const scheduler = runtime->find_part<Scheduler>();
    if (scheduler && scheduler->awaits_standby_ &&
        std::exchange(waiting_runtime, runtime->generation()) == runtime->generation()) {
      scheduler->awaits_standby_ = false;
      scheduler->serve_as_monitor(runtime);
    }
  }
}

void Standby::allow() {
  // What is there may be a parent's.
  if (!is_allowed()) std::construct_at(this)->process_ = getpid();
}

void Standby::start(Locked& runtime) {
  if (std::exchange(is_started_, true)) return;
  pthread_t thread{};
  runtime.while_unlocked([&] { thread = start_own_thread(run, this); });
  thread_ = thread;
}

void Standby::dismiss(Locked& runtime) {
  if (!is_allowed()) return;
  process_ = 0;
  if (const std::optional<pthread_t> thread = std::exchange(thread_, {}))
    runtime.while_unlocked([&] { pthread_join(*thread, nullptr); });
}

void keep_monitor_between_runtimes(bool keep) {
  Locked runtime(kOpenOrNot);
  keep ? Standby::get().allow() : Standby::get().dismiss(runtime);
}

}  // namespace hsarr::mock
