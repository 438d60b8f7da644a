#include "core/threads/turns.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <hsarr/api/process.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/variables.h"
#include "core/threads/turns_watcher.h"

namespace hsarr::threads {
namespace {

using Hold = Seat::Hold;

// In the order of Why.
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
static_assert(std::size(kDescriptions) == static_cast<size_t>(Why::in_call) + 1);

}  // namespace

std::string_view describe(Why why) {
  return why <= Why::in_call ? kDescriptions[static_cast<size_t>(why)] : "waiting";
}

bool is_handler(Function callback) {
  return callback == Function::signal_handler || callback == Function::async_function;
}

void Seat::sleep_until_granted() {
  while (granted.load(std::memory_order_acquire) == 0) {
    syscall(SYS_futex, &granted, FUTEX_WAIT_PRIVATE, 0, nullptr);
  }
}

Turns::Turns() {
  const auto attach = reinterpret_cast<Notice (*)(Turns*)>(dlsym(RTLD_DEFAULT, "hsarr_use_turns"));
  if (!attach) {
    report_and_exit(kExitTrouble,
                    fmt::format("{} is set, but libhsarr-turns.so is not loaded. Put it before "
                                "hsarr's other libraries in LD_PRELOAD, or use --exact.",
                                kExactVariable));
  }
  notice_end_of_thread_ = attach(this);
}

void Turns::begin(int64_t creation) {
  if (has_begun_.exchange(true)) return;
  const bool was_inside = std::exchange(presence.inside, true);
  // A forked child has lost the other threads, and takes no turns.
  static Turns* const self = this;
  pthread_atfork(nullptr, nullptr, [] {
    std::construct_at(&self->lock_);
    self->on_ = false;
    self->is_forked_child_ = true;
  });
  on_ = true;
  take_seat(Why::start, creation);
  Watcher::start(*this);
  presence.seat->in_call = presence.opening > 0;
  presence.seat->hold = Hold::exposed;
  presence.inside = was_inside;
}

void Turns::stop() {
  on_ = false;
  while (!waiting_.empty()) grant(*waiting_.front());
  holder_ = nullptr;
}

void Turns::take_seat(Why why, int64_t result) {
  Lock lock(lock_);
  Seat& seat = seats_.emplace_back();
  seat.name = interpose::lineage_of_this_thread();
  seat.thread = gettid();
  seat.why = why;
  seat.result = result;
  presence.seat = &seat;
  notice_end_of_thread_();
  await_turn(lock, seat);
}

void Turns::give_up(Seat& seat, Why why) {
  seat.why = why;
  seat.result = 0;
  if (holder_ != &seat) return;
  seat.granted = 0;
  contenders_ += why == Why::lock ? 1 : 0;
  note_pause(why);
  holder_ = nullptr;
  hand_over();
}

void Turns::grant(Seat& seat) {
  std::erase(waiting_, &seat);
  holder_ = &seat;
  ++points_;
  contenders_ -= seat.why == Why::lock ? 1 : 0;
  seat.probe = Why::start;
  seat.futex_word = nullptr;
  if (seat.hold == Hold::frozen) seat.hold = Hold::exposed;
  seat.granted.store(1, std::memory_order_release);
  if (&seat != presence.seat) syscall(SYS_futex, &seat.granted, FUTEX_WAKE_PRIVATE, 1);
}

void Turns::await_turn(Lock& lock, Seat& seat) {
  if (!is_on()) return;
  waiting_.push_back(&seat);
  if (!holder_) hand_over();
  if (holder_ == &seat) return;
  lock.unlock();
  seat.sleep_until_granted();
  lock.lock();
}

int64_t Turns::block_outside_the_turn(Lock& lock, Seat& seat, Why why, const Wait& wait) {
  give_up(seat, why);
  lock.unlock();
  seat.hold = Hold::lost;  // if the wait is left by an exception, or the thread is cancelled
  const int64_t result = wait.block();
  seat.hold = Hold::guarded;
  lock.lock();
  seat.why = why;
  seat.result = result;
  await_turn(lock, seat);
  return result;
}

void Turns::reclaim(Seat& seat) {
  seat.probe = Why::start;
  if (seat.hold.exchange(Hold::guarded) != Hold::lost || !is_on()) return;
  const int saved_errno = errno;
  Lock lock(lock_);
  await_turn(lock, seat);
  errno = saved_errno;
}

Seat* Turns::enter_hook() {
  if (!presence.seat || presence.opening > 0 || !is_programs_call()) return nullptr;
  presence.inside = true;
  reclaim(*presence.seat);
  return presence.seat;
}

void Turns::leave(Seat& seat) {
  Hold guarded = Hold::guarded;
  seat.hold.compare_exchange_strong(guarded, Hold::exposed);
  presence.inside = false;
}

bool Turns::holds_in_turn(pid_t owner, const void* lock) {
  const Lock guard(lock_);
  return std::any_of(seats_.begin(), seats_.end(), [&](const Seat& seat) {
    return seat.thread == owner && seat.lock_in_play != lock;
  });
}

bool Turns::is_awaited(const void* lock) {
  if (contenders_ == 0) return false;
  const Lock guard(lock_);
  return std::any_of(seats_.begin(), seats_.end(), [&](const Seat& seat) {
    return &seat != holder_ && seat.why == Why::lock && seat.lock_in_play == lock;
  });
}

bool Turns::creating_thread() {
  if (this_thread.owner != Owner::program || presence.inside || presence.opening > 0) return false;
  if (has_begun_ && (!is_on() || !presence.seat)) return false;
  presence.inside = true;
  const bool is_programs = !interpose::is_opening_the_runtime();
  if (is_programs && !has_begun_) {
    const int64_t creation = ++creations_;
    if (begins_at(creation)) begin(creation);
  }
  presence.inside = false;
  return is_programs && presence.seat;
}

hsa_status_t Turns::open_runtime(hsa_status_t (*init)()) {
  if (this_thread.owner != Owner::program) return init();
  if (presence.seat) presence.seat->in_call = true;
  ++presence.opening;
  const hsa_status_t status = init();
  --presence.opening;
  if (Seat* seat = enter_hook()) {
    seat->in_call = false;
    call_returned(*seat);
    leave(*seat);
  }
  return status;
}

void Turns::thread_started() {
  presence.inside = true;
  take_seat(Why::start);
  leave(*presence.seat);
}

void Turns::thread_ending() {
  Seat* const seat = presence.seat;
  if (!seat || !is_on()) return;
  const bool was_inside = std::exchange(presence.inside, true);
  reclaim(*seat);
  pause(*seat, Why::end, {});
  presence.seat = nullptr;
  {
    const Lock guard(lock_);
    if (holder_ == seat) holder_ = nullptr;
    seats_.remove_if([&](const Seat& other) { return &other == seat; });
  }
  presence.inside = was_inside;
}

Turns::Visit::Visit(Turns& turns, std::optional<Why> callback) : turns_(turns), outer_(presence) {
  presence.inside = true;
  if (!presence.seat) {
    turns.take_seat(callback.value_or(Why::start));
    is_borrowed_ = callback.has_value();
    return;
  }
  // A call that waits outside the turn may still call back.
  is_borrowed_ = callback && seat().hold == Hold::lost && !seat().in_call;
  was_in_call_ = seat().in_call.exchange(false);
  turns.reclaim(seat());
}

Turns::Visit::~Visit() {
  if (!is_borrowed_) {
    seat().in_call = was_in_call_;
    turns_.leave(seat());
  } else if (!outer_.seat) {
    turns_.thread_ending();
  } else if (turns_.is_on()) {
    turns_.reclaim(seat());
    turns_.pause(seat(), Why::end, {});
    seat().hold = Hold::lost;
  }
  presence.inside = outer_.inside;
}

Turns::Exposure::Exposure(Turns& turns, Owner whose) : turns_(turns) {
  presence.seat->in_call = whose == Owner::tool;
  presence.seat->hold = Hold::exposed;
  presence.inside = whose == Owner::tool;
}

Turns::Exposure::~Exposure() {
  presence.inside = true;
  presence.seat->in_call = false;
  turns_.reclaim(*presence.seat);
}

}  // namespace hsarr::threads
