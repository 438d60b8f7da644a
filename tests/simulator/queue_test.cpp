// Intercept queues, faults and PC sampling.
#include <sys/mman.h>
#include <unistd.h>

#include <numeric>

#include "tests/simulator/simulator.h"

namespace hsarr::test {
namespace {

using Writer = hsa_amd_queue_intercept_packet_writer;
using Rewrite = std::function<void(const Packet&, Writer)>;

class Queues : public Simulator {
 protected:
  Queues() { EXPECT_OK(hsa_init()); }

  void intercept(hsa_queue_t* queue, Rewrite rewrite) {
    const auto call = [](const void* packet, uint64_t count, uint64_t, void* data, Writer writer) {
      for (const Packet& each : std::span(static_cast<const Packet*>(packet), count)) {
        (*static_cast<Rewrite*>(data))(each, writer);
      }
    };
    rewrites_.push_back(std::make_unique<Rewrite>(std::move(rewrite)));
    EXPECT_OK(mock::live_table().amd_ext_->hsa_amd_queue_intercept_register_fn(
        queue, call, rewrites_.back().get()));
  }

 private:
  std::vector<std::unique_ptr<Rewrite>> rewrites_;
};

using Numbers = std::vector<uint64_t>;

uint64_t kernel_of(const Packet& packet) {
  return api::load<hsa_kernel_dispatch_packet_t>(api::bytes_of(packet)).kernel_object;
}

// The marker's callback appends the index that it is given to `indices`.
Packet marker(Numbers& indices) {
  amd_aql_intercept_marker_t packet{.header = HSA_PACKET_TYPE_VENDOR_SPECIFIC,
                                    .format = AMD_AQL_FORMAT_INTERCEPT_MARKER};
  packet.user_data[0] = api::to_word(&indices);
  packet.callback = [](const amd_aql_intercept_marker_t* self, hsa_queue_t*, uint64_t index) {
    api::from_word<Numbers*>(self->user_data[0])->push_back(index);
  };
  return api::load<Packet>(api::bytes_of(packet));
}

TEST_F(Queues, ADoorbellPastTheWriteIndexIsReportedOnce) {
  mock::collect_misuse(true);
  for (const bool by_plain_store : {false, true}) {
    hsa_queue_t* queue = make_queue();
    ring(queue, UINT64_MAX);  // the index before the first
    const hsa_signal_t done = make_signal(2);
    submit(queue, dispatch(done));
    ring(queue, 0);
    EXPECT_EQ(misuse_messages(), Texts{});
    publish(queue, hsa_queue_add_write_index_relaxed(queue, 1), dispatch(done));
    if (by_plain_store) {
      const auto* doorbell = api::from_word<amd_signal_t*>(queue->doorbell_signal.handle);
      __atomic_store_n(doorbell->hardware_doorbell_ptr, 2, __ATOMIC_RELEASE);
    } else {
      ring(queue, 2);
      ring(queue, 9);
    }
    EXPECT_EQ(wait_for_zero(done), 0);
    const Texts said = misuse_messages();
    ASSERT_EQ(said.size(), 1U);
    EXPECT_NE(said[0].find("is rung with 2, but the write index is only 2"), std::string::npos);
  }
}

TEST_F(Queues, ARingIsGoneWhenItsRuntimeClosesAndIsBlankInTheNext) {
  const auto ring_of_a_new_queue = [&] {
    return static_cast<uint64_t*>(make_queue()->base_address);
  };
  uint64_t* const first = ring_of_a_new_queue();
  first[9] = 7;
  EXPECT_OK(hsa_shut_down());
  const int nowhere = memfd_create("nowhere", MFD_CLOEXEC);
  EXPECT_EQ(write(nowhere, first, 1), -1);
  close(nowhere);
  EXPECT_OK(hsa_init());
  ASSERT_EQ(ring_of_a_new_queue(), first);
  EXPECT_EQ(first[9], 0U);
}

TEST_F(Queues, TheLastHandlerRunsFirstAndEachMayDropOrAddPackets) {
  const KernelLog log;
  hsa_queue_t* queue = make_intercept_queue();
  intercept(queue, [](const Packet& packet, Writer write) {
    if (kernel_of(packet) != 20) write(&packet, 1);
  });
  intercept(queue, [](const Packet& packet, Writer write) {
    const Packet added = dispatch({}, 10 * kernel_of(packet));
    write(&packet, 1);
    write(&added, 1);
  });
  for (const uint64_t kernel : {1, 2, 3}) submit(queue, dispatch({}, kernel));
  EXPECT_EQ(log.kernels, (Numbers{1, 10, 2, 3, 30}));
}

TEST_F(Queues, RewritesAroundAndFarBeyondTheRingsCapacityDrainInOrder) {
  for (const bool held : {false, true}) {
    for (const size_t count : {63, 64, 65, 64 * 5 + 1}) {
      SCOPED_TRACE(testing::Message() << count << " packets, held " << held);
      const KernelLog log;
      hsa_queue_t* queue = make_intercept_queue();
      if (held) mock::hold(queue);
      Numbers indices;
      uint64_t next = 0;
      intercept(queue, [&](const Packet&, Writer write) {
        std::vector<Packet> packets;
        for (size_t at = 0; at < count; ++at) {
          packets.insert(packets.end(), {marker(indices), dispatch({}, next++)});
        }
        write(packets.data(), packets.size());
      });
      for (int round = 0; round < 3; ++round) submit(queue, dispatch());
      mock::release(queue);
      mock::settle();
      Numbers expected(3 * count);
      std::iota(expected.begin(), expected.end(), 0);
      EXPECT_EQ(log.kernels, expected);
      ASSERT_EQ(indices.size(), expected.size());
      EXPECT_EQ(std::adjacent_find(indices.begin(), indices.end(), std::greater_equal()),
                indices.end());
      EXPECT_EQ(mock::sample_of(queue).correlation_id & UINT32_MAX, indices.back() % 64);
    }
  }
}

TEST_F(Queues, ADoorbellRungOutOfOrderReturnsAndBothPacketsRunOnceInSlotOrder) {
  for (hsa_queue_t* queue : {make_queue(), make_intercept_queue()}) {
    const KernelLog log;
    hsa_queue_add_write_index_relaxed(queue, 2);
    publish(queue, 1, dispatch({}, 2));
    ring(queue, 1);
    EXPECT_EQ(log.kernels, Numbers{});
    publish(queue, 0, dispatch({}, 1));
    ring(queue, 0);
    mock::settle();
    EXPECT_EQ(log.kernels, (Numbers{1, 2}));
  }
}

TEST_F(Queues, ARingFromInsideAHandlerIsDeferredToTheRuntimesThread) {
  mock::run_stepped();
  hsa_queue_t* outer = make_intercept_queue();
  hsa_queue_t* inner = make_intercept_queue();
  intercept(outer, [&](const Packet& packet, Writer) { submit(inner, packet); });
  const hsa_signal_t done = make_signal();
  submit(outer, dispatch(done));
  EXPECT_EQ(ready_descriptions(), Texts{"deferred doorbell of queue#2"});
  mock::settle();
  EXPECT_EQ(value_of(done), 0);
}

TEST_F(Queues, AnExceptionFromAHandlerReachesTheRingerAndLeavesTheQueueUsable) {
  hsa_queue_t* queue = make_intercept_queue();
  bool throws = true;
  intercept(queue, [&](const Packet& packet, Writer write) {
    if (std::exchange(throws, false)) throw std::out_of_range("from a tool");
    write(&packet, 1);
  });
  const hsa_signal_t done = make_signal();
  EXPECT_THROW(submit(queue, dispatch(done)), std::out_of_range);
  ring(queue, 0);
  EXPECT_EQ(value_of(done), 0);
}

TEST_F(Queues, AnErrorSuspendsTheQueueAndReachesItsCallback) {
  struct Seen {
    hsa_status_t error;
    hsa_queue_t* source;
  } seen{};
  const auto note = [](hsa_status_t error, hsa_queue_t* source, void* data) {
    *static_cast<Seen*>(data) = {error, source};
  };
  hsa_queue_t* queue = nullptr;
  EXPECT_OK(mock::live_table().amd_ext_->hsa_amd_queue_intercept_create_fn(
      gpu(), 64, HSA_QUEUE_TYPE_MULTI, note, &seen, 0, 0, &queue));
  mock::raise_queue_error(queue, HSA_STATUS_ERROR_EXCEPTION);
  const hsa_signal_t done = make_signal();
  submit(queue, dispatch(done));
  mock::settle();
  EXPECT_EQ(seen.error, HSA_STATUS_ERROR_EXCEPTION);
  EXPECT_EQ(seen.source, queue);
  EXPECT_EQ(value_of(done), 1);
}

TEST_F(Queues, FaultsThatNobodyHandlesAreFatal) {
  mock::collect_misuse(true);
  submit(make_queue(), {.header = 0x7f});
  mock::raise_memory_fault(gpu(), 0x1000);
  mock::settle();
  EXPECT_EQ(misuse_messages(),
            (Texts{"unhandled error of queue#1: HSA_STATUS_ERROR_INVALID_PACKET_FORMAT",
                   "unhandled memory fault: gpu0 at 0x1000"}));

  uint64_t address = 0;
  const auto handle = [](const hsa_amd_event_t* event, void* data) {
    *static_cast<uint64_t*>(data) = event->memory_fault.virtual_address;
    return HSA_STATUS_SUCCESS;
  };
  EXPECT_OK(hsa_amd_register_system_event_handler(handle, &address));
  mock::raise_memory_fault(gpu(), 0x2000);
  mock::settle();
  EXPECT_EQ(address, 0x2000);
  EXPECT_EQ(misuse_messages(), Texts{});
}

// A client with room for eight samples, so that each device buffer holds four.
class Sampling : public Queues {
 protected:
  Sampling() {
    mock::run_stepped();
    mock::set_samples_per_dispatch(0);
    EXPECT_OK(create(&sampler));
    EXPECT_OK(table.hsa_ven_amd_pcs_start_fn(sampler));
  }

