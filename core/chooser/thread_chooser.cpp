#include "core/chooser/thread_chooser.h"

#include <fmt/format.h>
#include <hsarr/api/process.h>

#include <algorithm>

#include "core/base/libraries.h"
#include "core/base/own_mutex.h"
#include "core/base/sanitizer.h"
#include "core/base/variables.h"
#include "core/chooser/real.h"
#include "core/chooser/watcher.h"
#include "core/inspect/activity.h"

namespace hsarr::chooser {
namespace {

using namespace std::chrono_literals;

constexpr Nanoseconds kTimeOfASwitchPoint = 1us;
constexpr Nanoseconds kTimeOfAClockRead = 50ns;
// So many in one turn are taken for a loop that waits for somebody else.
constexpr uint32_t kPollsOfALoop = 16;
constexpr uint32_t kPausesOfALoop = 1000;

// A program that seeds its random numbers from the clock then draws the same in every run.
constexpr Nanoseconds kFixedRealtime = 1'800'000'000s;
constexpr Nanoseconds kFixedUptime = 100'000s;

const Wait& starting() {
  static const Wait& kStarting = *new Wait{.what = "start"};
  return kStarting;
}

Nanoseconds next_second_of(clockid_t clock) {
  timespec time{};
  raw_call(SYS_clock_gettime, clock, reinterpret_cast<long>(&time), 0);
  return std::chrono::seconds(time.tv_sec + 1);
}

// An ended thread still frees its stack and its part of the heap, which the next may get.
void await_vanishing(pid_t thread) {
  constexpr int kMostLooks = 200'000;
  const pid_t process = getpid();
  if (thread == 0 || thread == process) return;
  for (int looks = 0; looks < kMostLooks && raw_call(SYS_tgkill, process, thread, 0) == 0; ++looks)
    raw_call(SYS_sched_yield, 0, 0, 0);
}

// They are not if the kit is only a dependency of another library, and so comes after the C
// library.
bool are_hooks_in_use() {
  OwnMutex mutex;
  const int depth = this_thread.depth;
  reinterpret_cast<decltype(&pthread_mutex_lock)>(dlsym(RTLD_DEFAULT, "pthread_mutex_lock"))(
      mutex.native_handle());
  const bool is_hooked = std::exchange(this_thread.depth, depth + 1) != depth;
  mutex.unlock();
  this_thread.depth = depth;
  return is_hooked;
}

[[gnu::constructor]] void begin_at_load() {
  find_hidden_functions();
  ThreadChooser::get().begin_if_asked(false, true);
}

}  // namespace

constinit thread_local ThisThread this_thread;
constinit bool ThreadChooser::is_switched_on = false;

HOOK Chooser* hsarr_chooser() { return &ThreadChooser::get(); }

ThreadChooser::Inside::Inside(ThreadChooser& chooser) : chooser_(chooser) {
  hide_accesses_from_sanitizer(true);
  chooser_.lock_.lock();
}

ThreadChooser::Inside::~Inside() {
  chooser_.lock_.unlock();
  hide_accesses_from_sanitizer(false);
}

ThreadChooser::Inside::Unordered::Unordered() { hide_locks_from_sanitizer(true); }
ThreadChooser::Inside::Unordered::~Unordered() { hide_locks_from_sanitizer(false); }

ThreadChooser& ThreadChooser::get() {
  // Made before there is a second thread. A guarded static would order threads for a sanitizer.
  static constinit ThreadChooser* chooser = nullptr;
  if (!chooser) chooser = new ThreadChooser;
  return *chooser;
}

ThreadChooser::ThreadChooser() = default;

void ThreadChooser::begin_if_asked(bool must, bool is_at_load) {
  static constinit bool has_begun = false;
  const char* const path = std::getenv(schedule::kRunFileVariable);
  if (has_begun || is_on() || this_thread.depth != 0 ||
      !(path || hsarr::is_switched_on(kSeededTurnsVariable)))
    return;
  const Aside aside;
  const auto uses_hsa = [](const dl_phdr_info& library) {
    const std::string_view file = library.dlpi_name;
    return needs(library, "libhsa-runtime64.so") && !is_rocr(library) &&
           !inspect::is_hsarrs_library(file.substr(file.rfind('/') + 1)) &&
           !file.ends_with("/libhsa-runtime64.so") && !file.ends_with("aqlprofile64.so.1");
  };
  if (!must && loaded_libraries(uses_hsa).empty()) return;
  has_begun = true;
  is_seeded_ = !path;
  try {
    if (path) file_ = new schedule::RunFile(path);
  } catch (const std::system_error&) {
    report_and_exit(kExitTrouble, "the hsarr command that holds this run's schedule has ended");
  }
  start(is_at_load && !is_seeded_);
}

void ThreadChooser::begin(schedule::RunFile& file) {
  end();
  const Aside aside;
  file_ = &file;
  is_seeded_ = false;
  start(false);
}

void ThreadChooser::start(bool has_fixed_clocks) {
  if (era_++ == 0) {
    inspect::find_unstoppable_code();
    starting();
    pthread_key_create(&end_key_, end_thread);
    pthread_atfork(nullptr, nullptr, [] { get().restart_in_child(); });
  }
  if (file_ && file_->claim()) {
    follower_.emplace(*file_);
  } else if (file_) {
    note_unordered("several processes used HSA at once, and only one follows the schedule");
  }
  const char* const watchdog = std::getenv("HSARR_WATCHDOG");
  reports_stalls_ = !is_seeded_ || !watchdog || std::strtod(watchdog, nullptr) != 0;
  now_ = 0;
  realtime_origin_ = has_fixed_clocks ? kFixedRealtime : next_second_of(CLOCK_REALTIME);
  monotonic_origin_ = has_fixed_clocks ? kFixedUptime : next_second_of(CLOCK_MONOTONIC);
  boot_origin_ = has_fixed_clocks ? kFixedUptime : next_second_of(CLOCK_BOOTTIME);
  running_ = latest_ = &add_thread("main");
  running_->state = Thread::State::running;
  take_in(*running_);
  if (watcher_ == 0) watcher_ = Watcher::start(*this);
  const auto is_another = [&](pid_t id) {
    return id != running_->id && id != watcher_ && inspect::is_there_to_stay(id);
  };
  if (!has_fixed_clocks && std::ranges::any_of(inspect::list_threads(), is_another))
    note_unordered("threads that were started before HSA was first used");
  const Inside inside(*this);
  __atomic_store_n(&is_switched_on, true, __ATOMIC_RELAXED);
}

void ThreadChooser::end() {
  // ThreadSanitizer sleeps for a second at the exit of a process that has other threads.
  if (under_thread_sanitizer() && watcher_ != 0) {
    Watcher::stop();
    await_vanishing(std::exchange(watcher_, 0));
  }
  const Inside inside(*this);
  if (!is_on()) return;
  __atomic_store_n(&is_switched_on, false, __ATOMIC_RELAXED);
  for (Thread& thread : threads_) thread.turn.raise();
  unstarted_.splice(unstarted_.end(), threads_);
  follower_.reset();
  file_ = nullptr;
  running_ = latest_ = nullptr;
  device_acted_last_ = kernel_goes_on_ = shares_memory_ = false;
  adopted_ = events_ = idle_rounds_ = futile_rounds_ = looks_for_outsiders_ = 0;
  stolen_time_ = idle_since_ = {};
  lock_numbers_.clear();
  barriers_.clear();
  unordered_.clear();
}

// The child's one thread goes on in the default order.
void ThreadChooser::restart_in_child() {
  lock_ = {};
  watcher_ = vanishing_ = 0;
  if (!is_on()) return;
  const Aside aside;
  follower_.reset();
  shares_memory_ = true;
  unstarted_.splice(unstarted_.end(), threads_);
  running_ = latest_ = &add_thread("main");
  running_->state = Thread::State::running;
  take_in(*running_);
}

bool ThreadChooser::attach(Device& device) {
  begin_if_asked(true);
  const Inside inside(*this);
  device_ = &device;
  return is_on();
}

Thread& ThreadChooser::add_thread(std::string name) {
  Thread& thread = threads_.emplace_back();
  thread.name = std::move(name);
  thread.handle = pthread_self();
  return thread;
}

// Makes it the caller's.
void ThreadChooser::take_in(Thread& thread) {
  thread.id = gettid();
  this_thread.thread = &thread;
  this_thread.era = era_;
  pthread_setspecific(end_key_, reinterpret_cast<void*>(1));
}

Thread* ThreadChooser::enlist() {
  if (this_thread.depth != 0 || this_thread.has_ended) return nullptr;
  if (this_thread.era == era_) return this_thread.thread;
  const Inside inside(*this);
  if (!is_on()) return nullptr;
  Thread& thread = add_thread(fmt::format("other.{}", ++adopted_));
  thread.state = Thread::State::detached;
  take_in(thread);
  note_unordered("a thread whose start was not seen");
  return &thread;
}

bool ThreadChooser::can_order_threads() const {
  static const bool kCan = are_hooks_in_use();
  return kCan;
}

bool ThreadChooser::takes_turns() { return caller() != nullptr; }

void ThreadChooser::note_sighting(const char* what) {
  if (!__atomic_load_n(&file_for_sightings_, __ATOMIC_RELAXED)) return;
  const Inside inside(*this);
  if (file_for_sightings_ && sightings_.insert(what).second) file_for_sightings_->add_note(what);
}

void ThreadChooser::note_sightings_in(schedule::RunFile* file) {
  const Inside inside(*this);
  __atomic_store_n(&file_for_sightings_, file, __ATOMIC_RELAXED);
  sightings_.clear();
}

void ThreadChooser::note_sharing() {
  const Inside inside(*this);
  shares_memory_ = true;
}

void ThreadChooser::note_unordered(const std::string& what) {
  if (file_ && unordered_.insert(what).second) file_->add_unordered(what);
}

bool ThreadChooser::wait(const Wait& wait) {
  note_switch_point();
  Thread* const self = caller();
  if (!self) return false;
  const Inside inside(*this);
  if (!is_on()) return false;
  if (watcher_ == 0 && threads_.size() > 1) watcher_ = Watcher::start(*this);  // in a forked child
  ++switch_points_;
  ++self->switch_points;
  this_thread.clock_reads = 0;
  pass_time(kTimeOfASwitchPoint);
  self->probe.kind = {};
  self->state = Thread::State::paused;
  self->wait = &wait;
  self->deadline.reset();
  if (wait.timeout) self->deadline = now() + std::min<Nanoseconds>(*wait.timeout, 100 * 8760h);
  self->stack[0] = 0;
  if (follower_ && follower_->detail() != schedule::Detail::none) inspect::capture(self->stack);
  const bool is_poll = wait.manner == Manner::poll || (wait.timeout && *wait.timeout <= 0ns);
  self->polls += is_poll ? 1 : 0;
  self->is_idle = wait.manner == Manner::yield || wait.manner == Manner::spin ||
                  self->polls >= kPollsOfALoop || ++self->pauses >= kPausesOfALoop;
  self->idle_since = progress_;
  if (self->is_idle && follower_) follower_->gives_way(self->name);
  if (wait.lock) number_of(wait.lock);
  if (running_ == self) running_ = nullptr;
  if ((wait.lock || wait.joined) && !wait.timeout) check_for_circle(*self);

  if (Thread* const next = running_ ? nullptr : give_turn(); next != self) {
    if (self->stack[0] == 0 && wait.manner != Manner::at_rest) inspect::capture(self->stack);
    lock_.unlock();
    if (next) next->turn.raise();
    self->turn.await();
    lock_.lock();
    await_vanishing(std::exchange(vanishing_, 0));
  }
  self->wait = nullptr;
  const Inside::Unordered unordered;
  return is_on() && wait.is_over && wait.is_over();
}

Thread& ThreadChooser::prepare_thread(Thread& parent, bool is_runtimes) {
  const Inside inside(*this);
  Thread& thread = unstarted_.emplace_back();
  thread.name = is_runtimes ? "runtime" : fmt::format("{}.{}", parent.name, ++parent.children);
  thread.is_runtimes = is_runtimes;
  thread.wait = &starting();
  return thread;
}

void ThreadChooser::announce_thread(Thread& thread, std::optional<pthread_t> handle) {
  const Inside inside(*this);
  const auto found = std::ranges::find(unstarted_, &thread, [](Thread& one) { return &one; });
  if (!handle) return void(unstarted_.erase(found));
  thread.handle = *handle;
  if (!is_on()) return thread.turn.raise();
  threads_.splice(threads_.end(), unstarted_, found);
  note_progress(true);
}

void ThreadChooser::arrive(Thread& thread, Word* arrived) {
  const Aside aside;
  take_in(thread);
  if (arrived) arrived->raise();
  thread.turn.await();
  lock_.lock();
  await_vanishing(std::exchange(vanishing_, 0));
  lock_.unlock();
}

// The C library calls destructors in up to four rounds. This one asks for more, so that the
// program's run with the turn, and leaves the last to the sanitizers.
void ThreadChooser::end_thread(void* round) {
  ThreadChooser& self = get();
  if (const auto number = reinterpret_cast<uintptr_t>(round); number < 3) {
    pthread_setspecific(self.end_key_, reinterpret_cast<void*>(number + 1));
    return;
  }
  const Inside inside(self);
  this_thread.has_ended = true;
  if (!self.is_on() || this_thread.era != self.era_) return;
  Thread* const thread = std::exchange(this_thread.thread, nullptr);
  const bool had_turn = self.running_ == thread;
  if (had_turn) self.running_ = nullptr;
  if (self.latest_ == thread) self.latest_ = nullptr;
  self.latest_anchor_ = thread->name + "+end";
  self.vanishing_ = thread->id;
  self.threads_.remove_if([&](const Thread& one) { return &one == thread; });
  self.note_progress(true);
  if (self.threads_.empty()) return Watcher::stop();
  if (Thread* const next = self.running_ ? nullptr : self.give_turn()) next->turn.raise();
}

bool ThreadChooser::has_thread(pthread_t handle) const {
  return std::ranges::find(threads_, handle, &Thread::handle) != threads_.end();
}

void ThreadChooser::cancel(pthread_t handle) {
  const Inside inside(*this);
  const auto thread = std::ranges::find(threads_, handle, &Thread::handle);
  if (thread != threads_.end()) thread->is_cancelled = true;
}

void ThreadChooser::note_locked(Thread& thread, const void* lock) {
  const Inside inside(*this);
  thread.held.push_back(lock);
}

// Usually by the thread that holds it.
void ThreadChooser::note_unlocked(const void* lock) {
  const Inside inside(*this);
  const auto lets_go = [&](Thread& thread) {
    const auto found = std::ranges::find(thread.held, lock);
    if (found == thread.held.end()) return false;
    thread.held.erase(found);
    return true;
  };
  if (!lets_go(*this_thread.thread)) std::ranges::any_of(threads_, lets_go);
}

void ThreadChooser::go_to_sleep_on(Thread& thread, const void* address, uint32_t mask) {
  const Inside inside(*this);
  thread.sleeps_on = address;
  thread.wake_mask = mask;
  thread.sleeps_since = ++sleeps_;
}

int ThreadChooser::wake(const void* address, int most, uint32_t mask) {
  const Inside inside(*this);
  for (int woken = 0;; ++woken) {
    Thread* oldest = nullptr;
    for (Thread& thread : threads_) {
      if (thread.sleeps_on != address || (thread.wake_mask & mask) == 0) continue;
      if (!oldest || thread.sleeps_since < oldest->sleeps_since) oldest = &thread;
    }
    if (!oldest || woken == most) return woken;
    oldest->sleeps_on = nullptr;
  }
}

bool ThreadChooser::reach_barrier(Thread& thread, const void* barrier, uint32_t count) {
  go_to_sleep_on(thread, barrier);
  {
    const Inside inside(*this);
    if (++barriers_[barrier] < count) return false;
    barriers_.erase(barrier);
  }
  wake(barrier, INT32_MAX);
  return true;
}

Nanoseconds ThreadChooser::origin_of(clockid_t clock) const {
  switch (clock) {
    case CLOCK_REALTIME:
    case CLOCK_REALTIME_COARSE:
    case CLOCK_TAI:
      return realtime_origin_;
    case CLOCK_BOOTTIME:
      return boot_origin_;
    case CLOCK_PROCESS_CPUTIME_ID:
    case CLOCK_THREAD_CPUTIME_ID:
      return std::chrono::seconds(1);
    default:
      return monotonic_origin_;
  }
}

Nanoseconds ThreadChooser::read_clock() {
  constexpr uint32_t kReadsOfALoop = 64;
  if (this_thread.depth != 0) return now();
  if (++this_thread.clock_reads >= kReadsOfALoop) {
    wait({.what = "clock_gettime", .timeout = 10us});
  }
  pass_time(kTimeOfAClockRead);
  return now();
}

}  // namespace hsarr::chooser
