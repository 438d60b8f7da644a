// Clocks, sleeps and yields, in virtual time.
#include "core/chooser/hooks.h"

namespace hsarr::chooser {
namespace {

// Also inside the simulator, whose clock is the system's. Threads outside the schedule keep real
// time.
std::optional<Nanoseconds> virtual_time(clockid_t clock) {
  const bool is_of_time = clock >= CLOCK_REALTIME && clock <= CLOCK_TAI;
  if (!is_of_time || !ThreadChooser::is_anywhere_on()) return {};
  if (!this_thread.thread && !this_thread.is_watcher) return {};
  return the_chooser().origin_of(clock) + the_chooser().read_clock();
}

// False if the real function has to do it.
bool sleep_until(const char* what, const Deadline& deadline) {
  while (Thread* const thread = deadline.is_bad() ? nullptr : at_switch_point()) {
    const std::optional<Nanoseconds> left = deadline.left();
    the_chooser().wait({.what = what,
                        .is_over = [] { return false; },
                        .timeout = left,
                        .manner = left && left->count() <= 0 ? Manner::yield : Manner::plain,
                        .is_cancellable = true});
    heed_cancellation(*thread);
    if (deadline.has_passed()) return true;
  }
  return false;
}

bool sleep_for(const char* what, const timespec* length) {
  return length && is_valid(*length) && length->tv_sec >= 0 &&
         sleep_until(what, Deadline::after(length_of(*length)));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

HOOK int sched_yield() noexcept {
  if (!at_switch_point()) return REAL(sched_yield)();
  pass(__func__, Manner::yield);
  return 0;
}

HOOK unsigned sleep(unsigned seconds) {
  return sleep_until(__func__, Deadline::after(std::chrono::seconds(seconds)))
             ? 0
             : REAL(sleep)(seconds);
}

HOOK int usleep(useconds_t length) {
  return sleep_until(__func__, Deadline::after(std::chrono::microseconds(length)))
             ? 0
             : REAL(usleep)(length);
}

HOOK int nanosleep(const timespec* length, timespec* left) {
  return sleep_for(__func__, length) ? 0 : REAL(nanosleep)(length, left);
}

HOOK int clock_nanosleep(clockid_t clock, int flags, const timespec* time, timespec* left) {
  const bool has_slept = (flags & TIMER_ABSTIME) != 0 ? time && sleep_until(__func__, {clock, time})
                                                      : sleep_for(__func__, time);
  return has_slept ? 0 : REAL(clock_nanosleep)(clock, flags, time, left);
}

HOOK int clock_gettime(clockid_t clock, timespec* time) noexcept {
  const std::optional<Nanoseconds> now = virtual_time(clock);
  if (!now) return REAL(clock_gettime)(clock, time);
  *time = {now->count() / 1'000'000'000, now->count() % 1'000'000'000};
  return 0;
}

// Under another name, because the header says that its argument is never null, and it may be.
HOOK int time_of_day(timeval* time, void* zone) noexcept __asm__("gettimeofday");
int time_of_day(timeval* time, void* zone) noexcept {
  timeval real{};
  if (REAL(gettimeofday)(&real, static_cast<struct timezone*>(zone)) != 0) return -1;
  const std::optional<Nanoseconds> now = virtual_time(CLOCK_REALTIME);
  if (now) real = {now->count() / 1'000'000'000, now->count() % 1'000'000'000 / 1000};
  if (time) *time = real;
  return 0;
}

HOOK time_t time(time_t* out) noexcept {
  const std::optional<Nanoseconds> now = virtual_time(CLOCK_REALTIME);
  if (!now) return REAL(time)(out);
  const time_t seconds = now->count() / 1'000'000'000;
  if (out) *out = seconds;
  return seconds;
}

HOOK clock_t clock() noexcept {
  const std::optional<Nanoseconds> now = virtual_time(CLOCK_PROCESS_CPUTIME_ID);
  return now ? now->count() / (1'000'000'000 / CLOCKS_PER_SEC) : REAL(clock)();
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace hsarr::chooser