  hsa_status_t create(hsa_ven_amd_pcs_t* handle, bool is_stochastic = false) {
    const auto ready = [](void* data, size_t bytes, size_t missing,
                          hsa_ven_amd_pcs_data_copy_callback_t copy, void* token) {
      auto& self = *static_cast<Sampling*>(data);
      std::vector<mock::Sample> batch(bytes / sizeof(mock::Sample));
      EXPECT_EQ(copy(token, bytes + 1, batch.data()), HSA_STATUS_ERROR_EXCEPTION);
      EXPECT_OK(copy(token, bytes, batch.data()));
      self.samples.insert(self.samples.end(), batch.begin(), batch.end());
      self.batches.push_back(batch.size());
      self.lost += missing;
    };
    if (is_stochastic) {
      return table.hsa_ven_amd_pcs_create_fn(gpu(), HSA_VEN_AMD_PCS_METHOD_STOCHASTIC_V1,
                                             HSA_VEN_AMD_PCS_INTERVAL_UNITS_CLOCK_CYCLES, 4096, 0,
                                             8 * sizeof(mock::Sample), ready, this, handle);
    }
    return table.hsa_ven_amd_pcs_create_fn(gpu(), HSA_VEN_AMD_PCS_METHOD_HOSTTRAP_V1,
                                           HSA_VEN_AMD_PCS_INTERVAL_UNITS_MICRO_SECONDS, 1, 0,
                                           8 * sizeof(mock::Sample), ready, this, handle);
  }

