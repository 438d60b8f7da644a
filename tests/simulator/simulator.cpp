#include "tests/simulator/simulator.h"

#include <atomic>

namespace hsarr::test {

hsa_agent_t gpu() {
  hsa_agent_t last{};
  const auto keep = [](hsa_agent_t agent, void* data) {
    *static_cast<hsa_agent_t*>(data) = agent;
    return HSA_STATUS_SUCCESS;
  };
  EXPECT_OK(hsa_iterate_agents(keep, &last));
  return last;
}

hsa_signal_t make_signal(hsa_signal_value_t value) {
  hsa_signal_t signal{};
  EXPECT_OK(hsa_signal_create(value, 0, nullptr, &signal));
  return signal;
}

namespace {

hsa_queue_t* make_queue_with(decltype(hsa_queue_create)* create) {
  hsa_queue_t* queue = nullptr;
  EXPECT_OK(create(gpu(), 64, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, 0, 0, &queue));
  EXPECT_OK(hsa_amd_profiling_set_profiler_enabled(queue, 1));
  return queue;
}

}  // namespace

hsa_queue_t* make_queue() { return make_queue_with(hsa_queue_create); }

hsa_queue_t* make_intercept_queue() {
  return make_queue_with(mock::live_table().amd_ext_->hsa_amd_queue_intercept_create_fn);
}

Packet dispatch(hsa_signal_t completion, uint64_t kernel) {
  const hsa_kernel_dispatch_packet_t packet{.header = HSA_PACKET_TYPE_KERNEL_DISPATCH,
                                            .kernel_object = kernel,
                                            .completion_signal = completion};
  return api::load<Packet>(api::bytes_of(packet));
}

Packet barrier(hsa_signal_t dependency, hsa_signal_t completion) {
  return {.header = HSA_PACKET_TYPE_BARRIER_AND,
          .dep_signal = {dependency},
          .completion_signal = completion};
}

void publish(hsa_queue_t* queue, uint64_t index, const Packet& packet) {
  Packet& slot = static_cast<Packet*>(queue->base_address)[index % queue->size];
  api::bytes_of(packet).copy(reinterpret_cast<char*>(&slot) + 2, sizeof slot - 2, 2);
  std::atomic_ref(slot.header).store(packet.header, std::memory_order_release);
}

void ring(hsa_queue_t* queue, uint64_t index) {
  hsa_signal_store_screlease(queue->doorbell_signal, static_cast<hsa_signal_value_t>(index));
}

void submit(hsa_queue_t* queue, const Packet& packet) {
  const uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
  while (index - hsa_queue_load_read_index_scacquire(queue) >= queue->size) sched_yield();
  publish(queue, index, packet);
  ring(queue, index);
}

hsa_signal_value_t value_of(hsa_signal_t signal) { return hsa_signal_load_scacquire(signal); }

hsa_signal_value_t wait_for_zero(hsa_signal_t signal, uint64_t ticks) {
  return hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, ticks,
                                   HSA_WAIT_STATE_BLOCKED);
}

void when_zero(hsa_signal_t signal, std::function<void()> action) {
  const auto call = [](hsa_signal_value_t, void* data) {
    const std::unique_ptr<std::function<void()>> owned(static_cast<std::function<void()>*>(data));
    (*owned)();
    return false;
  };
  auto* stored = new std::function<void()>(std::move(action));
  EXPECT_OK(hsa_amd_signal_async_handler(signal, HSA_SIGNAL_CONDITION_EQ, 0, call, stored));
}

uint64_t duration_in(hsa_signal_t signal) {
  hsa_amd_profiling_dispatch_time_t times{};
  EXPECT_OK(hsa_amd_profiling_get_dispatch_time(gpu(), signal, &times));
  return times.end - times.start;
}

Texts ready_descriptions() {
  Texts texts;
  for (const mock::Event& event : mock::ready_events()) texts.push_back(event.description);
  return texts;
}

Texts misuse_messages() {
  Texts texts;
  for (const mock::Misuse& misuse : mock::take_misuse()) texts.push_back(misuse.message);
  return texts;
}

KernelLog::KernelLog(std::optional<uint64_t> duration) : duration_(duration) {
  mock::attach(mock::Stage::log, this);
}

KernelLog::~KernelLog() { mock::attach(mock::Stage::log, nullptr); }

api::Word KernelLog::intercept(api::Function function, api::Word* args) {
  return mock::pass_on(mock::Stage::log, function, args);
}

std::optional<uint64_t> KernelLog::work_started(const mock::DeviceWork&) { return duration_; }

void KernelLog::work_completing(const mock::DeviceWork& work) {
  if (work.dispatch) kernels.push_back(work.dispatch->kernel_object);
}

}  // namespace hsarr::test
