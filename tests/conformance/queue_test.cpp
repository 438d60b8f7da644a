// Queues, every type of packet, errors and profiling times.
#include <array>
#include <atomic>
#include <thread>

#include "tests/conformance/runtime.h"
#include "tests/support/headers.h"

namespace hsarr::conformance {
namespace {

using Queues = Runtime;

hsa_status_t try_create(hsa_agent_t agent, uint32_t size,
                        hsa_queue_type32_t type = HSA_QUEUE_TYPE_MULTI) {
  hsa_queue_t* queue = nullptr;
  const hsa_status_t status = hsa_queue_create(agent, size, type, nullptr, nullptr, 0, 0, &queue);
  return status == HSA_STATUS_SUCCESS ? hsa_queue_destroy(queue) : status;
}

const amd_queue_t& inside(const hsa_queue_t* queue) {
  return *reinterpret_cast<const amd_queue_t*>(queue);
}

unsigned type_in_slot(const hsa_queue_t* queue, size_t slot) {
  return __atomic_load_n(static_cast<const uint16_t*>(queue->base_address) + slot * 32,
                         __ATOMIC_ACQUIRE) &
         0xff;
}

TEST_F(Queues, Misuse) {
  for (const uint32_t size : {0, 100}) EXPECT_ERROR(try_create(gpu, size), INVALID_ARGUMENT);
  AGREE(try_create(gpu, 32));
  EXPECT_OK(try_create(gpu, 1 << 17));
  EXPECT_ERROR(try_create(gpu, 1 << 18), OUT_OF_RESOURCES);
  EXPECT_EQ(try_create(cpu, 64), HSA_STATUS_ERROR);
  EXPECT_ERROR(try_create({}, 64), INVALID_AGENT);
  EXPECT_ERROR(try_create(gpu, 64, 7), INVALID_ARGUMENT);
  EXPECT_ERROR(hsa_queue_create(gpu, 64, 0, nullptr, nullptr, 0, 0, nullptr), INVALID_ARGUMENT);
  EXPECT_ERROR(hsa_queue_destroy(nullptr), INVALID_ARGUMENT);
  auto* bad = static_cast<hsa_queue_t*>(not_an_object());
  EXPECT_ERROR(hsa_queue_destroy(bad), INVALID_QUEUE);
  EXPECT_ERROR(hsa_queue_inactivate(bad), INVALID_QUEUE);
  EXPECT_ERROR(hsa_amd_profiling_set_profiler_enabled(bad, 1), INVALID_QUEUE);
  AGREE(hsa_amd_profiling_set_profiler_enabled(nullptr, 1));
  AGREE(hsa_queue_inactivate(nullptr));
}

TEST_F(Queues, WhatANewOneLooksLike) {
  hsa_queue_t* queue = nullptr;
  for (const hsa_queue_type32_t type : {HSA_QUEUE_TYPE_MULTI, HSA_QUEUE_TYPE_SINGLE}) {
    ASSERT_OK(hsa_queue_create(gpu, 128, type, nullptr, nullptr, UINT32_MAX, UINT32_MAX, &queue));
    EXPECT_EQ(queue->size, 128U);
    EXPECT_EQ(type_in_slot(queue, 127), HSA_PACKET_TYPE_INVALID);
    EXPECT_NE(queue->id, make_queue()->id);
    AGREE(queue->type);
    AGREE(queue->features);
    AGREE(reinterpret_cast<uintptr_t>(queue->base_address) % 4096);
    AGREE(inside(queue).queue_properties);
    AGREE(inside(queue).read_dispatch_id_field_base_byte_offset);
    AGREE(inside(queue).group_segment_aperture_base_hi);
    AGREE(inside(queue).private_segment_aperture_base_hi);
    AGREE(inside(queue).max_cu_id);
    AGREE(inside(queue).max_wave_id);
    const auto& doorbell = *reinterpret_cast<const amd_signal_t*>(queue->doorbell_signal.handle);
    EXPECT_EQ(doorbell.kind, AMD_SIGNAL_KIND_DOORBELL);
    EXPECT_EQ(static_cast<const void*>(doorbell.queue_ptr), &inside(queue));
    EXPECT_OK(hsa_queue_destroy(queue));
  }
}

TEST_F(Queues, WriteIndexOperations) {
  hsa_queue_t* queue = make_queue();
  for (auto* add : {hsa_queue_add_write_index_relaxed, hsa_queue_add_write_index_scacquire,
                    hsa_queue_add_write_index_screlease, hsa_queue_add_write_index_scacq_screl}) {
    hsa_queue_store_write_index_relaxed(queue, 5);
    EXPECT_EQ(add(queue, 2), 5U);
    EXPECT_EQ(hsa_queue_load_write_index_relaxed(queue), 7U);
  }
  for (auto* cas : {hsa_queue_cas_write_index_relaxed, hsa_queue_cas_write_index_scacquire,
                    hsa_queue_cas_write_index_screlease, hsa_queue_cas_write_index_scacq_screl}) {
    hsa_queue_store_write_index_screlease(queue, 1);
    EXPECT_EQ(cas(queue, 2, 3), 1U);
    EXPECT_EQ(cas(queue, 1, 4), 1U);
    EXPECT_EQ(hsa_queue_load_write_index_scacquire(queue), 4U);
  }
  EXPECT_EQ(inside(queue).write_dispatch_id, 4U);
  EXPECT_EQ(hsa_queue_load_read_index_relaxed(queue), 0U);
}

TEST_F(Queues, ASoftOneIsLeftToTheProgram) {
  const hsa_signal_t doorbell = make_signal(-1);
  const hsa_signal_t done = make_signal();
  const hsa_region_t region{host_pool.handle};
  constexpr uint32_t kFeature = HSA_QUEUE_FEATURE_AGENT_DISPATCH;
  hsa_queue_t* queue = nullptr;
  AGREE(hsa_soft_queue_create(region, 3, HSA_QUEUE_TYPE_SINGLE, kFeature, doorbell, &queue));
  AGREE(hsa_soft_queue_create(region, 4, HSA_QUEUE_TYPE_COOPERATIVE, kFeature, doorbell, &queue));
  AGREE(hsa_soft_queue_create(region, 4, HSA_QUEUE_TYPE_SINGLE, 0, doorbell, &queue));
  AGREE(hsa_soft_queue_create(region, 4, HSA_QUEUE_TYPE_SINGLE, kFeature, {}, &queue));
  AGREE(hsa_soft_queue_create({}, 4, HSA_QUEUE_TYPE_SINGLE, kFeature, doorbell, &queue));
  AGREE(hsa_soft_queue_create(bad_magic<hsa_region_t>(), 4, HSA_QUEUE_TYPE_SINGLE, kFeature,
                              doorbell, &queue));
  ASSERT_OK(hsa_soft_queue_create(region, 4, HSA_QUEUE_TYPE_SINGLE, kFeature, doorbell, &queue));
  AGREE(std::tuple(queue->size, queue->type, queue->features, type_in_slot(queue, 3)));
  submit_barrier(queue, done);
  EXPECT_EQ(hsa_signal_load_relaxed(doorbell), 0);
  EXPECT_TRUE(stays(done));
  hsa_queue_store_read_index_relaxed(queue, 1);
  EXPECT_EQ(hsa_queue_load_read_index_relaxed(queue), 1U);
  hsa_queue_store_read_index_screlease(queue, 2);
  EXPECT_EQ(hsa_queue_load_read_index_scacquire(queue), 2U);
  uint32_t mask = 1;
  AGREE(hsa_amd_queue_set_priority(queue, HSA_AMD_QUEUE_PRIORITY_HIGH));
  AGREE(hsa_amd_queue_cu_set_mask(queue, 32, &mask));
  AGREE(hsa_amd_queue_cu_get_mask(queue, 32, &mask));
  AGREE(hsa_queue_inactivate(queue));
  EXPECT_OK(hsa_queue_destroy(queue));
}

TEST_F(Queues, TheCooperativeOneIsSharedAndCounted) {
  std::array<hsa_queue_t*, 2> queues{};
  for (hsa_queue_t*& queue : queues) {
    ASSERT_OK(
        hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_COOPERATIVE, nullptr, nullptr, 0, 0, &queue));
  }
  EXPECT_EQ(queues[0], queues[1]);
  AGREE(std::pair(queues[0]->size, queues[0]->type));
  EXPECT_OK(hsa_queue_destroy(queues[0]));
  const hsa_signal_t done = make_signal();
  submit_barrier(queues[1], done);
  EXPECT_TRUE(reaches(done));
  EXPECT_OK(hsa_queue_destroy(queues[1]));
}

TEST_F(Queues, PriorityAndComputeUnitMask) {
  hsa_queue_t* queue = make_queue();
  EXPECT_OK(hsa_amd_queue_set_priority(queue, HSA_AMD_QUEUE_PRIORITY_HIGH));
  AGREE(hsa_amd_queue_set_priority(queue, unknown<hsa_amd_queue_priority_t>()));
  AGREE(hsa_amd_queue_set_priority(nullptr, HSA_AMD_QUEUE_PRIORITY_LOW));
  const auto mask = [&] {
    std::array<uint32_t, 5> words{7, 7, 7, 7, 7};
    return std::pair(hsa_amd_queue_cu_get_mask(queue, 160, words.data()), words);
  };
  std::array<uint32_t, 5> wanted{0xff00, 3, 0, ~0U, ~0U};
  AGREE(mask());
  std::vector<decltype(mask())> masks;
  for (const uint32_t bits : {64, 160, 33, 0}) {
    AGREE(hsa_amd_queue_cu_set_mask(queue, bits, wanted.data()));
    masks.push_back(mask());
  }
  AGREE_EXCEPT("forgotten-cu-mask", masks);
  AGREE(hsa_amd_queue_cu_set_mask(queue, 32, nullptr));
  AGREE(hsa_amd_queue_cu_get_mask(queue, 0, wanted.data()));
  AGREE(hsa_amd_queue_cu_get_mask(queue, 32, nullptr));
#if HSARR_HEADERS >= 63
  AGREE(name_of(get<hsa_agent_t>(hsa_amd_queue_get_info, queue, HSA_AMD_QUEUE_INFO_AGENT)));
  AGREE(size_from([&](void* value) {
    return hsa_amd_queue_get_info(queue, HSA_AMD_QUEUE_INFO_DOORBELL_ID, value);
  }));
  AGREE(hsa_amd_queue_get_info(queue, unknown<hsa_queue_info_attribute_t>(), wanted.data()));
#endif
}

TEST_F(Queues, DispatchesWrapAroundTheRingFromTwoThreads) {
  const hsa_signal_t done = make_signal(200);
  const hsa_kernel_dispatch_packet_t packet = dispatch_of_nothing(done);
  hsa_queue_t* queue = make_queue();
  const auto produce = [&] {
    for (int i = 0; i < 100; ++i) submit(queue, &packet);
  };
  std::thread second(produce);
  produce();
  second.join();
  // The two threads' last rings can land in either order.
  hsa_signal_store_screlease(queue->doorbell_signal, 199);
  EXPECT_TRUE(reaches(done));
  EXPECT_EQ(hsa_queue_load_read_index_scacquire(queue), 200U);
  EXPECT_EQ(type_in_slot(queue, 0), HSA_PACKET_TYPE_INVALID);
}

TEST_F(Queues, APacketWaitsForTheDoorbellAndForThoseBeforeIt) {
  hsa_queue_t* queue = make_queue();
  const hsa_signal_t done = make_signal(2);
  const hsa_barrier_and_packet_t packet = barrier(done);
  hsa_queue_add_write_index_relaxed(queue, 2);
  publish(queue, 1, &packet);
  EXPECT_TRUE(stays(done, 2));
  hsa_signal_store_screlease(queue->doorbell_signal, 1);
  EXPECT_TRUE(stays(done, 2));
  publish(queue, 0, &packet);
  hsa_signal_store_screlease(queue->doorbell_signal, 1);
  EXPECT_TRUE(reaches(done));
}

TEST_F(Queues, BarrierAndNeedsAllAndBarrierOrNeedsOne) {
  hsa_queue_t* queue = make_queue();
  for (const auto type : {HSA_PACKET_TYPE_BARRIER_AND, HSA_PACKET_TYPE_BARRIER_OR}) {
    hsa_barrier_and_packet_t packet = barrier(make_signal(), make_signal(-1));
    packet.header = type;
    packet.dep_signal[4] = make_signal();
    const hsa_signal_t next = make_signal();
    submit(queue, &packet);
    submit_barrier(queue, next);
    EXPECT_TRUE(stays(next));
    hsa_signal_store_screlease(packet.dep_signal[4], 0);
    if (type == HSA_PACKET_TYPE_BARRIER_AND) {
      EXPECT_TRUE(stays(packet.completion_signal));
      hsa_signal_store_screlease(packet.dep_signal[0], 0);
    }
    EXPECT_TRUE(reaches(packet.completion_signal) && reaches(next));
  }
}

TEST_F(Queues, OneWaitsForAnother) {
  const hsa_signal_t link = make_signal();
  const hsa_signal_t done = make_signal();
  submit_barrier(make_queue(), done, link);
  submit_barrier(make_queue(), link);
  EXPECT_TRUE(reaches(done));
}

TEST_F(Queues, VendorPackets) {
  hsa_queue_t* queue = make_queue();
  const hsa_signal_t watched = make_signal(0x1f0);
  hsa_amd_barrier_value_packet_t packet{};
  packet.header.AmdFormat = HSA_AMD_PACKET_TYPE_BARRIER_VALUE;
  packet.signal = watched;
  packet.value = 4;
  packet.mask = 0xf;
  packet.cond = HSA_SIGNAL_CONDITION_GTE;
  packet.completion_signal = make_signal();
  submit(queue, &packet);
  EXPECT_TRUE(stays(packet.completion_signal));
  hsa_signal_store_screlease(watched, 5);
  EXPECT_TRUE(reaches(packet.completion_signal));

  hsa_amd_barrier_value_packet_t jump_to_pm4{};
  jump_to_pm4.header.AmdFormat = 1;
  jump_to_pm4.completion_signal = make_signal();
  submit(queue, &jump_to_pm4);
  EXPECT_TRUE(reaches(jump_to_pm4.completion_signal));
}

TEST_F(Queues, AnInactiveOneRunsNothing) {
  hsa_queue_t* queue = make_queue();
  const hsa_signal_t gate = make_signal();
  const hsa_signal_t done = make_signal();
  submit_barrier(queue, done, gate);
  EXPECT_OK(hsa_queue_inactivate(queue));
  hsa_signal_store_screlease(gate, 0);
  EXPECT_TRUE(stays(done));
}

TEST_F(Queues, ABadPacketStopsTheQueueAndReachesItsCallback) {
  struct Report {
    std::atomic<hsa_queue_t*> queue = nullptr;
    hsa_status_t status{};
    std::thread::id thread;
  };
  const auto on_error = [](hsa_status_t status, hsa_queue_t* source, void* data) {
    auto& report = *static_cast<Report*>(data);
    report.status = status;
    report.thread = std::this_thread::get_id();
    report.queue = source;
  };
  for (const uint16_t type : {uint16_t{HSA_PACKET_TYPE_AGENT_DISPATCH}, uint16_t{99}}) {
    Report report;
    hsa_queue_t* queue = nullptr;
    ASSERT_OK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, on_error, &report, 0, 0, &queue));
    const hsa_signal_t done = make_signal();
    hsa_barrier_and_packet_t packet = barrier(done);
    packet.header = type;
    submit(queue, &packet);
    submit_barrier(queue, done);
    ASSERT_TRUE(eventually([&] { return report.queue == queue; }));
    EXPECT_ERROR(report.status, INVALID_PACKET_FORMAT);
    EXPECT_NE(report.thread, std::this_thread::get_id());
    EXPECT_TRUE(stays(done));
    EXPECT_OK(hsa_queue_destroy(queue));
  }
}

