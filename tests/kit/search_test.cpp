// What the kit does only on the simulator: device control, schedule search and the fault sweep.
#include <fcntl.h>
#include <hsarr/kit.h>
#include <sys/file.h>
#include <sys/wait.h>

#include <fstream>
#include <set>
#include <thread>

#include "tests/kit/failures.h"
#include "tests/support/process.h"

namespace hsarr::kit {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

using Device = Test;

TEST_F(Device, KernelsExecuteOnRequest) {
  runtime.use_machine("mi300a");
  runtime.execute_kernels();
  runtime.init();
  Queue queue(runtime.gpu());
  queue.dispatch().wait();
  queue.launch({0, 1, 64, 1, 1, 0, 6400, 1, 1, 0, 0, queue.kernel("wide")}).wait();

  queue.dispatch(uint64_t{4096});
  runtime.settle();
  EXPECT_THAT(runtime.take_misuse(),
              testing::Contains(testing::HasSubstr("reads 0x1000, where there is no memory")));
  queue.abandon();
}

TEST_F(Device, KernelTakesTheDurationItIsGivenOnAnyMachine) {
  for (const char* machine : {"mi300a", "radeon"}) {
    runtime.use_machine(machine);
    runtime.init();
    {
      Queue queue(runtime.gpu());
      check(hsa_amd_profiling_set_profiler_enabled(queue.handle(), 1));
      queue.hold();
      const Dispatch kernel = queue.dispatch();
      queue.complete_next(std::chrono::microseconds(7));
      hsa_amd_profiling_dispatch_time_t time{};
      check(hsa_amd_profiling_get_dispatch_time(runtime.gpu(), kernel.completion_signal, &time));
      EXPECT_EQ(runtime.duration_of(time.end - time.start).count(), 7000) << machine;
    }
    runtime.close();
  }
}

TEST_F(Device, QueueErrorAndMemoryFaultReachTheirHandlers) {
  runtime.init();
  Queue queue(runtime.gpu());
  queue.hold();
  queue.dispatch();
  queue.raise_error(HSA_STATUS_ERROR_INVALID_PACKET_FORMAT);
  EXPECT_THAT(queue.errors(), ElementsAre(HSA_STATUS_ERROR_INVALID_PACKET_FORMAT));

  hsa_amd_event_t event{};
  const auto keep = [](const hsa_amd_event_t* raised, void* kept) {
    *static_cast<hsa_amd_event_t*>(kept) = *raised;
    return HSA_STATUS_SUCCESS;
  };
  check(hsa_amd_register_system_event_handler(keep, &event));
  runtime.raise_memory_fault(runtime.gpu(), 0x1000);
  EXPECT_THAT(event, AllOf(HasField("agent", "gpu0"), HasField("virtual_address", "0x1000")));
}

class Searching : public Test {
 protected:
  // Three handlers are due at once. Returns the order in which they ran, such as "abc".
  std::string race() {
    static std::string order;
    order.clear();
    runtime.init();
    std::vector<hsa_signal_t> signals;
    for (const char name : {'a', 'b', 'c'}) {
      check(hsa_signal_create(0, 0, nullptr, &signals.emplace_back()));
      const auto handler = [](hsa_signal_value_t, void* letter) {
        order += static_cast<char>(api::to_word(letter));
        return false;
      };
      check(hsa_amd_signal_async_handler(signals.back(), HSA_SIGNAL_CONDITION_EQ, 0, handler,
                                         api::from_word<void*>(api::to_word(name))));
    }
    runtime.settle();
    for (const hsa_signal_t signal : signals) hsa_signal_destroy(signal);
    return order;
  }

  // Each run has its own process, so they meet in a file.
  std::pair<Exploration, test::Words> orders_tried(const Search& search) {
    const test::TemporaryFolder folder;
    const Exploration done = runtime.for_each_schedule(
        [&] { std::ofstream(folder / "orders", std::ios::app) << race() << '\n'; }, search);
    return {done, test::lines_of(test::read_file(folder / "orders"))};
  }

  std::string failure_when(const std::function<void()>& scenario, const Search& search = {}) {
    return failures_of([&] { runtime.for_each_schedule(scenario, search); });
  }

  std::string with_variable(const char* name, const char* value,
                            const std::function<void()>& code) {
    setenv(name, value, 1);
    std::string error = error_of(code);
    unsetenv(name);
    return error;
  }
};

TEST_F(Searching, TriesEachOrderOnceAndTheNearestFirst) {
  const auto all = orders_tried({});
  EXPECT_THAT(all.second, ElementsAre("abc", "bac", "cab", "acb", "bca", "cba"));
  EXPECT_EQ(all.first.runs, 6);
  EXPECT_TRUE(all.first.exhaustive);
}

TEST_F(Searching, RunsNeverOverlapAndNoProcessIsLeft) {
  const test::TemporaryFolder folder;
  const Exploration search = runtime.for_each_schedule([&] {
    // Held until the run's process has gone.
    const int file = open((folder / "lock").c_str(), O_CREAT | O_RDWR, 0600);
    EXPECT_EQ(flock(file, LOCK_EX | LOCK_NB), 0);
    race();
  });
  EXPECT_EQ(search.runs, 6);
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1);
}

