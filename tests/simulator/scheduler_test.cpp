// Policies, time and determinism.
#include <atomic>
#include <condition_variable>
#include <set>
#include <thread>

#include "tests/simulator/simulator.h"

namespace hsarr::test {
namespace {

using Scheduler = Simulator;

// Three queues with a dispatch and a handler each. Returns all that a program could see of it.
std::string race_three_queues() {
  EXPECT_OK(hsa_init());
  std::string seen;
  const hsa_signal_t all_handled = make_signal(3);
  for (const char name : {'a', 'b', 'c'}) {
    hsa_queue_t* queue = make_queue();
    const hsa_signal_t done = make_signal();
    when_zero(done, [=, &seen] {
      seen += name + std::to_string(mock::now().count()) + "/" + std::to_string(done.handle) + "/" +
              std::to_string(api::to_word(queue)) + "/" + std::to_string(duration_in(done)) + " ";
      hsa_signal_subtract_screlease(all_handled, 1);
    });
    submit(queue, dispatch(done));
  }
  wait_for_zero(all_handled);
  EXPECT_OK(hsa_shut_down());
  return seen;
}

TEST_F(Scheduler, ASeedRepeatsOrderHandlesAndTimesAndOtherSeedsDiffer) {
  mock::use_time(mock::Time::simulated);
  std::set<char> winners;
  for (uint64_t seed = 0; seed < 16; ++seed) {
    mock::run_seeded(seed);
    const std::string first = race_three_queues();
    EXPECT_EQ(race_three_queues(), first) << "seed " << seed;
    winners.insert(first.at(0));
  }
  EXPECT_EQ(winners.size(), 3);
}

TEST_F(Scheduler, HandlesAndAddressesAreTheSameInEveryProcess) {
  EXPECT_OK(hsa_init());
  EXPECT_EQ(gpu().handle >> 32, 0x4800);
  const uint64_t signal = make_signal().handle;
  EXPECT_TRUE(signal == 0x2000'0000'0000 || signal == 0x10'0000'0000) << std::hex << signal;
  EXPECT_EQ(api::to_word(make_queue()) - signal, 0x4000'2000);
}

TEST_F(Scheduler, AChooserSeesEveryReadyEventAndDecidesTheOrder) {
  std::vector<Texts> offers;
  mock::run_chosen([&](const std::vector<mock::Event>& ready) {
    offers.emplace_back();
    for (const mock::Event& event : ready) offers.back().push_back(event.description);
    return ready.size() - 1;
  });
  const std::string seen = race_three_queues();
  EXPECT_EQ(seen.at(0), 'c');
  ASSERT_EQ(offers.size(), 6);
  EXPECT_EQ(offers[1], (Texts{"queue#1 packet 0 (dispatch)", "queue#2 packet 0 (dispatch)",
                              "handler#3 of signal#4"}));
}

TEST_F(Scheduler, SteppedWorkMovesOnlyWhenAsked) {
  mock::run_stepped();
  EXPECT_OK(hsa_init());
  const hsa_signal_t first = make_signal();
  const hsa_signal_t second = make_signal();
  bool handled = false;
  when_zero(second, [&] { handled = true; });
  submit(make_queue(), barrier(first, second));
  submit(make_queue(), dispatch(first));
  EXPECT_EQ(wait_for_zero(first, 1'000'000), 1);
  for (const char* next :
       {"queue#2 packet 0 (dispatch)", "queue#1 packet 0 (barrier)", "handler#1 of signal#2"}) {
    EXPECT_FALSE(handled);
    EXPECT_EQ(ready_descriptions(), Texts{next});
    EXPECT_TRUE(mock::step());
  }
  EXPECT_TRUE(handled);
  EXPECT_FALSE(mock::step());
}

TEST_F(Scheduler, AHeldQueueCompletesOneDispatchAtATimeWithItsBarriers) {
  mock::use_time(mock::Time::simulated);
  EXPECT_OK(hsa_init());
  hsa_queue_t* queue = make_queue();
  mock::hold(queue);
  const hsa_signal_t kernel = make_signal();
  const hsa_signal_t after = make_signal();
  const hsa_signal_t next = make_signal();
  submit(queue, dispatch(kernel));
  submit(queue, barrier({}, after));
  submit(queue, dispatch(next));
  EXPECT_EQ(value_of(kernel), 1);

  EXPECT_TRUE(mock::complete_dispatch(queue, 12345ns));
  EXPECT_EQ(duration_in(kernel), 12345);
  EXPECT_EQ(value_of(after), 0);
  EXPECT_EQ(mock::now(), 1s + std::chrono::nanoseconds(12345 + duration_in(after)));
  EXPECT_EQ(value_of(next), 1);
  mock::release(queue);
  EXPECT_EQ(value_of(next), 0);
  EXPECT_FALSE(mock::complete_dispatch(queue));
}

TEST_F(Scheduler, AProfilersVendorPacketIsNeverHeld) {
  mock::run_stepped();
  EXPECT_OK(hsa_init());
  hsa_queue_t* queue = make_queue();
  mock::hold(queue);
  const hsa_signal_t done = make_signal();
  submit(queue,
         {.header = HSA_PACKET_TYPE_VENDOR_SPECIFIC, .reserved0 = 1, .completion_signal = done});
  EXPECT_EQ(value_of(done), 0);
}

TEST_F(Scheduler, TimesDifferByPacketAndLieBetweenSubmissionAndCompletion) {
  EXPECT_OK(hsa_init());
  hsa_queue_t* queue = make_queue();
  std::set<uint64_t> durations;
  for (int count = 0; count < 10; ++count) {
    const hsa_signal_t done = make_signal();
    const uint64_t before = mock::now().count();
    submit(queue, dispatch(done));
    const uint64_t after = mock::now().count();
    hsa_amd_profiling_dispatch_time_t times{};
    EXPECT_OK(hsa_amd_profiling_get_dispatch_time(gpu(), done, &times));
    EXPECT_LE(before, times.start);
    EXPECT_LE(times.end, after);
    durations.insert(times.end - times.start);

    mock::skew_clock(-5us);
    hsa_amd_profiling_dispatch_time_t skewed{};
    EXPECT_OK(hsa_amd_profiling_get_dispatch_time(gpu(), done, &skewed));
    EXPECT_EQ(skewed.end, times.end - 5000);
    mock::skew_clock(0us);
  }
  EXPECT_EQ(durations.size(), 10);
}

TEST_F(Scheduler, LongWorkCompletesAtOnceAndReportsThePluginsDuration) {
  const KernelLog log(3'600'000'000'000);
  EXPECT_OK(hsa_init());
  const hsa_signal_t done = make_signal();
  submit(make_queue(), dispatch(done));
  EXPECT_EQ(value_of(done), 0);
  EXPECT_EQ(duration_in(done), 3'600'000'000'000);
}

TEST_F(Scheduler, PacedWorkTakesItsDurationAndIsNoDeadlock) {
  const KernelLog log(300'000'000);
  mock::use_time(mock::Time::paced);
  mock::set_watchdog(50ms);
  EXPECT_OK(hsa_init());
  const hsa_signal_t done = make_signal();
  const auto before = mock::now();
  submit(make_queue(), dispatch(done));
  EXPECT_EQ(wait_for_zero(done), 0);
  EXPECT_GE(mock::now() - before, 300ms);
}

TEST_F(Scheduler, ATimeoutThatNothingCanEndPassesInVirtualTime) {
  mock::use_time(mock::Time::simulated);
  EXPECT_OK(hsa_init());
  EXPECT_EQ(wait_for_zero(make_signal(), std::chrono::nanoseconds(1h).count()), 1);
  EXPECT_EQ(mock::now(), 1s + 1h);
}

TEST_F(Scheduler, WaitsBarriersAndHandlersNoticePlainStores) {
  EXPECT_OK(hsa_init());
  const hsa_signal_t gate = make_signal();
  const hsa_signal_t done = make_signal();
  std::atomic<bool> handled = false;
  when_zero(done, [&] { handled = true; });
  submit(make_queue(), barrier(gate, done));
  const auto store_plainly = [](hsa_signal_t signal) {
    __atomic_store_n(&api::from_word<amd_signal_t*>(signal.handle)->value, 0, __ATOMIC_RELEASE);
  };
  store_plainly(gate);
  while (!handled) std::this_thread::sleep_for(1ms);

  const hsa_signal_t awaited = make_signal();
  const std::jthread writer([&] {
    std::this_thread::sleep_for(20ms);
    store_plainly(awaited);
  });
  EXPECT_EQ(wait_for_zero(awaited), 0);
}

TEST_F(Scheduler, SeededEventsReachAProgramThatPollsOrWaitsOutsideHsa) {
  mock::run_seeded(1);
  EXPECT_OK(hsa_init());
  hsa_queue_t* queue = make_queue();
  const hsa_signal_t polled = make_signal(200);
  for (int count = 0; count < 200; ++count) submit(queue, dispatch(polled));
  while (value_of(polled) != 0) {
  }

  std::mutex mutex;
  std::condition_variable changed;
  bool handled = false;
  const hsa_signal_t done = make_signal();
  when_zero(done, [&] {
    const std::lock_guard lock(mutex);
    handled = true;
    changed.notify_one();
  });
  submit(queue, dispatch(done));
  std::unique_lock lock(mutex);
  changed.wait(lock, [&] { return handled; });
  EXPECT_EQ(hsa_queue_load_read_index_relaxed(queue), 201);
}

TEST_F(Scheduler, AHandlerThatNeedsTheWaitersLockDoesNotStopTheDevice) {
  mock::run_chosen([](const std::vector<mock::Event>& ready) { return ready.size() - 1; });
  EXPECT_OK(hsa_init());
  std::mutex mutex;
  std::unique_lock held(mutex);
  when_zero(make_signal(0), [&] { const std::lock_guard lock(mutex); });
  const hsa_signal_t done = make_signal();
  submit(make_queue(), dispatch(done));
  EXPECT_EQ(wait_for_zero(done), 0);
  held.unlock();
  mock::settle();
}

TEST_F(Scheduler, AHandlerThatNeverLetsGoStarvesNobody) {
  static std::atomic<int> firings;
  EXPECT_OK(hsa_init());
  const auto again = [](hsa_signal_value_t, void*) { return ++firings != 0; };
  EXPECT_OK(
      hsa_amd_signal_async_handler(make_signal(0), HSA_SIGNAL_CONDITION_EQ, 0, again, nullptr));
  bool handled = false;
  when_zero(make_signal(0), [&] { handled = true; });
  mock::settle();
  EXPECT_TRUE(handled);
  EXPECT_GE(firings, 1000);
}

TEST_F(Scheduler, ManyThreadsShareAQueueAndLoseNothing) {
  EXPECT_OK(hsa_init());
  hsa_queue_t* queue = make_intercept_queue();
  std::atomic<int> handled = 0;
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int count = 0; count < 100; ++count) {
        const hsa_signal_t kernel = make_signal();
        const hsa_signal_t seen = make_signal();
        when_zero(kernel, [&handled, seen] {
          ++handled;
          hsa_signal_store_screlease(seen, 0);
        });
        submit(queue, dispatch(kernel));
        wait_for_zero(seen);
      }
    });
  }
  threads.clear();
  EXPECT_EQ(handled, 400);
}

TEST_F(Scheduler, ControlRefusesWhatMakesNoSense) {
  EXPECT_THROW(mock::ready_events(), std::invalid_argument);
  EXPECT_OK(hsa_init());
  EXPECT_THROW(mock::hold(nullptr), std::invalid_argument);
  EXPECT_THROW(mock::advance_time(1s), std::invalid_argument);
  EXPECT_THROW(mock::deliver_samples(gpu()), std::invalid_argument);
}

}  // namespace
}  // namespace hsarr::test
