// The parts of the kit that work on every back end, and are tested on each.
#include <hsarr/kit.h>

#include "tests/kit/failures.h"

namespace hsarr::kit {
namespace {

using testing::_;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Return;

constexpr hsa_status_t kExhausted = HSA_STATUS_ERROR_OUT_OF_RESOURCES;

using Kit = Test;

hsa_status_t ask_device(hsa_agent_t agent) {
  hsa_device_type_t device{};
  return hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &device);
}

TEST_F(Kit, HandsToolsTheLiveTableAndUnloadsThemInReverse) {
  std::string events;
  HsaApiTable* given = nullptr;
  for (const char* name : {"a", "b"}) {
    runtime.load(
        [&, name](HsaApiTable* table, auto...) { return given = table, events += name, true; },
        [&, name] { events.append("~").append(name); });
  }
  runtime.init();
  EXPECT_EQ(given, &runtime.table());
  runtime.close();
  EXPECT_EQ(events, "ab~b~a");
}

TEST_F(Kit, NamesPoolsAndLockedMemoryAsLogsDo) {
  runtime.init();
  hsa_amd_memory_pool_t pool{};
  const auto first = [](hsa_amd_memory_pool_t found, void* out) {
    *static_cast<hsa_amd_memory_pool_t*>(out) = found;
    return HSA_STATUS_INFO_BREAK;
  };
  hsa_amd_agent_iterate_memory_pools(runtime.gpu(), first, &pool);
  EXPECT_CALL(runtime, hsa_amd_memory_pool_allocate(Named("gpu0.pool0"), 64, _, _));
  void* memory = nullptr;
  hsa_amd_memory_pool_allocate(pool, 64, 0, &memory);
  hsa_amd_memory_pool_free(memory);

  alignas(4096) static char host[64];
  runtime.inject("hsa_amd_memory_unlock:host_ptr=locked#1:when=1");
  runtime.inject("hsa_amd_memory_unlock:host_ptr=lock#2:when=1");  // the older spelling
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(hsa_amd_memory_lock(host, sizeof host, nullptr, 0, &memory), HSA_STATUS_SUCCESS);
    EXPECT_NE(hsa_amd_memory_unlock(host), HSA_STATUS_SUCCESS);
    EXPECT_EQ(hsa_amd_memory_unlock(host), HSA_STATUS_SUCCESS);
  }
}

TEST_F(Kit, ExpectationsFallThroughToTheBackEnd) {
  runtime.init();
  testing::InSequence in_order;
  EXPECT_CALL(runtime, hsa_signal_create(7, 0, nullptr, _));
  EXPECT_CALL(runtime, hsa_signal_add_relaxed(Named("signal#1"), 2));
  EXPECT_CALL(runtime, hsa_signal_load_relaxed).WillOnce(Return(-1)).WillOnce(testing::DoDefault());
  EXPECT_CALL(runtime, hsa_signal_destroy);
  EXPECT_CALL(runtime, hsa_shut_down());

  hsa_signal_t signal{};
  ASSERT_THAT(hsa_signal_create(7, 0, nullptr, &signal), Succeeds());
  hsa_signal_add_relaxed(signal, 2);
  EXPECT_EQ(hsa_signal_load_relaxed(signal), -1);
  EXPECT_EQ(hsa_signal_load_relaxed(signal), 9);
  EXPECT_THAT(hsa_signal_destroy(signal), Succeeds());
}

TEST_F(Kit, ExpectationsLieBeneathTheToolsAndSeeTheirCalls) {
  runtime.load(TRACER);
  runtime.init();
  EXPECT_CALL(runtime, hsa_queue_create).Times(0);
  EXPECT_CALL(runtime, hsa_amd_queue_intercept_create(runtime.gpu(), 1024, _, _, _, _, _, _));
  Queue queue(runtime.gpu());
}