TEST_F(Searching, SaysWhenABoundCutItShort) {
  for (const Search search : {Search{.max_schedules = 4}, Search{.max_departures = 1}}) {
    const auto some = orders_tried(search);
    EXPECT_THAT(some.second, ElementsAre("abc", "bac", "cab", "acb"));
    EXPECT_FALSE(some.first.exhaustive);
  }
  testing::internal::CaptureStderr();
  EXPECT_TRUE(orders_tried({.max_schedules = 6}).first.exhaustive);
  orders_tried({.max_schedules = 5});
  EXPECT_EQ(testing::internal::GetCapturedStderr(),
            "hsarr: the search stopped at its limit, max_schedules = 5. The 5 schedules that it "
            "tried pass, and others are untried\n");
}

TEST_F(Searching, SeedGivesTheSameRandomOrders) {
  const test::Words orders = orders_tried({.max_schedules = 12, .seed = 5}).second;
  EXPECT_GT(std::set(orders.begin(), orders.end()).size(), 2);
  EXPECT_EQ(orders_tried({.max_schedules = 12, .seed = 5}).second, orders);
  EXPECT_NE(orders_tried({.max_schedules = 12, .seed = 6}).second, orders);
}

TEST_F(Searching, ReportsAShortestScheduleWhicheverWayItSearched) {
  const auto c_is_not_first = [&] { EXPECT_NE(race()[0], 'c') << "c came first"; };
  for (uint64_t seed = 0; seed < 6; ++seed) {
    const Search search = seed == 0 ? Search{} : Search{.seed = seed};
    EXPECT_THAT(failure_when(c_is_not_first, search),
                AllOf(HasSubstr("It has 1 departure"), HasSubstr("c came first"),
                      HasSubstr("HSARR_SCHEDULE='1:handler#3 of signal#3' ")));
  }
}

TEST_F(Searching, SharedProcessTriesTheSameOrdersAndFindsTheSameFailure) {
  const Search shared{.share_process = true};
  const auto all = orders_tried(shared);
  EXPECT_EQ(all.second, orders_tried({}).second);
  EXPECT_EQ(all.first.runs, 6);
  EXPECT_TRUE(all.first.exhaustive);
  EXPECT_FALSE(orders_tried({.max_schedules = 4, .share_process = true}).first.exhaustive);

  const auto dies_in_cba = [&] { race() == "cba" && raise(SIGKILL); };
  EXPECT_THAT(failure_when(dies_in_cba, shared),
              AllOf(HasSubstr("Schedule 6 fails"), HasSubstr("It crashed: Killed")));
}

// Only the monitor can notice that, and its thread is kept from run to run.
TEST_F(Searching, AScenarioMayWaitForTheDeviceOutsideHsa) {
  const auto sleeps_until_done = [&] {
    runtime.init();
    Queue queue(runtime.gpu());
    const auto* const done =
        api::from_word<const amd_signal_t*>(queue.dispatch().completion_signal.handle);
    while (__atomic_load_n(&done->value, __ATOMIC_ACQUIRE) != 0) usleep(1000);
  };
  for (const bool is_shared : {false, true}) {
    const Exploration search =
        runtime.for_each_schedule(sleeps_until_done, {.share_process = is_shared});
    EXPECT_TRUE(search.exhaustive) << search.failure;
  }
}

TEST_F(Searching, SharedProcessSaysWhenRunsAffectOneAnother) {
  int runs = 0;
  const auto counts_runs = [&] {
    race();
    EXPECT_EQ(++runs, 1);
  };
  EXPECT_THAT(failure_when(counts_runs, {.share_process = true}),
              HasSubstr("something is kept from run to run"));
  EXPECT_EQ(runs, 0);

  ON_CALL(runtime, hsa_signal_destroy).WillByDefault(testing::Return(HSA_STATUS_ERROR));
  EXPECT_THAT(error_of([&] { runtime.for_each_schedule(counts_runs, {.share_process = true}); }),
              HasSubstr("set them inside the scenario"));
}

