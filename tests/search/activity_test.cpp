// Which threads a search takes for outsiders.
#include "core/inspect/activity.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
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

}  // namespace
}  // namespace hsarr::inspect
