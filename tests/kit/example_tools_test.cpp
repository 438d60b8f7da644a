// The two small tools beside the tracer.
#include <hsarr/kit.h>

#include <barrier>
#include <thread>

#include "fixtures/tracer/gpu_numbering.h"
#include "fixtures/tracer/linked_tool.h"

namespace hsarr::kit {
namespace {

using Agents = std::vector<hsa_agent_t>;

// The agents that the program is shown. `on_each` runs in every callback.
Agents iterate(const std::function<void()>& on_each = [] {}) {
  struct Visit {
    const std::function<void()>& on_each;
    Agents agents;
  } visit{on_each};
  const auto keep = [](hsa_agent_t agent, void* data) {
    static_cast<Visit*>(data)->agents.push_back(agent);
    static_cast<Visit*>(data)->on_each();
    return HSA_STATUS_SUCCESS;
  };
  EXPECT_THAT(hsa_iterate_agents(keep, &visit), Succeeds());
  return visit.agents;
}

class ExampleTools : public Test {
 protected:
  void TearDown() override {
    Test::TearDown();
    linked_tool::set_callback({});
    gpu_numbering::show_only({});
  }

  // Returns what the program should be shown.
  Agents open_showing_the_last_gpu() {
    runtime.load(GPU_NUMBERING);
    runtime.init();
    const Agents gpus = runtime.gpus();
    gpu_numbering::show_only(gpus.size() - 1);
    Agents shown = runtime.agents();
    for (size_t number = 0; number + 1 < gpus.size(); ++number) std::erase(shown, gpus[number]);
    return shown;
  }
};

TEST_F(ExampleTools, LinkedToolIsFoundByItsPriorityAndPassesOnItsArguments) {
  if (runtime.backend() != Backend::simulator && HSA_API_TABLE_MAJOR_VERSION < 2) {
    GTEST_SKIP() << "ROCr 5.2 does not look for tools by their priority";
  }
  testing::MockFunction<void(HsaApiTable*, uint64_t, uint64_t, const char* const*)> on_load;
  linked_tool::set_callback(on_load.AsStdFunction());
  HsaApiTable* table = nullptr;
  const auto one_name = testing::Pointee(testing::HasSubstr("libhsarr-layer"));
  EXPECT_CALL(on_load, Call(testing::_, HSA_API_TABLE_MAJOR_VERSION, 1, one_name))
      .WillOnce(testing::SaveArg<0>(&table));
  runtime.load([](auto...) { return false; });
  runtime.init();
  EXPECT_EQ(table, &runtime.table());
}

TEST_F(ExampleTools, NumberingMapsEachGpuToItsNumber) {
  runtime.load(GPU_NUMBERING);
  runtime.init();
  EXPECT_EQ(iterate(), runtime.agents());
  for (size_t number = 0; number < runtime.gpus().size(); ++number) {
    EXPECT_EQ(gpu_numbering::number_of(runtime.gpu(number)), number);
  }
  EXPECT_FALSE(gpu_numbering::number_of(runtime.agents()[0]));
  EXPECT_EQ(hsa_iterate_agents(nullptr, nullptr), HSA_STATUS_ERROR_INVALID_ARGUMENT);
  runtime.take_misuse();
}

TEST_F(ExampleTools, NumberingHidesAllButOneGpuAlsoWhenNested) {
  const Agents shown = open_showing_the_last_gpu();
  if (runtime.gpus().size() < 2) GTEST_SKIP() << "there is no second GPU to hide";
  EXPECT_EQ(iterate([&] { EXPECT_EQ(iterate(), shown); }), shown);
  EXPECT_FALSE(gpu_numbering::number_of(runtime.gpu(0)));
  EXPECT_EQ(gpu_numbering::number_of(runtime.gpus().back()), runtime.gpus().size() - 1);
}

TEST_F(ExampleTools, NumberingStaysRightOnTwoThreads) {
  const Agents shown = open_showing_the_last_gpu();
  std::barrier in_step(2);
  const auto check_iteration = [&] {
    EXPECT_EQ(iterate([&] { in_step.arrive_and_wait(); }), shown);
    in_step.arrive_and_drop();
  };
  std::thread other(check_iteration);
  check_iteration();
  other.join();
}

}  // namespace
}  // namespace hsarr::kit