TEST_F(Searching, CrashLeakAndUnmetExpectationAreResults) {
  const auto in_order_cba = [&](const std::function<void()>& mistake) {
    return failure_when([&] {
      if (race() == "cba") mistake();
    });
  };
  hsa_signal_t signal{};
  EXPECT_THAT(in_order_cba([] { raise(SIGKILL); }),
              AllOf(HasSubstr("2 departures"), HasSubstr("It crashed: Killed")));
  EXPECT_THAT(in_order_cba([] { _exit(0); }), HasSubstr("It exited with status 0"));
  EXPECT_THAT(in_order_cba([&] { hsa_signal_create(0, 0, nullptr, &signal); }),
              HasSubstr("leaked signal#4"));
  EXPECT_THAT(in_order_cba([&] { EXPECT_CALL(runtime, hsa_signal_destroy); }),
              HasSubstr("never called"));
}

TEST_F(Searching, DeadlockIsReportedSoonAndAtTheTestsOwnLine) {
  testing::TestPartResultArray results;
  {
    const testing::ScopedFakeTestPartResultReporter reporter(&results);
    runtime.for_each_schedule([&] {
      runtime.init();
      Queue queue(runtime.gpu());
      queue.hold();
      queue.dispatch().wait();
    });
  }
  ASSERT_EQ(results.size(), 1);
  EXPECT_THAT(results.GetTestPartResult(0).message(), HasSubstr("nothing has moved for 2 s"));
  EXPECT_STREQ(results.GetTestPartResult(0).file_name(), __FILE__);
}

TEST_F(Searching, YieldLetsTheDeviceOvertakeTheTest) {
  const auto scenario = [&] {
    runtime.init();
    Queue queue(runtime.gpu());
    const Dispatch kernel = queue.dispatch();
    runtime.yield();
    EXPECT_EQ(api::from_word<amd_signal_t*>(kernel.completion_signal.handle)->value, 1);
  };
  EXPECT_THAT(failure_when(scenario), HasSubstr("(dispatch), instead of: the test goes on"));
}

TEST_F(Searching, PrintedLineRepeatsTheFailure) {
  const auto scenario = [&] { EXPECT_NE(race(), "bca") << "the very order"; };
  if (std::getenv("HSARR_SCHEDULE")) {
    EXPECT_EQ(runtime.for_each_schedule(scenario).runs, 1);
    return;
  }
  test::Words lines = test::lines_of(failure_when(scenario));
  std::erase(lines, "");  // newer GoogleTests end a message with a line break
  const test::Outcome again = test::run({"sh", "-c", lines.back()});
  EXPECT_EQ(again.status, 1) << again;
  EXPECT_THAT(again.out, AllOf(HasSubstr("the very order"), HasSubstr("Schedule 1 fails")));
}

TEST_F(Searching, BadScheduleIsRefusedWithTheNearestEvent) {
  const auto refusal = [&](const char* schedule) {
    return with_variable("HSARR_SCHEDULE", schedule,
                         [&] { runtime.for_each_schedule([&] { race(); }); });
  };
  EXPECT_THAT(refusal("1:handelr#2 of signal#2"),
              HasSubstr("did you mean 'handler#2 of signal#2'"));
  EXPECT_THAT(refusal("99:handler#2 of signal#2"), HasSubstr("only 3 steps"));
  for (const char* malformed : {"handler#2", "0:x", "1", "-1:x", "1:x;1:y"}) {
    EXPECT_THAT(refusal(malformed), HasSubstr("STEP:EVENT")) << malformed;
  }
  EXPECT_EQ(refusal(" 1: handler#2 of signal#2\r\n"), "(nothing was thrown)");
}

TEST_F(Searching, BarrierMayReadItsSignalsUntilItRetires) {
  const auto scenario = [&] {
    runtime.init();
    const Queue queue(runtime.gpu());
    hsa_queue_t* const ring = queue.handle();
    hsa_signal_t signal{};
    check(hsa_signal_create(0, 0, nullptr, &signal));
    const uint64_t index = hsa_queue_add_write_index_relaxed(ring, 1);
    static_cast<hsa_barrier_and_packet_t*>(ring->base_address)[index] = {
        .header = HSA_PACKET_TYPE_BARRIER_AND, .dep_signal = {signal}};
    hsa_signal_store_screlease(ring->doorbell_signal, static_cast<hsa_signal_value_t>(index));
    runtime.yield();
    hsa_signal_destroy(signal);
    runtime.settle();
  };
  EXPECT_THAT(failure_when(scenario), HasSubstr("(barrier) still refers to signal#"));
}

class SearchingThreads : public Searching {
 protected:
  // Each of two threads appends its letter twice, with a call between.
  std::string interleave() {
    runtime.init();
    std::mutex mutex;
    std::string order;
    const auto append = [&](char letter) {
      for (int time = 0; time < 2; ++time) std::lock_guard{mutex}, order += letter;
    };
    std::thread other(append, 'b');
    append('a');
    other.join();
    return order;
  }
};

