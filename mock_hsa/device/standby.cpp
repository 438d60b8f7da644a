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
    if (!standby.is_there()) return nullptr;
    auto* const scheduler = runtime->find_part<Scheduler>();
    if (scheduler && scheduler->awaits_standby_ &&
        std::exchange(waiting_runtime, runtime->generation()) == runtime->generation()) {
      scheduler->awaits_standby_ = false;
      scheduler->serve_as_monitor(runtime);
    }
  }
}

void Standby::start(Locked& runtime) {
  if (is_there()) return;
  // What is there may be a parent's.
  std::construct_at(this)->process_ = getpid();
  runtime.while_unlocked([&] { thread_ = start_own_thread(run, this); });
}

void Standby::dismiss(Locked& runtime) {
  if (!is_there()) return;
  process_ = 0;
  runtime.while_unlocked([&] { pthread_join(thread_, nullptr); });
}

void stand_by() {
  Locked runtime(kOpenOrNot);
  runtime->address_space.keep_first_pages();
  Standby::get().start(runtime);
}

void dismiss_standby() {
  Locked runtime(kOpenOrNot);
  Standby::get().dismiss(runtime);
}

}  // namespace hsarr::mock
