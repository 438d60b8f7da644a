// What other threads are seen to do, and which of them a search takes for outsiders.
#include "core/inspect/activity.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <thread>

namespace hsarr::inspect {
namespace {

// Runs `step` on a thread until that has been judged.
bool stays_while_it_repeats(void (*step)()) {
  std::atomic<pid_t> id = 0;
  std::atomic<bool> is_judged = false;
  const std::jthread thread([&] {
    for (id = gettid(); !is_judged;) step();
  });
  while (id == 0) std::this_thread::yield();
  const bool stays = is_there_to_stay(id);
  is_judged = true;
  return stays;
}

TEST(Outsiders, AThreadThatSleepsOrWorksIsOne) {
  EXPECT_TRUE(stays_while_it_repeats([] { usleep(1000); }));
  EXPECT_TRUE(stays_while_it_repeats([] {}));
}

// The kernel lists it for a moment longer.
TEST(Outsiders, AJoinedThreadIsNone) {
  for (int round = 0; round < 200; ++round) {
    pid_t id = 0;
    std::thread([&] { id = gettid(); }).join();
    ASSERT_FALSE(is_there_to_stay(id));
  }
}

// Its processor may take long to wake, and the kernel names its system call until then.
TEST(Activity, AThreadThatHasBeenWokenIsNoLongerParked) {
  for (int round = 0; round < 200; ++round) {
    std::mutex mutex;
    std::unique_lock held(mutex);
    std::atomic<pid_t> id = 0;
    std::atomic<bool> is_judged = false;
    const std::jthread thread([&] {
      id = gettid();
      const std::lock_guard lock(mutex);
      while (!is_judged) std::this_thread::yield();
    });
    do {
      usleep(500);
    } while (id == 0 || activity_of(id) != Activity::parked);
    held.unlock();
    EXPECT_NE(activity_of(id), Activity::parked);
    is_judged = true;
  }
}

}  // namespace
}  // namespace hsarr::inspect
