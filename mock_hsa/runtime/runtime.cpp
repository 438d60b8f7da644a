#include "mock_hsa/runtime/runtime.h"

#include <hsarr/api/process.h>
#include <pthread.h>

#include <thread>

namespace hsarr::mock {

// A child gets a consistent copy of everything, and an unlocked lock.
Runtime::Runtime() {
  parts_.reserve(64);  // so that a signal handler never finds them being moved
  pthread_atfork([] { immortal<Runtime>().mutex_.lock(); },
                 [] { immortal<Runtime>().mutex_.unlock(); },
                 [] {
                   auto& runtime = immortal<Runtime>();
                   for (const auto& [key, state] : runtime.parts_) state->forked();
                   runtime.mutex_.unlock();
                 });
}

const Settings& Runtime::settings() {
  if (!settings_) settings_ = Settings::from_environment();
  return *settings_;
}

Settings& Runtime::change_settings() {
  if (!settings_) settings_ = Settings::from_environment();
  settings_changed_ = true;
  return *settings_;
}

void Runtime::forget_settings() {
  settings_.reset();
  settings_changed_ = false;
}

void Runtime::open() {
  if (!settings_changed_) settings_ = Settings::from_environment();
  objects.clear();
  leaks_at_close.clear();
  phase_ = Phase::open;
}

void Runtime::begin_closing() {
  phase_ = Phase::closing;
  for (const auto& [key, state] : parts_) state->closing();
}

void Runtime::close(Locked& self) {
  // NOLINTNEXTLINE(modernize-loop-convert): a handler that is still running may add a part.
  for (size_t at = 0; at < parts_.size(); ++at) parts_[at].second->stop(self);
  leaks_at_close = objects.leaks();
  objects.destroy_all();
  while (!parts_.empty()) {
    const std::unique_ptr<Part> last = std::move(parts_.back().second);
    parts_.pop_back();
  }
  address_space.release_all();
  deferred = nullptr;
  chooser = nullptr;
  phase_ = Phase::closed;
  ++generation_;
}

constinit thread_local bool Locked::in_use_here = false;

void Locked::lock() {
  was_in_use_ = std::exchange(in_use_here, true);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  was_in_use_ ? lock_in_signal_handler() : unique_lock::lock();
}

// The thread may have the lock, or may only have been waiting for it.
void Locked::lock_in_signal_handler() {
  using enum api::Domain;
  const api::Domain domain =
      current_call == api::Function::count ? none : api::info(current_call).domain;
  for (const api::Domain of_machine :
       {system, agent, cache, isa, wavefront, pool, region, agent_pool}) {
    if (domain == of_machine) return;
  }
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(5);
  for (; std::chrono::steady_clock::now() < deadline; std::this_thread::yield()) {
    if (try_lock()) return;
  }
  report_and_exit(kExitTrouble,
                  "a signal handler interrupted an HSA call and made another, which the simulator "
                  "allows only for questions about the machine or the time, and for signals' "
                  "values. Block the signal around HSA "
                  "calls, or do this outside the handler.");
}

bool Locked::wait_for_turn(chooser::Wait wait) {
  chooser::Chooser* const chooser = runtime_.chooser;
  if (!chooser) return false;
  const auto is_over = std::move(wait.is_over);
  const auto describe = std::move(wait.describe);
  wait.is_over = [&] { return with_runtime_for_chooser([&](Runtime&) { return is_over(); }); };
  if (describe)
    wait.describe = [&] { return with_runtime_for_chooser([&](Runtime&) { return describe(); }); };
  unlock();
  const bool takes_turns = chooser->takes_turns();
  if (takes_turns) chooser->wait(wait);
  lock();
  return takes_turns;
}

void Locked::await(std::condition_variable& condition, const std::function<bool()>& is_over,
                   const char* what, chooser::Manner manner) {
  while (!is_over()) {
    if (!wait_for_turn({.what = what, .is_over = is_over, .manner = manner}))
      return condition.wait(*this, is_over);
  }
}

Locked::Locked(OpenOrNot) : Locked(immortal<Runtime>()) {}

Locked::Locked() : Locked(kOpenOrNot) {
  require(runtime_.is_open(), "the runtime is not initialised", HSA_STATUS_ERROR_NOT_INITIALIZED);
}

}  // namespace hsarr::mock