TEST_F(Queues, AnErrorWithNoCallbackAborts) {
  expect_fatal([this] {
    hsa_barrier_and_packet_t packet = barrier(make_signal());
    packet.header = 99;
    submit(make_queue(), &packet);
    reaches(packet.completion_signal);
  });
}

TEST_F(Queues, ProfilingTimesAreOrderedAndOnTheSystemsClock) {
  hsa_queue_t* queue = make_queue();
  ASSERT_OK(hsa_amd_profiling_set_profiler_enabled(queue, 1));
  AGREE(inside(queue).queue_properties);
  hsa_kernel_dispatch_packet_t packet = dispatch_of_nothing({});
  const uint64_t slack = ticks_in(1);  // for the conversion between the two clocks
  hsa_amd_profiling_dispatch_time_t time{};
  for (int i = 0; i < 3; ++i) {
    const uint64_t last_start = time.start;
    const uint64_t before = now();
    packet.completion_signal = make_signal();
    submit(queue, &packet);
    ASSERT_TRUE(reaches(packet.completion_signal));
    ASSERT_OK(hsa_amd_profiling_get_dispatch_time(gpu, packet.completion_signal, &time));
    EXPECT_GE(time.start + slack, before);
    EXPECT_GT(time.start, last_start);
    EXPECT_GT(time.end, time.start);
    EXPECT_LE(time.end, now() + slack);
  }
  const hsa_signal_t last = packet.completion_signal;
  uint64_t end = 0;
  EXPECT_OK(hsa_amd_profiling_convert_tick_to_system_domain(
      gpu, reinterpret_cast<const amd_signal_t*>(last.handle)->end_ts, &end));
  EXPECT_LE(std::max(end, time.end) - std::min(end, time.end), slack);

  EXPECT_ERROR(hsa_amd_profiling_get_dispatch_time(cpu, last, &time), INVALID_AGENT);
  AGREE(hsa_amd_profiling_get_dispatch_time(gpu, last, nullptr));
  AGREE(hsa_amd_profiling_get_dispatch_time(gpu, {}, &time));
  AGREE(hsa_amd_profiling_convert_tick_to_system_domain(cpu, 1, &end));
  AGREE(hsa_amd_profiling_convert_tick_to_system_domain(gpu, 1, nullptr));
  EXPECT_OK(hsa_amd_profiling_set_profiler_enabled(queue, 0));
  AGREE(inside(queue).queue_properties);
}

TEST_F(Queues, TheRuntimesOwnAreAnnouncedToOneListener) {
  static std::atomic<int> announced;
  announced = 0;
  const auto listener = [](const hsa_queue_t*, hsa_agent_t, void*) { ++announced; };
  EXPECT_OK(table->amd_ext_->hsa_amd_runtime_queue_create_register_fn(listener, nullptr));
  AGREE(table->amd_ext_->hsa_amd_runtime_queue_create_register_fn(listener, nullptr));
  EXPECT_OK(hsa_amd_memory_fill(allocate<uint32_t>(gpu_pool, 16), 0, 16));
  AGREE_EXCEPT("internal-queues", announced > 0);
}

}  // namespace
}  // namespace hsarr::conformance