TEST_F(Kit, UnmetExpectationReadsByNames) {
  EXPECT_THAT(failures_of([&] {
                runtime.init();
                EXPECT_CALL(runtime, hsa_agent_get_info(runtime.gpu(), _, _));
                ask_device(runtime.agents()[0]);
                runtime.verify();
              }),
              AllOf(HasSubstr("hsa_agent_get_info(cpu0, HSA_AGENT_INFO_DEVICE, 0x"),
                    HasSubstr("is equal to gpu0"), HasSubstr("Returns: HSA_STATUS_SUCCESS"),
                    HasSubstr("never called")));
}

TEST_F(Kit, FaultsComeBeforeOnCall) {
  runtime.init();
  ON_CALL(runtime, hsa_agent_get_info(Named("cpu0"), _, _)).WillByDefault(Return(HSA_STATUS_ERROR));
  runtime.inject("hsa_agent_get_info:agent=cpu0:attribute=DEVICE:when=2");
  const hsa_agent_t cpu = runtime.agents()[0];
  EXPECT_THAT(
      (std::array{ask_device(cpu), ask_device(runtime.gpu()), ask_device(cpu), ask_device(cpu)}),
      ElementsAre(HSA_STATUS_ERROR, HSA_STATUS_SUCCESS, kExhausted, HSA_STATUS_ERROR));
}

TEST_F(Kit, LeaksMisuseAndWhatNeverFiredFailTheTest) {
  const std::string failures = failures_of([&] {
    runtime.init();
    runtime.inject("hsa_queue_create");
    runtime.during(
        Function::hsa_signal_create, [] {}, 3);
    hsa_signal_t signal{};
    hsa_signal_create(0, 0, nullptr, &signal);
    hsa_signal_create(0, 0, nullptr, nullptr);
    runtime.verify();
  });
  EXPECT_THAT(failures, HasSubstr("leaked signal#1, made by hsa_signal_create"));
  EXPECT_THAT(failures, testing::ContainsRegex("misuse: hsa_signal_create: .*INVALID_ARGUMENT"));
  EXPECT_THAT(failures, HasSubstr("'hsa_queue_create' never fired"));
  EXPECT_THAT(failures, HasSubstr("waiting for 1 more of hsa_signal_create"));
}

TEST_F(Kit, LeaksCanBeAllowedAndMisuseTaken) {
  runtime.init();
  hsa_signal_t signal{};
  hsa_signal_create(0, 0, nullptr, &signal);
  hsa_signal_create(0, 0, nullptr, nullptr);
  EXPECT_THAT(runtime.leaks(), ElementsAre(HasSubstr("signal#1")));
  EXPECT_THAT(runtime.take_misuse(), testing::SizeIs(1));
  runtime.allow_leaks();
}

TEST_F(Kit, HookRunsInTheMiddleOfTheChosenCall) {
  runtime.probe("inner");
  runtime.probe("outer");
  runtime.init();
  std::string so_far;
  runtime.during(
      Function::hsa_agent_get_info, [&] { so_far = runtime.journal.nesting("hsa_agent_get_info"); },
      2);
  for (int calls = 0; calls < 3; ++calls) ask_device(runtime.gpu());
  EXPECT_EQ(so_far, "outer(inner()) outer(inner(");
}

TEST_F(Kit, HeldKernelsCompleteOneByOne) {
  runtime.init();
  Queue queue(runtime.gpu());
  queue.hold();
  const Dispatch first = queue.dispatch("first");
  const Dispatch second = queue.dispatch("second");
  std::atomic<bool> handled = false;
  const auto handler = [](hsa_signal_value_t, void* flag) {
    usleep(20000);
    *static_cast<std::atomic<bool>*>(flag) = true;
    return false;
  };
  check(hsa_amd_signal_async_handler(first.completion_signal, HSA_SIGNAL_CONDITION_LT, 1, handler,
                                     &handled));
  EXPECT_FALSE(first.done());
  queue.complete_next();
  EXPECT_TRUE(handled);
  EXPECT_FALSE(second.done());
  queue.release();
  second.wait();
}

