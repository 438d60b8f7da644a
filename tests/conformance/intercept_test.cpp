// What profilers build on: intercept queues and PC sampling.
#include <array>
#include <atomic>
#include <deque>
#include <thread>

#include "tests/conformance/runtime.h"
#include "tests/support/headers.h"

namespace hsarr::conformance {
namespace {

using Packet = hsa_barrier_and_packet_t;
using Writer = hsa_amd_queue_intercept_packet_writer;

class Intercept : public Runtime {
 protected:
  using Handler = std::function<void(const Packet& packet, uint64_t index, Writer write)>;

  void SetUp() override {
    ASSERT_NO_FATAL_FAILURE(Runtime::SetUp());
    ASSERT_OK(create(gpu, 64, &queue));
    afterwards([this] { EXPECT_OK(hsa_queue_destroy(queue)); });
  }

  hsa_status_t create(hsa_agent_t agent, uint32_t size, hsa_queue_t** out) {
    return table->amd_ext_->hsa_amd_queue_intercept_create_fn(agent, size, HSA_QUEUE_TYPE_MULTI,
                                                              nullptr, nullptr, 0, 0, out);
  }

  void add_handler(Handler handler) {
    const auto call = [](const void* packets, uint64_t count, uint64_t index, void* data,
                         Writer write) {
      for (uint64_t i = 0; i < count; ++i) {
        (*static_cast<Handler*>(data))(static_cast<const Packet*>(packets)[i], index + i, write);
      }
    };
    EXPECT_OK(table->amd_ext_->hsa_amd_queue_intercept_register_fn(
        queue, call, &handlers.emplace_back(std::move(handler))));
  }