TEST_F(SearchingThreads, ReachesEveryInterleavingBeforeItSaysExhaustive) {
  const test::TemporaryFolder folder;
  const auto scenario = [&] {
    std::ofstream(folder / "orders", std::ios::app) << interleave() << '\n';
  };
  EXPECT_TRUE(runtime.for_each_schedule(scenario, {.share_process = true, .max_preemptions = 99})
                  .exhaustive);
  const test::Words orders = test::lines_of(test::read_file(folder / "orders"));
  EXPECT_THAT(std::set(orders.begin(), orders.end()),
              ElementsAre("aabb", "abab", "abba", "baab", "baba", "bbaa"));
}

TEST_F(SearchingThreads, SaysWhatItLeftUnordered) {
  testing::internal::CaptureStderr();
  EXPECT_FALSE(runtime.for_each_schedule([&] { interleave(); }, {.preempt = false}).exhaustive);
  EXPECT_FALSE(runtime.for_each_schedule([&] { interleave(); }, {.max_schedules = 3}).exhaustive);
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              AllOf(HasSubstr("not ordered:\n  the scenario's threads"),
                    HasSubstr("It tried 3 schedules")));
}

TEST_F(SearchingThreads, SeedsFromTheEnvironmentShareASearch) {
  testing::internal::CaptureStderr();
  with_variable("HSARR_SEEDS", "21-24", [&] { runtime.for_each_schedule([&] { interleave(); }); });
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("4 random, with the seeds 21-24"));
}

TEST_F(SearchingThreads, PrintedLineRepeatsTheFailure) {
  const auto scenario = [&] { EXPECT_NE(interleave(), "abab") << "the very order"; };
  if (std::getenv("HSARR_SCHEDULE")) {
    runtime.for_each_schedule(scenario);
    return;
  }
  test::Words lines = test::lines_of(failure_when(scenario));
  std::erase(lines, "");
  EXPECT_THAT(lines.front() + lines.at(1), HasSubstr("2 departures"));
  const test::Outcome again = test::run({"sh", "-c", lines.back()});
  EXPECT_EQ(again.status, 1) << again;
  EXPECT_THAT(again.out, HasSubstr("the very order"));
}

TEST_F(Searching, SweepFailsEachCallInTurnAndNamesTheOneThatLeaks) {
  const auto make_two = [&](bool tidy) {
    runtime.init();
    hsa_signal_t first{};
    hsa_signal_t second{};
    check(hsa_signal_create(0, 0, nullptr, &first));
    const hsa_status_t status = hsa_signal_create(0, 0, nullptr, &second);
    if (status == HSA_STATUS_SUCCESS || tidy) hsa_signal_destroy(first);
    check(status);
    hsa_signal_destroy(second);
  };
  // With no fault, then hsa_init, then each hsa_signal_create.
  EXPECT_EQ(runtime.fail_each_call([&] { make_two(true); }).runs, 4);

  const auto sweep_untidy = [&] { runtime.fail_each_call([&] { make_two(false); }); };
  EXPECT_THAT(failures_of(sweep_untidy),
              AllOf(HasSubstr("leaked signal#1"),
                    HasSubstr("HSARR_SWEEP=hsa_signal_create:when=2 "), Not(HasSubstr("when=1"))));
  EXPECT_THAT(
      failures_of([&] { with_variable("HSARR_SWEEP", "hsa_signal_create:when=2", sweep_untidy); }),
      HasSubstr("fails with the fault hsa_signal_create:when=2"));
}

TEST_F(Searching, SweepDoesNotExcuseACallThatFailsByItself) {
  const auto scenario = [] { check(HSA_STATUS_ERROR, "mine"); };
  EXPECT_THAT(failures_of([&] { runtime.fail_each_call(scenario); }),
              AllOf(HasSubstr("fails with no fault"), HasSubstr("mine failed")));
}

using Playing = Test;

TEST_F(Playing, ALogStandsInForItsProgram) {
  int unloads = 0;
  runtime.load([](auto...) { return true; }, [&] { ++unloads; });
  EXPECT_CALL(runtime, hsa_agent_iterate_isas(Named("cpu0"), testing::_, testing::_))
      .Times(testing::AnyNumber());
  EXPECT_CALL(runtime, hsa_agent_iterate_isas(Named("gpu0"), testing::_, testing::_));
  EXPECT_CALL(runtime, hsa_agent_iterate_isas(Named("gpu1"), testing::_, testing::_));
  runtime.play(HSARR_SOURCE_DIR "/fixtures/logs/format1-rocminfo-rocr5.2.3.hsarr");
  EXPECT_EQ(unloads, 1);
}

}  // namespace
}  // namespace hsarr::kit
