// Short ways to drive the simulator in tests.
#pragma once

#include <gtest/gtest.h>
#include <hsarr/mock/control.h>

#define EXPECT_OK(call) EXPECT_EQ(call, HSA_STATUS_SUCCESS)

namespace hsarr::test {

using namespace std::chrono_literals;
using Texts = std::vector<std::string>;
using Packet = hsa_barrier_and_packet_t;  // stands for any kind

// Leaves a closed runtime and default settings. Death tests open theirs in the child.
class Simulator : public testing::Test {
 public:
  ~Simulator() override { mock::reset(); }
};

hsa_agent_t gpu();
hsa_signal_t make_signal(hsa_signal_value_t value = 1);
hsa_queue_t* make_queue();
hsa_queue_t* make_intercept_queue();

Packet dispatch(hsa_signal_t completion = {}, uint64_t kernel = 0);
Packet barrier(hsa_signal_t dependency, hsa_signal_t completion = {});

void publish(hsa_queue_t* queue, uint64_t index, const Packet& packet);
void ring(hsa_queue_t* queue, uint64_t index);
// Waits for a free slot, publishes and rings.
void submit(hsa_queue_t* queue, const Packet& packet);

hsa_signal_value_t value_of(hsa_signal_t signal);
hsa_signal_value_t wait_for_zero(hsa_signal_t signal, uint64_t ticks = UINT64_MAX);
// Calls `action` once, from the runtime's thread.
void when_zero(hsa_signal_t signal, std::function<void()> action);
uint64_t duration_in(hsa_signal_t signal);

Texts ready_descriptions();
Texts misuse_messages();

// Notes the kernel objects of dispatches as they complete, and knows how long they take.
class KernelLog : public mock::Plugin {
 public:
  explicit KernelLog(std::optional<uint64_t> duration = {});
  ~KernelLog() override;

  std::vector<uint64_t> kernels;

 private:
  api::Word intercept(api::Function function, api::Word* args) override;
  std::optional<uint64_t> work_started(const mock::DeviceWork& work) override;
  void work_completing(const mock::DeviceWork& work) override;

  std::optional<uint64_t> duration_;
};

}  // namespace hsarr::test
