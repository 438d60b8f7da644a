// Which threads the recorder waits for before it takes a kernel to be over.
#include "recorder/device/thread_rest.h"

#include <gtest/gtest.h>

#include <optional>
#include <thread>

namespace hsarr::recorder {
namespace {

using namespace std::chrono_literals;

// A test that waits for the wrong thread runs into its time limit.
constexpr auto kForEver = 1h;

// Whether a thread that spins is still at it when await_others() has returned.
bool is_left_spinning(ThreadRest& rest, bool is_programs,
                      std::optional<ThreadRest::Spell::Kind> spell,
                      ThreadRest::Clock::duration spin) {
  const ThreadRest::Member self(rest, true);
  std::atomic<bool> is_spinning = false;
  std::atomic<bool> has_begun = false;
  std::jthread thread([&](const std::stop_token& stop) {
    ThreadRest::Member member(rest, is_programs);
    std::optional<ThreadRest::Spell> spent;
    if (spell) spent.emplace(member, *spell);
    const auto end = ThreadRest::Clock::now() + spin;
    is_spinning = true;
    for (has_begun = true; !stop.stop_requested() && ThreadRest::Clock::now() < end;) {
    }
    is_spinning = false;
    while (!stop.stop_requested()) std::this_thread::sleep_for(10ms);
  });
  while (!has_begun) std::this_thread::yield();
  rest.await_others();
  return is_spinning;
}

TEST(ThreadRest, TheProgramsThreadsAndCallbacksAreAwaited) {
  ThreadRest rest(kForEver);
  EXPECT_FALSE(is_left_spinning(rest, true, {}, 30ms));
  EXPECT_FALSE(is_left_spinning(rest, false, ThreadRest::Spell::kWork, 30ms));
}

TEST(ThreadRest, WaitsAndTheRuntimesThreadsAreNot) {
  ThreadRest rest(kForEver);
  EXPECT_TRUE(is_left_spinning(rest, true, ThreadRest::Spell::kRest, kForEver));
  EXPECT_TRUE(is_left_spinning(rest, false, {}, kForEver));
}

TEST(ThreadRest, AThreadThatNeverRestsIsGivenUp) {
  ThreadRest rest;
  EXPECT_TRUE(is_left_spinning(rest, true, {}, kForEver));
}

}  // namespace
}  // namespace hsarr::recorder
