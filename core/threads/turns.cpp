#include "core/threads/turns.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <hsarr/api/process.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/check.h"
#include "core/base/old_libc.h"
#include "core/base/variables.h"
#include "core/threads/turns_watcher.h"

namespace hsarr::threads {
namespace {

using Mode = ThreadSlot::Mode;

// In the order of SwitchReason.
constexpr std::string_view kDescriptions[] = {"about to start",
                                              "about to run a handler",
                                              "about to run a callback",
                                              "ending",
                                              "waiting in an HSA call",
                                              "yielding",
                                              "sleeping",
                                              "waiting for another thread's call_once",
                                              "waiting for a semaphore",
                                              "waiting for a condition variable",
                                              "waiting at a barrier",
                                              "waiting for a futex",
                                              "joining a thread",
                                              "waiting for a lock",
                                              "handing over a lock",
                                              "between two calls",
                                              "waiting for a futex",
                                              "spinning",
                                              "blocked in a system call",
                                              "computing",
                                              "blocked in an HSA call"};
static_assert(std::size(kDescriptions) == static_cast<size_t>(SwitchReason::in_call) + 1);

}  // namespace

std::string_view describe(SwitchReason reason) {
  return reason <= SwitchReason::in_call ? kDescriptions[static_cast<size_t>(reason)] : "waiting";
}

bool is_handler(Function callback) {
  return callback == Function::signal_handler || callback == Function::async_function;
}

void ThreadSlot::sleep_until_granted() {
  while (granted.load(std::memory_order_acquire) == 0) {
    syscall(SYS_futex, &granted, FUTEX_WAIT_PRIVATE, 0, nullptr);
  }
}

Turns::Turns() {
  const auto attach =
      reinterpret_cast<SlotListener (*)(Turns*)>(dlsym(RTLD_DEFAULT, "hsarr_use_turns"));
  if (!attach) {
    report_and_exit(kExitTrouble,
                    fmt::format("{} is set, but libhsarr-turns.so is not loaded. Put it before "
                                "hsarr's other libraries in LD_PRELOAD, or use --exact.",
                                kExactVariable));
  }
  on_new_slot_ = attach(this);
}

void Turns::begin(int64_t creation) {
  if (has_begun_.exchange(true)) return;
  const bool was_in_hsarr = std::exchange(thread_state.in_hsarr, true);
  static Turns* const self = this;
  pthread_atfork(nullptr, nullptr, [] {
    std::construct_at(&self->mutex_);
    self->on_ = false;
    self->is_forked_child_ = true;
  });
  on_ = true;
  Watcher::start(*this);  // first, since a damaged log may never give this thread its turn
  add_slot(SwitchReason::start, creation);
  thread_state.slot->in_call = thread_state.opening > 0;
  thread_state.slot->mode = Mode::preemptible;
  thread_state.in_hsarr = was_in_hsarr;
}

void Turns::stop(const Lock& lock) {
  on_ = false;
  while (!runnable_.empty()) grant(lock, *runnable_.front());
  running_ = nullptr;
}

void Turns::add_slot(SwitchReason reason, int64_t result) {
  Lock lock(mutex_);
  ThreadSlot& slot = slots_.emplace_back();
  slot.name = interpose::lineage_of_this_thread();
  slot.thread = gettid();
  slot.reason = reason;
  slot.result = result;
  thread_state.slot = &slot;
  on_new_slot_();
  await_turn(lock, slot);
}

void Turns::give_up(const Lock& lock, ThreadSlot& slot, SwitchReason reason) {
  HSARR_CHECK(lock.owns_lock());
  slot.reason = reason;
  slot.result = 0;
  if (running_ != &slot) return;
  slot.granted = 0;
  lock_waiters_ += reason == SwitchReason::lock ? 1 : 0;
  note_pause(lock, reason);
  running_ = nullptr;
  schedule(lock);
}

void Turns::grant(const Lock& lock, ThreadSlot& slot) {
  HSARR_CHECK(lock.owns_lock() && (!running_ || !is_on()));
  std::erase(runnable_, &slot);
  running_ = &slot;
  ++switch_points_;
  lock_waiters_ -= slot.reason == SwitchReason::lock ? 1 : 0;
  slot.probe.cancel();
  slot.probe.futex_word = nullptr;
  if (slot.mode == Mode::stopped) slot.mode = Mode::preemptible;
  slot.granted.store(1, std::memory_order_release);
  if (&slot != thread_state.slot) syscall(SYS_futex, &slot.granted, FUTEX_WAKE_PRIVATE, 1);
}

void Turns::await_turn(Lock& lock, ThreadSlot& slot) {
  if (!is_on()) return;
  runnable_.push_back(&slot);
  if (!running_) schedule(lock);
  if (running_ == &slot) return;
  lock.unlock();
  slot.sleep_until_granted();
  lock.lock();
}

int64_t Turns::block_outside_the_turn(Lock& lock, ThreadSlot& slot, SwitchReason reason,
                                      const Wait& wait) {
  give_up(lock, slot, reason);
  lock.unlock();
  slot.mode = Mode::detached;  // if the wait is left by an exception, or the thread is cancelled
  const int64_t result = wait.block();
  slot.mode = Mode::in_hsarr;
  lock.lock();
  slot.reason = reason;
  slot.result = result;
  await_turn(lock, slot);
  return result;
}

void Turns::reclaim(ThreadSlot& slot) {
  slot.probe.cancel();
  if (slot.mode.exchange(Mode::in_hsarr) != Mode::detached || !is_on()) return;
  const int saved_errno = errno;
  Lock lock(mutex_);
  await_turn(lock, slot);
  errno = saved_errno;
}

ThreadSlot* Turns::enter_hook() {
  if (!thread_state.slot || thread_state.opening > 0 || !is_programs_call()) return nullptr;
  thread_state.in_hsarr = true;
  reclaim(*thread_state.slot);
  return thread_state.slot;
}

void Turns::leave(ThreadSlot& slot) {
  Mode expected = Mode::in_hsarr;
  slot.mode.compare_exchange_strong(expected, Mode::preemptible);
  thread_state.in_hsarr = false;
}

bool Turns::holds_in_turn(pid_t holder, const void* lock) {
  const Lock guard(mutex_);
  return std::any_of(slots_.begin(), slots_.end(), [&](const ThreadSlot& slot) {
    return slot.thread == holder && slot.awaited_lock != lock;
  });
}

bool Turns::is_awaited(const void* lock) {
  if (lock_waiters_ == 0) return false;
  const Lock guard(mutex_);
  return std::any_of(slots_.begin(), slots_.end(), [&](const ThreadSlot& slot) {
    return &slot != running_ && slot.reason == SwitchReason::lock && slot.awaited_lock == lock;
  });
}

bool Turns::creating_thread() {
  if (this_thread.owner != Owner::program || thread_state.in_hsarr || thread_state.opening > 0)
    return false;
  if (has_begun_ && (!is_on() || !thread_state.slot)) return false;
  thread_state.in_hsarr = true;
  const bool is_programs = !interpose::is_opening_the_runtime();
  if (is_programs && !has_begun_) {
    const int64_t creation = ++creations_;
    if (begins_at(creation)) begin(creation);
  }
  thread_state.in_hsarr = false;
  return is_programs && thread_state.slot;
}

hsa_status_t Turns::open_runtime(hsa_status_t (*init)()) {
  if (this_thread.owner != Owner::program) return init();
  if (thread_state.slot) thread_state.slot->in_call = true;
  ++thread_state.opening;
  const hsa_status_t status = init();
  --thread_state.opening;
  if (ThreadSlot* slot = enter_hook()) {
    slot->in_call = false;
    call_returned(*slot);
    leave(*slot);
  }
  return status;
}

void Turns::thread_started() {
  thread_state.in_hsarr = true;
  add_slot(SwitchReason::start);
  leave(*thread_state.slot);
}

void Turns::thread_ending() {
  ThreadSlot* const slot = thread_state.slot;
  if (!slot || !is_on()) return;
  const bool was_in_hsarr = std::exchange(thread_state.in_hsarr, true);
  reclaim(*slot);
  pause(*slot, SwitchReason::end, {});
  thread_state.slot = nullptr;
  {
    const Lock guard(mutex_);
    if (running_ == slot) running_ = nullptr;
    slots_.remove_if([&](const ThreadSlot& other) { return &other == slot; });
  }
  thread_state.in_hsarr = was_in_hsarr;
}

Turns::HookScope::HookScope(Turns& turns, std::optional<SwitchReason> callback)
    : turns_(turns), outer_(thread_state) {
  thread_state.in_hsarr = true;
  if (!thread_state.slot) {
    turns.add_slot(callback.value_or(SwitchReason::start));
    is_borrowed_ = callback.has_value();
    return;
  }
  // A call that waits outside the turn may still call back.
  is_borrowed_ = callback && slot().mode == Mode::detached && !slot().in_call;
  was_in_call_ = slot().in_call.exchange(false);
  turns.reclaim(slot());
}

Turns::HookScope::~HookScope() {
  if (!is_borrowed_) {
    slot().in_call = was_in_call_;
    turns_.leave(slot());
  } else if (!outer_.slot) {
    turns_.thread_ending();
  } else if (turns_.is_on()) {
    turns_.reclaim(slot());
    turns_.pause(slot(), SwitchReason::end, {});
    slot().mode = Mode::detached;
  }
  thread_state.in_hsarr = outer_.in_hsarr;
}

Turns::PreemptibleScope::PreemptibleScope(Turns& turns, Owner whose) : turns_(turns) {
  thread_state.slot->in_call = whose == Owner::tool;
  thread_state.slot->mode = Mode::preemptible;
  thread_state.in_hsarr = whose == Owner::tool;
}

Turns::PreemptibleScope::~PreemptibleScope() {
  thread_state.in_hsarr = true;
  thread_state.slot->in_call = false;
  turns_.reclaim(*thread_state.slot);
}

}  // namespace hsarr::threads