  void produce(size_t count) {
    std::vector<mock::Sample> made(count);
    for (mock::Sample& sample : made) sample.pc = produced++;
    EXPECT_TRUE(mock::produce_samples(gpu(), made));
  }
  void flush() { EXPECT_OK(table.hsa_ven_amd_pcs_flush_fn(sampler)); }

  const PcSamplingExtTable& table = *reinterpret_cast<PcSamplingExtTable*>(
      api::find_table(mock::live_table(), api::Table::pc_sampling));
  hsa_ven_amd_pcs_t sampler{};
  std::vector<mock::Sample> samples;
  Numbers batches;
  uint64_t produced = 0, lost = 0;
};

TEST_F(Sampling, TheClientGetsWholeBuffersUntilItFlushes) {
  for (int count = 0; count < 21; ++count) {
    produce(1);
    mock::settle();
  }
  EXPECT_EQ(batches, Numbers(2, 8));
  flush();
  flush();
  EXPECT_EQ(batches, (Numbers{8, 8, 5}));
  for (size_t at = 0; at < samples.size(); ++at) EXPECT_EQ(samples[at].pc, at);
}

TEST_F(Sampling, SamplesAreLostWhileBothDeviceBuffersAreFull) {
  produce(11);
  EXPECT_EQ(ready_descriptions(), Texts{"samples of gpu0"});
  mock::settle();
  EXPECT_EQ(batches, Numbers{8});
  EXPECT_EQ(lost, 3);
}

TEST_F(Sampling, NoSampleOutlastsTwoDeliveriesAndAllAreAccountedFor) {
  std::vector<size_t> deliveries_before;  // by sample
  unsigned seed = 1;
  for (int round = 0; round < 2000; ++round) {
    const int choice = rand_r(&seed) % 16;
    if (choice < 8) produce(1 + choice % 5);
    deliveries_before.resize(produced, batches.size());
    if (choice >= 8 && choice < 13) mock::step();
    if (choice == 13) mock::deliver_samples(gpu());
    if (choice == 14) flush();
    if (choice == 15) {
      EXPECT_OK(table.hsa_ven_amd_pcs_stop_fn(sampler));
      EXPECT_FALSE(mock::produce_samples(gpu(), {{}}));
      EXPECT_OK(table.hsa_ven_amd_pcs_start_fn(sampler));
    }
  }
  flush();
  size_t at = 0;
  for (size_t batch = 0; batch < batches.size(); ++batch) {
    for (const size_t end = at + batches[batch]; at < end; ++at) {
      ASSERT_LT(batch - deliveries_before[samples[at].pc], 2) << "sample " << samples[at].pc;
    }
  }
  EXPECT_GT(lost, 0);
  EXPECT_EQ(samples.size() + lost, produced);
  const mock::SampleCounts counts = mock::sample_counts(gpu());
  EXPECT_EQ((Numbers{counts.produced, counts.delivered, counts.lost, counts.pending}),
            (Numbers{produced, samples.size(), lost, 0}));
}

TEST_F(Sampling, SamplesNameTheirDispatchByDoorbellAndIndex) {
  mock::set_samples_per_dispatch(std::nullopt);
  make_queue();
  hsa_queue_t* queue = make_queue();
  for (int count = 0; count < 70; ++count) {
    submit(queue, barrier({}));
    mock::settle();
  }
  submit(queue, dispatch({}, 0x4000));
  EXPECT_TRUE(mock::complete_dispatch(queue, 3us));
  flush();
  ASSERT_EQ(samples.size(), 3);
  const auto doorbell = api::to_word(
      api::from_word<amd_signal_t*>(queue->doorbell_signal.handle)->hardware_doorbell_ptr);
  EXPECT_EQ(samples[2].correlation_id, (doorbell >> 3 & 0x3ff) << 32 | 70 % 64);
  EXPECT_EQ(samples[2].correlation_id >> 32, 1);
  EXPECT_EQ(samples[2].pc, 0x4000);
  EXPECT_EQ(samples[2].timestamp - samples[0].timestamp, 2000);
}

TEST_F(Sampling, AStochasticSampleSaysWhatKindOfInstructionItsWaveIssued) {
  EXPECT_OK(table.hsa_ven_amd_pcs_destroy_fn(sampler));
  EXPECT_EQ(create(&sampler, true), HSA_STATUS_ERROR) << "an MI210 has no such method";
  EXPECT_OK(hsa_shut_down());
  setenv("HSARR_MACHINE", "mi300x", 1);
  EXPECT_OK(hsa_init());
  unsetenv("HSARR_MACHINE");
  EXPECT_OK(create(&sampler, true));
  EXPECT_OK(table.hsa_ven_amd_pcs_start_fn(sampler));
  // v_mov_b32, v_mfma_f32_32x32x1_2b_f32, s_mov_b32, ds_read_b32, global_load_dword and s_barrier.
  const uint64_t code[] = {0x7e000280, 0x4020300d3c00000, 0xbe800080,
                           0xd86c0000, 0x7f0000dc508000,  0xbf8a0000};
  for (const uint64_t& instruction : code)
    EXPECT_TRUE(mock::produce_samples(gpu(), {{.pc = api::to_word(&instruction)}}));
  flush();
  Numbers kinds;
  for (const mock::Sample& sample : samples) {
    EXPECT_EQ(sample.reserved0 & 3, 3U) << "valid, and issued";
    kinds.push_back(sample.reserved0 >> 3 & 15);
  }
  EXPECT_EQ(kinds, (Numbers{0, 1, 2, 4, 5, 8}));
}

TEST_F(Sampling, AGpuHasOneSamplerAtATime) {
  hsa_ven_amd_pcs_t second{};
  EXPECT_EQ(create(&second), HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  produce(4);
  EXPECT_OK(table.hsa_ven_amd_pcs_destroy_fn(sampler));
  EXPECT_EQ(ready_descriptions(), Texts{});
  EXPECT_EQ(table.hsa_ven_amd_pcs_start_fn(sampler), HSA_STATUS_ERROR_INVALID_ARGUMENT);
  EXPECT_OK(create(&second));
}

}  // namespace
}  // namespace hsarr::test
