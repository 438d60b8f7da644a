// What profilers get from the simulator beyond calls and samples, and what a test can excuse.
#include <hsarr/api/slots.h>
#include <hsarr/kit.h>

namespace hsarr::kit {
namespace {

using testing::ElementsAre;
using Profilers = Test;

// The layout of hsa_amd_event_scratch_alloc_end_t, which begins as the other events do.
struct HeardEvent {
  uint32_t kind;
  const hsa_queue_t* queue;
  uint32_t flags;
  uint64_t dispatch;
  size_t size;
};

class ScratchEvents : public Test {
 protected:
  void SetUp() override {
    heard.clear();
    mock::use_release(api::Release::rocm6_3);
    runtime.use_machine("mi210");
    runtime.load([](HsaApiTable* table, auto...) {
      for (const Function function : api::served_functions()) {
        if (api::info(function).table == api::Table::tools)
          *api::find_slot(*table, function) = reinterpret_cast<void*>(&hear);
      }
      return true;
    });
    runtime.init();
  }

  static hsa_status_t hear(const HeardEvent* event) {
    constexpr const char* kKinds[] = {"",      "alloc",   "allocated", "free",
                                      "freed", "reclaim", "reclaimed"};
    heard.push_back(kKinds[event->kind] +
                    (event->kind == 2 ? " " + std::to_string(event->size) : "") +
                    (event->flags == 1 ? " once" : ""));
    return HSA_STATUS_SUCCESS;
  }

  void launch(Queue& queue, uint32_t scratch_bytes) {
    queue
        .launch({.setup = 1,
                 .workgroup_size_x = 64,
                 .workgroup_size_y = 1,
                 .workgroup_size_z = 1,
                 .grid_size_x = 64,
                 .grid_size_y = 1,
                 .grid_size_z = 1,
                 .private_segment_size = scratch_bytes,
                 .kernel_object = queue.kernel("work")})
        .wait();
    runtime.settle();
  }

  static inline std::vector<std::string> heard;
};

// 104 compute units have 32 waves each, of 64 lanes; a dispatch has a wave in each of 8 engines.
TEST_F(ScratchEvents, FollowWhatDispatchesNeed) {
  Queue queue(runtime.gpu());
  for (const uint32_t bytes : {0, 16, 16, 8}) launch(queue, bytes);
  EXPECT_THAT(std::exchange(heard, {}), ElementsAre("alloc", "allocated 3407872"));
  launch(queue, 4096);
  EXPECT_THAT(heard, ElementsAre("alloc", "allocated 2097152 once", "free once", "freed once"));
}

TEST_F(ScratchEvents, CanBeRaised) {
  Queue queue(runtime.gpu());
  queue.raise_scratch_event(mock::ScratchEvent::allocation, 4096);
  queue.raise_scratch_event(mock::ScratchEvent::reclaim);
  EXPECT_THAT(heard, ElementsAre("alloc", "allocated 4096", "reclaim", "reclaimed"));
}

TEST_F(Profilers, FindNoEndInTheirFuture) {
  mock::use_time(mock::Time::real);
  runtime.probe("tool");
  runtime.init();
  Queue queue(runtime.gpu());
  check(hsa_amd_profiling_set_profiler_enabled(queue.handle(), 1));
  queue.hold();
  const Dispatch kernel = queue.dispatch();
  queue.complete_next(std::chrono::milliseconds(30));
  hsa_amd_profiling_dispatch_time_t time{};
  check(hsa_amd_profiling_get_dispatch_time(runtime.gpu(), kernel.completion_signal, &time));
  EXPECT_EQ(runtime.duration_of(time.end - time.start), std::chrono::milliseconds(30));
  EXPECT_LE(time.end, runtime.timestamp());
}

TEST_F(Profilers, AbortsAndLeaksAreExcusedOneByOne) {
  runtime.spare_from_sweep(Function::hsa_signal_create);
  runtime.allow_leaks("made by hsa_signal_create");
  const Exploration sweep = runtime.fail_each_call([&] {
    runtime.init();
    hsa_signal_t signal{};
    if (hsa_signal_create(0, 0, nullptr, &signal) != HSA_STATUS_SUCCESS) std::abort();
  });
  EXPECT_TRUE(sweep.exhaustive);
}

}  // namespace
}  // namespace hsarr::kit
