// Deadlock, misuse, exit and fork: what decides how a process ends.
#include <sys/wait.h>

#include <atomic>
#include <thread>

#include "tests/simulator/simulator.h"

namespace hsarr::test {
namespace {

using testing::ExitedWithCode;
using Watchdog = Simulator;
using Misuse = Simulator;
using Exit = Simulator;

// NOLINTNEXTLINE(readability-function-size): the nesting is EXPECT_EXIT's.
void expect_end(int status, const char* pattern, void (*program)()) {
  EXPECT_EXIT((program(), std::exit(0)), ExitedWithCode(status), pattern);
}

hsa_queue_t* open_with_held_queue() {
  mock::set_watchdog(80ms);
  EXPECT_OK(hsa_init());
  hsa_queue_t* queue = make_queue();
  mock::hold(queue);
  return queue;
}

TEST_F(Watchdog, ListsWhoWaitsForWhatInACycleOfBarriers) {
  expect_end(120,
             "deadlock.*waits in hsa_signal_wait_scacquire for signal#1 == 0 \\(it is 1\\)"
             ".*queue#1 packet 0 \\(barrier\\), which completes signal#2, waits for signal#1 == 0"
             ".*queue#2 packet 0 \\(barrier\\), which completes signal#1, waits for signal#2 == 0",
             [] {
               setenv("HSARR_WATCHDOG", "0.08", 1);
               EXPECT_OK(hsa_init());
               const hsa_signal_t first = make_signal();
               const hsa_signal_t second = make_signal();
               submit(make_queue(), barrier(first, second));
               submit(make_queue(), barrier(second, first));
               std::thread([&] { wait_for_zero(first); }).join();
             });
}

TEST_F(Watchdog, CatchesLoopsThatPollStuckWork) {
  expect_end(120, "polls signal#1.*queue#1 packet 0 .*is held", [] {
    hsa_queue_t* queue = open_with_held_queue();
    const hsa_signal_t done = make_signal();
    submit(queue, dispatch(done));
    while (value_of(done) != 0) {
    }
  });
  expect_end(120, "polls signal#1", [] {
    hsa_queue_t* queue = open_with_held_queue();
    const hsa_signal_t done = make_signal();
    submit(queue, dispatch(done));
    while (wait_for_zero(done, 50'000'000) != 0) {
    }
  });
  expect_end(120, "polls the read index of queue#1", [] {
    hsa_queue_t* queue = open_with_held_queue();
    while (true) submit(queue, dispatch());
  });
}

TEST_F(Watchdog, ExplainsAForgottenDoorbellToAProgramThatWaitsOutsideHsa) {
  expect_end(120, "outside HSA.*queue#1 packet 0 is written, but the doorbell has not been rung",
             [] {
               hsa_queue_t* queue = open_with_held_queue();
               publish(queue, hsa_queue_add_write_index_relaxed(queue, 1), dispatch());
               std::atomic<bool>().wait(false);
             });
}

TEST_F(Watchdog, LeavesAloneAWaitThatASleepingOrBusyThreadCanStillEnd) {
  hsa_queue_t* queue = open_with_held_queue();
  const hsa_signal_t done = make_signal();
  submit(queue, dispatch(done));
  const std::jthread releaser([&] {
    std::this_thread::sleep_for(250ms);
    const auto end = std::chrono::steady_clock::now() + 250ms;
    while (std::chrono::steady_clock::now() < end) {
    }
    wait_for_zero(done, 250'000'000);
    mock::release(queue);
  });
  EXPECT_EQ(wait_for_zero(done), 0);
}

TEST_F(Misuse, ThatWouldCrashRocrEndsTheProcessAndNamesTheObject) {
  expect_end(120,
             "hsa_signal_load_scacquire: use of signal#2, which hsa_signal_create made and "
             "hsa_signal_destroy destroyed",
             [] {
               EXPECT_OK(hsa_init());
               make_signal();
               const hsa_signal_t signal = make_signal();
               EXPECT_OK(hsa_signal_destroy(signal));
               make_signal();
               value_of(signal);
             });
  expect_end(120, "hsa_queue_destroy: use of queue#1", [] {
    EXPECT_OK(hsa_init());
    hsa_queue_t* queue = make_queue();
    EXPECT_OK(hsa_queue_destroy(queue));
    hsa_queue_destroy(queue);
  });
  expect_end(120, "hsa_agent_get_info: 0x1234 is no agent", [] {
    EXPECT_OK(hsa_init());
    uint32_t node = 0;
    hsa_agent_get_info({0x1234}, HSA_AGENT_INFO_NODE, &node);
  });
}

TEST_F(Misuse, CanBeCollectedInstead) {
  mock::collect_misuse(true);
  hsa_queue_t* queue = open_with_held_queue();
  EXPECT_EQ(hsa_signal_create(0, 0, nullptr, nullptr), HSA_STATUS_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(hsa_signal_destroy({gpu().handle}), HSA_STATUS_ERROR_INVALID_SIGNAL);
  const hsa_signal_t signal = make_signal();
  submit(queue, dispatch());
  submit(queue, dispatch(signal));
  EXPECT_OK(hsa_signal_destroy(signal));
  mock::release(queue);
  submit(queue, barrier({0x40}));
  const std::string invalid = "HSA_STATUS_ERROR_INVALID_ARGUMENT";
  const std::string dead =
      "signal#1, which hsa_signal_create made and hsa_signal_destroy destroyed";
  EXPECT_EQ(misuse_messages(),
            (Texts{"hsa_signal_create: the pointer for the signal is null (" + invalid + ")",
                   "hsa_signal_destroy: gpu0 is no signal (HSA_STATUS_ERROR_INVALID_SIGNAL)",
                   "hsa_signal_destroy: queue#1 packet 1 (dispatch) still refers to signal#1",
                   "queue#1 packet 1 (dispatch) completes " + dead,
                   "queue#1 packet 2 (barrier) waits for 0x40, which is no signal"}));
}

TEST_F(Misuse, LeaksAreWhatIsLeftAfterTheToolsUnload) {
  hsa_signal_t tools_own{};
  mock::add_tool(
      "tidy", [&](auto...) { return (tools_own = make_signal()).handle != 0; },
      [&] { EXPECT_OK(hsa_signal_destroy(tools_own)); });
  EXPECT_OK(hsa_init());
  const hsa_queue_t* queue = make_intercept_queue();
  EXPECT_EQ(mock::name_of(api::Type::signal, queue->doorbell_signal.handle), "queue#1.doorbell");
  EXPECT_EQ(mock::leaks().size(), 2);
  EXPECT_OK(hsa_shut_down());
  EXPECT_EQ(mock::leaks(), Texts{"queue#1, made by hsa_amd_queue_intercept_create"});
}

TEST_F(Misuse, ABadVariableIsNamedWithItsRemedy) {
  expect_end(125, "HSARR_SEED is '-1'; set it to a whole number", [] {
    setenv("HSARR_SEED", "-1", 1);
    hsa_init();
  });
  expect_end(125, "HSARR_WATCHDOG is 'nan'", [] {
    setenv("HSARR_WATCHDOG", "nan", 1);
    hsa_init();
  });
  expect_end(125, "mi9000.*mi210", [] {
    setenv("HSARR_MACHINE", "mi9000", 1);
    hsa_init();
  });
}

TEST_F(Exit, HandlersAndDestructorsMayCallAndFindHeldWorkReleased) {
  expect_end(7, "handled.*destructor 0.*handler 0 4107", [] {
    static hsa_signal_t done;
    std::atexit([] {
      const hsa_status_t last = hsa_shut_down();
      std::fprintf(stderr, "handler %d %d", last, hsa_shut_down());
    });
    hsa_queue_t* queue = open_with_held_queue();
    static const struct Late {
      ~Late() { std::fprintf(stderr, "destructor %ld ", wait_for_zero(done)); }
    } kLate;
    done = make_signal();
    when_zero(done, [] { std::fputs("handled ", stderr); });
    submit(queue, dispatch(done));
    std::exit(7);
  });
}

TEST_F(Exit, AToolThatWaitsForHeldWorkWhileUnloadingGetsIt) {
  hsa_signal_t done{};
  hsa_signal_value_t seen = -1;
  mock::run_stepped();
  mock::add_tool(
      "patient", [](auto...) { return true; }, [&] { seen = wait_for_zero(done); });
  hsa_queue_t* queue = open_with_held_queue();
  done = make_signal();
  submit(queue, dispatch(done));
  EXPECT_OK(hsa_shut_down());
  EXPECT_EQ(seen, 0);
}

TEST_F(Exit, AHandlerMayShutTheRuntimeDown) {
  EXPECT_OK(hsa_init());
  static std::atomic<bool> closed;
  when_zero(make_signal(0), [] {
    EXPECT_OK(hsa_shut_down());
    closed = true;
  });
  while (!closed) std::this_thread::sleep_for(1ms);
  EXPECT_OK(hsa_init());
  const hsa_signal_t done = make_signal();
  when_zero(make_signal(0), [=] { hsa_signal_store_screlease(done, 0); });
  EXPECT_EQ(wait_for_zero(done), 0);
}

TEST_F(Exit, AForkedChildInheritsNoLockAndCanShutDown) {
  EXPECT_OK(hsa_init());
  hsa_queue_t* queue = make_queue();
  // A thread that is starting may hold a lock of a sanitizer's, so all three must be under way. It
  // takes both of the runtime's to handle a silent store.
  std::atomic<int> under_way = 0;
  const hsa_signal_t silent = make_signal();
  when_zero(silent, [&] { ++under_way; });
  hsa_signal_silent_store_screlease(silent, 0);
  const std::jthread busy([&](const std::stop_token& stop) {
    ++under_way;
    while (!stop.stop_requested()) hsa_queue_load_write_index_relaxed(queue);
  });
  while (under_way != 2) std::this_thread::sleep_for(1ms);
  mock::settle();
  for (int round = 0; round < 10; ++round) {
    const pid_t child = fork();
    if (child == 0) _exit(hsa_queue_destroy(queue) + hsa_shut_down() == 0 ? 3 : 1);
    int status = 0;
    waitpid(child, &status, 0);
    EXPECT_TRUE(ExitedWithCode(3)(status));
  }
  const hsa_signal_t done = make_signal();
  submit(queue, dispatch(done));
  EXPECT_EQ(value_of(done), 0);
}

}  // namespace
}  // namespace hsarr::test
