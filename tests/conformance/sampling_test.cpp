// PC sampling. The stand-in is the driver and the trap handler.
#include "tests/conformance/runtime.h"

#if HSARR_HEADERS >= 63

namespace hsarr::conformance {
namespace {

using Sampling = Runtime;

TEST_F(Sampling, ACpuHasNoConfigurations) {
  const auto ignore = [](const hsa_ven_amd_pcs_configuration_t*, void*) {
    return HSA_STATUS_SUCCESS;
  };
  AGREE(table->pc_sampling_ext_->hsa_ven_amd_pcs_iterate_configuration_fn(cpu, ignore, nullptr));
}

TEST_F(Sampling, ALifeOfASampler) {
  const PcSamplingExtTable& api = *table->pc_sampling_ext_;
  constexpr auto kMethod = HSA_VEN_AMD_PCS_METHOD_HOSTTRAP_V1;
  constexpr auto kUnits = HSA_VEN_AMD_PCS_INTERVAL_UNITS_MICRO_SECONDS;
  const auto ready = [](void*, size_t, size_t, hsa_ven_amd_pcs_data_copy_callback_t, void*) {
    ADD_FAILURE() << "no kernel ran, so there are no samples";
  };
  const auto create = [&](hsa_agent_t agent, size_t interval, size_t bytes,
                          hsa_ven_amd_pcs_t* out) {
    return api.hsa_ven_amd_pcs_create_fn(agent, kMethod, kUnits, interval, 0, bytes, ready, nullptr,
                                         out);
  };
  hsa_ven_amd_pcs_t sampler{};
  hsa_ven_amd_pcs_t second{};
  AGREE(create(cpu, 1000, 4096, &sampler));
  AGREE(create(gpu, 0, 4096, &sampler));
  AGREE(create(gpu, 1000, 0, &sampler));
  AGREE(create(gpu, 1000, 192, &sampler));
  ASSERT_OK(create(gpu, 1000, 4096, &sampler));
  AGREE(create(gpu, 1000, 4096, &second));
  for (auto* control :
       {api.hsa_ven_amd_pcs_stop_fn, api.hsa_ven_amd_pcs_start_fn, api.hsa_ven_amd_pcs_start_fn,
        api.hsa_ven_amd_pcs_flush_fn, api.hsa_ven_amd_pcs_stop_fn, api.hsa_ven_amd_pcs_stop_fn,
        api.hsa_ven_amd_pcs_flush_fn, api.hsa_ven_amd_pcs_destroy_fn}) {
    EXPECT_OK(control(sampler));
    AGREE(control({0x7777}));
  }
  AGREE(api.hsa_ven_amd_pcs_create_from_id_fn(1, other_gpu, kMethod, kUnits, 1000, 0, 4096, ready,
                                              nullptr, &second));
  AGREE_EXCEPT("unknown-sampling-session", api.hsa_ven_amd_pcs_destroy_fn(second));
}

#if HSARR_HEADERS == 63
class PcSampling : public Runtime {
 protected:
  using Sample = perf_sample_hosttrap_v1_t;

  hsa_status_t create(hsa_agent_t agent, size_t interval, size_t bytes, hsa_ven_amd_pcs_t* made) {
    return table->pc_sampling_ext_->hsa_ven_amd_pcs_create_fn(
        agent, HSA_VEN_AMD_PCS_METHOD_HOSTTRAP_V1, HSA_VEN_AMD_PCS_INTERVAL_UNITS_MICRO_SECONDS,
        interval, 0, bytes, on_ready, this, made);
  }

  std::vector<size_t> offer() const {
    std::vector<size_t> fields;
    const auto keep = [](const hsa_ven_amd_pcs_configuration_t* one, void* list) {
      *static_cast<std::vector<size_t>*>(list) = {one->method, one->units, one->min_interval,
                                                  one->max_interval};
      return HSA_STATUS_SUCCESS;
    };
    EXPECT_OK(
        table->pc_sampling_ext_->hsa_ven_amd_pcs_iterate_configuration_fn(gpu, keep, &fields));
    return fields;
  }

  static void on_ready(void* data, size_t bytes, size_t lost,
                       hsa_ven_amd_pcs_data_copy_callback_t copy, void* token) {
    std::vector<Sample> samples(bytes / sizeof(Sample));
    AGREE(copy(token, bytes - 1, samples.data()));
    EXPECT_OK(copy(token, bytes, samples.data()));
    std::vector<uint64_t>& delivery =
        static_cast<PcSampling*>(data)->deliveries.emplace_back(1, lost);
    for (const Sample& sample : samples) delivery.push_back(sample.correlation_id & UINT32_MAX);
  }

  std::vector<std::vector<uint64_t>> deliveries;  // the lost count, and each sample's packet
};

TEST_F(PcSampling, ALiveSessionNarrowsTheOffer) {
  hsa_ven_amd_pcs_t sampler{};
  AGREE(offer());
  AGREE(create(gpu, 10, 1024, nullptr));
  ASSERT_OK(create(gpu, 10, 1024, &sampler));
  AGREE(offer());
  EXPECT_OK(table->pc_sampling_ext_->hsa_ven_amd_pcs_destroy_fn(sampler));
  AGREE(offer());
  AGREE(table->pc_sampling_ext_->hsa_ven_amd_pcs_start_fn(sampler));
}

TEST_F(PcSampling, OnlyAFlushDeliversWhatIsTooLittleForABuffer) {
  hsa_ven_amd_pcs_t sampler{};
  ASSERT_OK(create(gpu, 1000, 64 * sizeof(Sample), &sampler));
  hsa_queue_t* const queue = make_queue();
  const auto run_kernel = [&] {
    const hsa_kernel_dispatch_packet_t packet = dispatch_of_nothing(make_signal());
    submit(queue, &packet);
    EXPECT_TRUE(reaches(packet.completion_signal));
  };
  run_kernel();
  AGREE(table->pc_sampling_ext_->hsa_ven_amd_pcs_start_fn(sampler));
  AGREE(table->pc_sampling_ext_->hsa_ven_amd_pcs_start_fn(sampler));
  AGREE(table->pc_sampling_ext_->hsa_ven_amd_pcs_flush_fn(sampler));
  run_kernel();
  run_kernel();
  AGREE(table->pc_sampling_ext_->hsa_ven_amd_pcs_stop_fn(sampler));
  AGREE(table->pc_sampling_ext_->hsa_ven_amd_pcs_stop_fn(sampler));
  run_kernel();
  EXPECT_TRUE(deliveries.empty());
  AGREE(table->pc_sampling_ext_->hsa_ven_amd_pcs_flush_fn(sampler));
  EXPECT_EQ(deliveries, (std::vector<std::vector<uint64_t>>{{0, 1, 2}}));
  EXPECT_OK(table->pc_sampling_ext_->hsa_ven_amd_pcs_destroy_fn(sampler));
}
#endif

}  // namespace
}  // namespace hsarr::conformance

#endif
