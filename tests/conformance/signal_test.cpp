// Signals, groups, waits and handlers.
#include <array>
#include <atomic>
#include <thread>

#include "tests/conformance/runtime.h"
#include "tests/support/headers.h"

namespace hsarr::conformance {
namespace {

using Signals = Runtime;

constexpr auto kEq = HSA_SIGNAL_CONDITION_EQ;
constexpr auto kBlocked = HSA_WAIT_STATE_BLOCKED;

#define HSARR_EVERY_ORDER(name) \
  { name##_relaxed, name##_scacquire, name##_screlease, name##_scacq_screl }

TEST_F(Signals, EveryOperationInEveryMemoryOrder) {
  for (const uint64_t attributes : {0, 1, 2}) {  // with interrupts, for GPUs only, and for IPC
    const hsa_signal_t signal = make_signal(0, attributes);
    const auto after = [&](auto operation) {
      hsa_signal_store_relaxed(signal, 12);
      operation(signal, 10);
      EXPECT_EQ(hsa_signal_load_relaxed(signal), hsa_signal_load_scacquire(signal));
      return hsa_signal_load_relaxed(signal);
    };
    for (auto* store :
         {hsa_signal_store_relaxed, hsa_signal_store_screlease, hsa_signal_store_release,
          hsa_signal_silent_store_relaxed, hsa_signal_silent_store_screlease}) {
      EXPECT_EQ(after(store), 10);
    }
    for (auto* change : HSARR_EVERY_ORDER(hsa_signal_and)) EXPECT_EQ(after(change), 8);
    for (auto* change : HSARR_EVERY_ORDER(hsa_signal_or)) EXPECT_EQ(after(change), 14);
    for (auto* change : HSARR_EVERY_ORDER(hsa_signal_xor)) EXPECT_EQ(after(change), 6);
    for (auto* change : HSARR_EVERY_ORDER(hsa_signal_add)) EXPECT_EQ(after(change), 22);
    for (auto* change : HSARR_EVERY_ORDER(hsa_signal_subtract)) EXPECT_EQ(after(change), 2);
    for (auto* exchange : HSARR_EVERY_ORDER(hsa_signal_exchange)) {
      EXPECT_EQ(after(exchange), 10);
      EXPECT_EQ(exchange(signal, -3), 10);
    }
    for (auto* cas : HSARR_EVERY_ORDER(hsa_signal_cas)) {
      hsa_signal_store_relaxed(signal, 1);
      EXPECT_EQ(cas(signal, 2, 3), 1);
      EXPECT_EQ(cas(signal, 1, 4), 1);
      EXPECT_EQ(hsa_signal_load_acquire(signal), 4);
    }
  }
}

TEST_F(Signals, AHandleIsTheAddressOfAPublicStruct) {
  for (const uint64_t attributes : {0, 1, 2}) {
    const hsa_signal_t signal = make_signal(-7, attributes);
    const auto& inside = *reinterpret_cast<const amd_signal_t*>(signal.handle);
    EXPECT_EQ(signal.handle % 64, 0U);
    EXPECT_EQ(inside.kind, AMD_SIGNAL_KIND_USER);
    EXPECT_EQ(inside.value, -7);
    if (attributes == 0) AGREE_EXCEPT("signal-mailbox", inside.event_mailbox_ptr != 0);
  }
}

TEST_F(Signals, OnlyAPolledSignalShowsItsValuePointer) {
  volatile hsa_signal_value_t* value = nullptr;
  EXPECT_ERROR(hsa_amd_signal_value_pointer(make_signal(), &value), INVALID_ARGUMENT);
  for (const hsa_agent_t consumer : {cpu, gpu}) {
    hsa_signal_t signal{};
    ASSERT_OK(hsa_signal_create(0, 1, &consumer, &signal));
    AGREE(hsa_amd_signal_value_pointer(signal, &value));
    EXPECT_OK(hsa_signal_destroy(signal));
  }
  const hsa_signal_t polled = make_signal(1, HSA_AMD_SIGNAL_AMD_GPU_ONLY);
  AGREE(hsa_amd_signal_value_pointer(polled, nullptr));
  ASSERT_OK(hsa_amd_signal_value_pointer(polled, &value));
  std::thread writer([&] { __atomic_store_n(value, 9, __ATOMIC_RELEASE); });
  EXPECT_TRUE(reaches(polled, 9));
  writer.join();
}

TEST_F(Signals, Misuse) {
  hsa_signal_t signal{};
  const std::array twice{gpu, gpu};
  EXPECT_ERROR(hsa_signal_create(0, 0, nullptr, nullptr), INVALID_ARGUMENT);
  AGREE(hsa_signal_create(0, 1, nullptr, &signal));
  AGREE(hsa_signal_create(0, 2, twice.data(), &signal));
  EXPECT_ERROR(hsa_signal_destroy({}), INVALID_ARGUMENT);
  EXPECT_ERROR(hsa_signal_destroy(bad_magic<hsa_signal_t>()), INVALID_SIGNAL);
}

TEST_F(Signals, ABadOneAbortsACallThatHasNoStatus) {
  expect_fatal([] { hsa_signal_load_relaxed({}); });
  expect_fatal([] { hsa_signal_store_relaxed(bad_magic<hsa_signal_t>(), 0); });
}

TEST_F(Signals, WaitsCompareWithSignAndReturnTheValue) {
  const hsa_signal_t signal = make_signal(-5);
  for (auto* wait : {hsa_signal_wait_relaxed, hsa_signal_wait_scacquire}) {
    for (const hsa_wait_state_t state : {kBlocked, HSA_WAIT_STATE_ACTIVE}) {
      EXPECT_EQ(wait(signal, kEq, -5, UINT64_MAX, state), -5);
      EXPECT_EQ(wait(signal, HSA_SIGNAL_CONDITION_NE, 5, UINT64_MAX, state), -5);
      EXPECT_EQ(wait(signal, HSA_SIGNAL_CONDITION_LT, 1, UINT64_MAX, state), -5);
      EXPECT_EQ(wait(signal, HSA_SIGNAL_CONDITION_GTE, -5, UINT64_MAX, state), -5);
      EXPECT_EQ(wait(signal, HSA_SIGNAL_CONDITION_GTE, 0, 0, state), -5);
    }
  }
  const uint64_t start = now();
  EXPECT_EQ(hsa_signal_wait_relaxed(signal, kEq, 0, ticks_in(4), kBlocked), -5);
  EXPECT_GE(now() - start, ticks_in(3));
}

TEST_F(Signals, AnotherThreadWakesABlockedWait) {
  const hsa_signal_t ping = make_signal(0);
  const hsa_signal_t pong = make_signal(0);
  std::thread partner([&] {
    for (int round = 1; round <= 5 && reaches(ping, round); ++round)
      hsa_signal_add_screlease(pong, 1);
  });
  for (int round = 1; round <= 5; ++round) {
    EXPECT_TRUE(round > 1 || stays(pong, 0));
    hsa_signal_store_screlease(ping, round);
    EXPECT_TRUE(reaches(pong, round));
  }
  partner.join();
}

TEST_F(Signals, WaitAnyGivesTheFirstThatIsSatisfied) {
  std::array signals{make_signal(1), make_signal(2), make_signal(3)};
  std::array conditions{kEq, HSA_SIGNAL_CONDITION_GTE, kEq};
  std::array<hsa_signal_value_t, 3> values{0, 2, 3};
  hsa_signal_value_t seen = -1;
  const auto wait_any = [&](uint32_t count, uint64_t timeout, hsa_signal_value_t* out) {
    return hsa_amd_signal_wait_any(count, signals.data(), conditions.data(), values.data(), timeout,
                                   kBlocked, out);
  };
  EXPECT_EQ(wait_any(3, UINT64_MAX, &seen), 1U);
  EXPECT_TRUE(seen == 2 || !on_simulator());
  AGREE_EXCEPT("wait-any-value", seen);
  EXPECT_EQ(wait_any(3, UINT64_MAX, nullptr), 1U);
  AGREE_EXCEPT("wait-any-timeout", fate_of([&] {
                 if (wait_any(1, ticks_in(2), &seen) != UINT32_MAX) _exit(1);
               }));
  values = {0, 9, 9};
  std::thread later([&] {
    stays(signals[0]);
    hsa_signal_store_screlease(signals[2], 9);
  });
  EXPECT_EQ(wait_any(3, UINT64_MAX, &seen), 2U);
  later.join();
#if HSARR_HEADERS >= 70
  // ROCr closes the gap among the signals but not among the conditions, so those are all alike.
  signals[0] = {};
  conditions.fill(kEq);
  values.fill(2);
  EXPECT_EQ(wait_any(2, UINT64_MAX, &seen), 1U);
  EXPECT_EQ(seen, 2);
  AGREE(wait_any(1, UINT64_MAX, &seen));
#endif
}

#if HSARR_HEADERS >= 64
TEST_F(Signals, WaitAllNeedsEachConditionOnce) {
  std::array signals{make_signal(1), make_signal(2)};
  std::array conditions{kEq, HSA_SIGNAL_CONDITION_GTE};
  std::array<hsa_signal_value_t, 2> values{0, 2};
  std::array<hsa_signal_value_t, 2> seen{-1, -1};
  // A blocked wait in ROCr sleeps until every signal has changed, even one that was satisfied
  // before.
  const auto wait_all = [&](uint64_t timeout) {
    return hsa_amd_signal_wait_all(2, signals.data(), conditions.data(), values.data(), timeout,
                                   HSA_WAIT_STATE_ACTIVE, seen.data());
  };
  EXPECT_EQ(wait_all(ticks_in(2)), UINT32_MAX);
  AGREE(seen);
  std::thread later([&] {
    stays(signals[0]);
    hsa_signal_store_screlease(signals[0], 0);
  });
  EXPECT_EQ(wait_all(UINT64_MAX), 0U);
  EXPECT_EQ(seen, values);
  later.join();
}
#endif

TEST_F(Signals, Groups) {
  const std::array signals{make_signal(1), make_signal(2)};
  const std::array conditions{kEq, kEq};
  const std::array<hsa_signal_value_t, 2> values{0, 2};
  hsa_signal_group_t group{};
  hsa_signal_t which{};
  hsa_signal_value_t seen = 0;
  ASSERT_OK(hsa_signal_group_create(2, signals.data(), 1, &cpu, &group));
  for (auto* wait : {hsa_signal_group_wait_any_relaxed, hsa_signal_group_wait_any_scacquire}) {
    EXPECT_OK(wait(group, conditions.data(), values.data(), kBlocked, &which, &seen));
    EXPECT_EQ(which.handle, signals[1].handle);
    AGREE_EXCEPT("wait-any-value", seen);
    AGREE(wait({}, conditions.data(), values.data(), kBlocked, &which, &seen));
  }
  EXPECT_OK(hsa_signal_group_destroy(group));

  const hsa_agent_t no_agent{};
  const auto bad = bad_magic<hsa_signal_t>();
  AGREE(hsa_signal_group_create(0, signals.data(), 1, &cpu, &group));
  AGREE(hsa_signal_group_create(2, signals.data(), 1, &no_agent, &group));
  AGREE(hsa_signal_group_create(1, &bad, 1, &cpu, &group));
  AGREE(hsa_signal_group_destroy({}));
  AGREE(hsa_signal_group_destroy(bad_magic<hsa_signal_group_t>()));
}

struct Handler {
  int wanted_calls = 1;
  std::atomic<int> calls = 0;
  hsa_signal_value_t value = 0;
  std::thread::id thread;

  static bool call(hsa_signal_value_t seen, void* data) {
    auto& self = *static_cast<Handler*>(data);
    self.value = seen;
    self.thread = std::this_thread::get_id();
    const int wanted = self.wanted_calls;
    return ++self.calls < wanted;
  }
  bool finishes() const {
    return eventually([this] { return calls == wanted_calls; });
  }
};

TEST_F(Signals, HandlersAreLevelTriggeredAndShareOneThreadOfTheRuntimes) {
  const hsa_signal_t signal = make_signal(1);
  Handler already_true;
  Handler repeating{.wanted_calls = 3};
  Handler function;
  ASSERT_OK(hsa_amd_signal_async_handler(signal, kEq, 1, Handler::call, &already_true));
  ASSERT_OK(
      hsa_amd_signal_async_handler(signal, HSA_SIGNAL_CONDITION_LT, 0, Handler::call, &repeating));
  ASSERT_OK(hsa_amd_async_function([](void* data) { Handler::call(0, data); }, &function));
  ASSERT_TRUE(already_true.finishes() && function.finishes());
  EXPECT_EQ(repeating.calls, 0);
  hsa_signal_store_screlease(signal, -4);
  ASSERT_TRUE(repeating.finishes());
  EXPECT_TRUE(stays(signal, -4));
  EXPECT_EQ(repeating.calls, 3);
  EXPECT_EQ(repeating.value, -4);
  EXPECT_EQ(already_true.calls, 1);
  EXPECT_NE(repeating.thread, std::this_thread::get_id());
  EXPECT_EQ(repeating.thread, already_true.thread);
  EXPECT_EQ(repeating.thread, function.thread);
}

TEST_F(Signals, AHandlerMayDestroyItsSignalAndRegisterAnother) {
  struct Chain {
    hsa_signal_t first{};
    hsa_signal_t second{};
    Handler last;
  } chain{.second = make_signal(0)};
  ASSERT_OK(hsa_signal_create(1, 0, nullptr, &chain.first));
  const auto pass_on = [](hsa_signal_value_t, void* data) {
    auto& own = *static_cast<Chain*>(data);
    EXPECT_OK(hsa_signal_destroy(own.first));
    EXPECT_OK(hsa_amd_signal_async_handler(own.second, kEq, 0, Handler::call, &own.last));
    return false;
  };
  ASSERT_OK(hsa_amd_signal_async_handler(chain.first, kEq, 0, pass_on, &chain));
  submit_barrier(make_queue(), chain.first);
  EXPECT_TRUE(chain.last.finishes());
}

TEST_F(Signals, HandlerMisuse) {
  const auto never = [](hsa_signal_value_t, void*) { return false; };
  EXPECT_ERROR(hsa_amd_signal_async_handler(make_signal(), kEq, 0, nullptr, nullptr),
               INVALID_ARGUMENT);
  EXPECT_ERROR(hsa_amd_async_function(nullptr, nullptr), INVALID_ARGUMENT);
  AGREE(hsa_amd_signal_async_handler({}, kEq, 0, never, nullptr));
  AGREE(hsa_amd_signal_async_handler(bad_magic<hsa_signal_t>(), kEq, 0, never, nullptr));
  AGREE(hsa_amd_signal_async_handler(make_signal(1, HSA_AMD_SIGNAL_AMD_GPU_ONLY), kEq, 0, never,
                                     nullptr));
  AGREE(hsa_amd_signal_async_handler(make_signal(1, HSA_AMD_SIGNAL_IPC), kEq, 0, never, nullptr));
}

}  // namespace
}  // namespace hsarr::conformance