  hsa_queue_t* queue = nullptr;
  std::deque<Handler> handlers;
};

TEST_F(Intercept, Misuse) {
  auto* add = table->amd_ext_->hsa_amd_queue_intercept_register_fn;
  const auto ignore = [](const void*, uint64_t, uint64_t, void*, Writer) {};
  hsa_queue_t* other = nullptr;
  EXPECT_ERROR(add(make_queue(), ignore, nullptr), INVALID_QUEUE);
  EXPECT_ERROR(add(queue, nullptr, nullptr), INVALID_ARGUMENT);
  AGREE(add(nullptr, ignore, nullptr));
  AGREE(create(gpu, 100, &other));
  AGREE(create(cpu, 64, &other));
  AGREE(create(gpu, 64, nullptr));
}

TEST_F(Intercept, WithNoHandlerItIsAQueue) {
  EXPECT_EQ(reinterpret_cast<const amd_signal_t*>(queue->doorbell_signal.handle)->kind,
            AMD_SIGNAL_KIND_USER);
  AGREE(std::tuple(queue->size, queue->type, queue->features));
  EXPECT_OK(hsa_amd_queue_set_priority(queue, HSA_AMD_QUEUE_PRIORITY_LOW));
  EXPECT_OK(hsa_amd_profiling_set_profiler_enabled(queue, 1));
  const hsa_kernel_dispatch_packet_t packet = dispatch_of_nothing(make_signal());
  submit(queue, &packet);
  ASSERT_TRUE(reaches(packet.completion_signal));
  AGREE(reinterpret_cast<const amd_signal_t*>(packet.completion_signal.handle)->end_ts != 0);
}

TEST_F(Intercept, TheLastHandlerRunsFirstInsideTheDoorbellStore) {
  std::vector<std::pair<char, uint64_t>> calls;
  const std::thread::id producer = std::this_thread::get_id();
  for (const char name : {'a', 'b'}) {
    add_handler([&, name](const Packet& packet, uint64_t index, Writer write) {
      EXPECT_EQ(std::this_thread::get_id(), producer);
      calls.emplace_back(name, index);
      write(&packet, 1);
    });
  }
  const hsa_signal_t gate = make_signal();
  const Packet packet = barrier(make_signal(2), gate);
  hsa_queue_add_write_index_relaxed(queue, 2);
  publish(queue, 0, &packet);
  publish(queue, 1, &packet);
  hsa_signal_store_screlease(queue->doorbell_signal, 0);  // the value does not matter
  AGREE(calls);
  ASSERT_EQ(calls.size(), 4U);
  EXPECT_EQ(calls[0].first, 'b');
  EXPECT_EQ(calls[1].first, 'a');
  EXPECT_EQ(hsa_queue_load_read_index_scacquire(queue), 2U) << "it counts rewritten packets";
  hsa_signal_store_screlease(gate, 0);
  EXPECT_TRUE(reaches(packet.completion_signal));
}

TEST_F(Intercept, HowManyPacketsOneCallBrings) {
  std::vector<std::pair<uint64_t, uint64_t>> batches;
  const auto note = [](const void* packets, uint64_t count, uint64_t index, void* list,
                       Writer write) {
    static_cast<decltype(batches)*>(list)->emplace_back(index, count);
    write(packets, count);
  };
  EXPECT_OK(table->amd_ext_->hsa_amd_queue_intercept_register_fn(queue, note, &batches));
  for (int round = 0; round < 2; ++round) {  // the second wraps around the ring's end
    const Packet packet = barrier(make_signal(40));
    const uint64_t first = hsa_queue_add_write_index_relaxed(queue, 40);
    for (uint64_t index = first; index < first + 40; ++index) publish(queue, index, &packet);
    hsa_signal_store_screlease(queue->doorbell_signal, static_cast<int64_t>(first) + 39);
    ASSERT_TRUE(reaches(packet.completion_signal));
  }
  AGREE(batches);
}

TEST_F(Intercept, AHandlerDropsAndAddsPackets) {
  const hsa_signal_t dropped = make_signal();
  const hsa_signal_t added = make_signal();
  const hsa_signal_t kept = make_signal();
  add_handler([&](const Packet& packet, uint64_t index, Writer write) {
    const std::array packets{barrier(added), packet};
    if (index > 0) write(packets.data(), packets.size());
  });
  submit_barrier(queue, dropped);
  submit_barrier(queue, kept);
  EXPECT_TRUE(reaches(kept));
  EXPECT_EQ(hsa_signal_load_relaxed(added), 0);
  EXPECT_EQ(hsa_signal_load_relaxed(dropped), 1);
}

TEST_F(Intercept, RingingForALaterSlotFirstLosesNothing) {
  std::vector<uint64_t> seen;
  add_handler([&](const Packet& packet, uint64_t index, Writer write) {
    seen.push_back(index);
    write(&packet, 1);
  });
  const Packet packet = barrier(make_signal(2));
  hsa_queue_add_write_index_relaxed(queue, 2);
  publish(queue, 1, &packet);
  hsa_signal_store_screlease(queue->doorbell_signal, 1);
  EXPECT_TRUE(seen.empty());
  publish(queue, 0, &packet);
  hsa_signal_store_screlease(queue->doorbell_signal, 0);
  EXPECT_TRUE(reaches(packet.completion_signal));
  EXPECT_EQ(seen, (std::vector<uint64_t>{0, 1}));
}

TEST_F(Intercept, ARingFromInsideAHandlerIsDeferred) {
  const hsa_signal_t done = make_signal(2);
  std::atomic<bool> second_ran_here = true;
  const std::thread::id producer = std::this_thread::get_id();
  add_handler([&](const Packet& packet, uint64_t index, Writer write) {
    if (index == 0) submit_barrier(queue, done);
    if (index == 1) second_ran_here = std::this_thread::get_id() == producer;
    write(&packet, 1);
  });
  submit_barrier(queue, done);
  EXPECT_TRUE(reaches(done));
  AGREE(second_ran_here.load());
}

// ROCr 5.2 has no markers, and fails its own assertions when the real ring overflows.
#if HSARR_HEADERS >= 63
TEST_F(Intercept, ARewriteOfAnySizeDrainsInOrder) {
  std::vector<Packet> rewrite;
  add_handler(
      [&](const Packet&, uint64_t, Writer write) { write(rewrite.data(), rewrite.size()); });
  for (const int count : {63, 64, 65, 300}) {
    // Each packet waits for the one before, so any other order would never finish.
    const hsa_signal_t gate = make_signal();
    hsa_signal_t last = gate;
    rewrite.clear();
    for (int i = 0; i < count; ++i) {
      rewrite.push_back(barrier(make_signal(), last));
      last = rewrite.back().completion_signal;
    }
    submit_barrier(queue, {});
    hsa_signal_store_screlease(gate, 0);
    ASSERT_TRUE(reaches(last)) << count;
  }
}

TEST_F(Intercept, AMarkerLearnsTheNextPacketsRealPlace) {
  static std::vector<std::tuple<uint64_t, bool, uint64_t>> marks;
  static const hsa_queue_t* proxy;
  marks.clear();
  proxy = queue;
  add_handler([](const Packet& packet, uint64_t index, Writer write) {
    amd_aql_intercept_marker_t marker{};
    marker.format = AMD_AQL_FORMAT_INTERCEPT_MARKER;
    marker.user_data[0] = index;
    marker.callback = [](const amd_aql_intercept_marker_t* own, hsa_queue_t* real, uint64_t place) {
      marks.emplace_back(own->user_data[0], real == proxy, place);
    };
    std::array packets{barrier({}), Packet{}, packet};
    std::memcpy(&packets[1], &marker, sizeof marker);
    write(packets.data(), packets.size());
  });
  const hsa_signal_t done = make_signal(2);
  submit_barrier(queue, done);
  submit_barrier(queue, done);
  EXPECT_TRUE(reaches(done));
  EXPECT_EQ(marks, (decltype(marks){{0, false, 1}, {1, false, 3}}));
}
#endif

}  // namespace
}  // namespace hsarr::conformance