TEST_F(Kit, ShowsThePacketsThatAToolWrote) {
  runtime.load(TRACER);
  runtime.init();
  Queue queue(runtime.gpu());
  const std::string ours = describe(queue.dispatch().completion_signal);
  EXPECT_THAT(queue.packets(), ElementsAre(AllOf(HasField("grid_size", "[1, 1, 1]"),
                                                 testing::Not(HasField("completion_signal", ours))),
                                           AllOf(HasField("type", "HSA_PACKET_TYPE_BARRIER_AND"),
                                                 HasField("completion_signal", ours))));
  EXPECT_THAT(testing::PrintToString(queue.packets()), HasSubstr("completion_signal=" + ours));
  EXPECT_EQ(testing::PrintToString(queue.handle()), "queue#1");
}

using KitUse = Test;

TEST_F(KitUse, MistakesAreRefusedWithTheRemedy) {
  EXPECT_THAT(error_of([&] { runtime.gpu(); }), HasSubstr("call runtime.init() first"));
  EXPECT_THAT(error_of([&] { runtime.load("/no/such/tool.so"); }), HasSubstr("No such file"));
  EXPECT_THAT(error_of([&] { runtime.load("libm.so.6"); }), HasSubstr("exports no OnLoad"));
  EXPECT_THAT(error_of([] { Runtime(); }), HasSubstr("already a Runtime"));
  EXPECT_THAT(error_of([&] { runtime.journal.entries("a", "hsa_inti"); }),
              HasSubstr("did you mean 'hsa_init'"));
  for (int probes = 0; probes < 8; ++probes) runtime.probe(std::to_string(probes));
  EXPECT_THAT(error_of([&] { runtime.probe("ninth"); }), HasSubstr("can have 8"));

  runtime.init();
  EXPECT_THAT(error_of([&] { runtime.probe("late"); }), HasSubstr("before runtime.init()"));
  EXPECT_THAT(error_of([&] { runtime.gpu(5); }), HasSubstr("there is no gpu5"));
  EXPECT_THAT(error_of([&] { Queue(runtime.gpu()).complete_next(); }), HasSubstr("call hold()"));
  runtime.close();
  EXPECT_EQ(runtime.journal.nesting("hsa_shut_down"), "7(6(5(4(3(2(1(0())))))))");
}

TEST_F(KitUse, JournalShowsAnExitOutOfPlace) {
  runtime.journal.enter("a", "hsa_init");
  runtime.journal.exit("b", "hsa_init");
  runtime.journal.exit("a", "hsa_init");
  EXPECT_EQ(runtime.journal.nesting("hsa_init"), "a()!b)");
  EXPECT_THAT(runtime.journal.nesting("hsa_shut_down"), IsEmpty());
}

TEST_F(KitUse, ToolThatSwallowsShutDownCannotSpoilTheNextTest) {
  runtime.wrap(
      [](const Call& call) { return call.name() == "hsa_shut_down" ? 0 : call.pass_on(); });
  runtime.init();
  runtime.close();
  EXPECT_FALSE(runtime.is_open());
}

TEST_F(KitUse, LoaderExtensionAndOpeningInitCanBeMocked) {
  EXPECT_CALL(runtime, hsa_init).WillOnce(Return(kExhausted)).WillOnce(testing::DoDefault());
  EXPECT_THROW(runtime.init(), CallFailed);
  runtime.init();
  api::LoaderTable loader{};
  check(hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_LOADER, 1, sizeof loader, &loader));
  EXPECT_CALL(runtime, hsa_ven_amd_loader_query_executable).WillOnce(Return(kExhausted));
  EXPECT_EQ(loader.hsa_ven_amd_loader_query_executable(nullptr, nullptr), kExhausted);
}

}  // namespace
}  // namespace hsarr::kit
