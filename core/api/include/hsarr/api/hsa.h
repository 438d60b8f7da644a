// The ROCm headers as hsarr uses them, the same on every release from 5.2 on.
//
// Where the headers predate PC sampling or intercept markers, the few types are declared here, so
// that flush tests compile on every build. The assertions at the end hold either declaration to
// one layout.
#pragma once

// Without this, hsa_api_trace.h includes its neighbours by paths that are not installed.
#ifndef AMD_INTERNAL_BUILD
#define AMD_INTERNAL_BUILD
#endif

#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa.h>
#include <hsa/hsa_api_trace.h>
#include <hsa/hsa_ven_amd_loader.h>

#include <cstddef>
#include <cstdint>

// NOLINTBEGIN(readability-identifier-naming): these are ROCm's names.
#if HSA_API_TABLE_MAJOR_VERSION < 2
constexpr uint32_t AMD_AQL_FORMAT_INTERCEPT_MARKER = 0xfe;
struct amd_aql_intercept_marker_s;
using amd_intercept_marker_handler = void (*)(const amd_aql_intercept_marker_s*, hsa_queue_t*,
                                              uint64_t packet_id);
struct amd_aql_intercept_marker_s {
  uint16_t header;
  uint8_t format;
  uint8_t reserved[5];
  amd_intercept_marker_handler callback;
  uint64_t user_data[6];
};
using amd_aql_intercept_marker_t = amd_aql_intercept_marker_s;
#endif

#ifndef HSA_PC_SAMPLING_API_TABLE_MAJOR_VERSION
#define HSA_PC_SAMPLING_API_TABLE_MAJOR_VERSION 1
#define HSA_PC_SAMPLING_API_TABLE_STEP_VERSION 0

struct hsa_ven_amd_pcs_t {
  uint64_t handle;
};
enum hsa_ven_amd_pcs_method_kind_t {
  HSA_VEN_AMD_PCS_METHOD_HOSTTRAP_V1,
  HSA_VEN_AMD_PCS_METHOD_STOCHASTIC_V1
};
enum hsa_ven_amd_pcs_units_t {
  HSA_VEN_AMD_PCS_INTERVAL_UNITS_MICRO_SECONDS,
  HSA_VEN_AMD_PCS_INTERVAL_UNITS_CLOCK_CYCLES,
  HSA_VEN_AMD_PCS_INTERVAL_UNITS_INSTRUCTIONS
};
struct hsa_ven_amd_pcs_configuration_t {
  hsa_ven_amd_pcs_method_kind_t method;
  hsa_ven_amd_pcs_units_t units;
  size_t min_interval, max_interval;
  uint64_t flags;
};
struct perf_sample_hosttrap_v1_t {
  uint64_t pc, exec_mask;
  uint32_t workgroup_id_x, workgroup_id_y, workgroup_id_z;
  uint32_t wave_in_wg : 6, chiplet : 3, reserved : 23;
  uint32_t hw_id, reserved0;
  uint64_t reserved1, timestamp, correlation_id;
};
using hsa_ven_amd_pcs_data_copy_callback_t = hsa_status_t (*)(void* token, size_t bytes, void* to);
using hsa_ven_amd_pcs_data_ready_callback_t = void (*)(void* data, size_t bytes, size_t lost,
                                                       hsa_ven_amd_pcs_data_copy_callback_t,
                                                       void* token);
using hsa_ven_amd_pcs_iterate_configuration_callback_t =
    hsa_status_t (*)(const hsa_ven_amd_pcs_configuration_t*, void* data);

struct PcSamplingExtTable {
  using Method = hsa_ven_amd_pcs_method_kind_t;
  using Units = hsa_ven_amd_pcs_units_t;
  using Ready = hsa_ven_amd_pcs_data_ready_callback_t;
  using Iterate = hsa_status_t(hsa_agent_t, hsa_ven_amd_pcs_iterate_configuration_callback_t,
                               void* data);
  using Create = hsa_status_t(hsa_agent_t, Method, Units, size_t interval, size_t latency,
                              size_t buffer_size, Ready, void* data, hsa_ven_amd_pcs_t*);
  using Adopt = hsa_status_t(uint32_t id, hsa_agent_t, Method, Units, size_t interval,
                             size_t latency, size_t buffer_size, Ready, void* data,
                             hsa_ven_amd_pcs_t*);
  using Control = hsa_status_t(hsa_ven_amd_pcs_t);

  ApiTableVersion version;
  Iterate* hsa_ven_amd_pcs_iterate_configuration_fn;
  Create* hsa_ven_amd_pcs_create_fn;
  Adopt* hsa_ven_amd_pcs_create_from_id_fn;
  Control* hsa_ven_amd_pcs_destroy_fn;
  Control* hsa_ven_amd_pcs_start_fn;
  Control* hsa_ven_amd_pcs_stop_fn;
  Control* hsa_ven_amd_pcs_flush_fn;
};
#endif
// NOLINTEND(readability-identifier-naming)

static_assert(offsetof(amd_aql_intercept_marker_t, callback) == 8);
static_assert(sizeof(amd_aql_intercept_marker_t) == 64);
static_assert(sizeof(hsa_ven_amd_pcs_configuration_t) == 32);
static_assert(offsetof(hsa_ven_amd_pcs_configuration_t, min_interval) == 8);
static_assert(sizeof(perf_sample_hosttrap_v1_t) == 64);
static_assert(offsetof(perf_sample_hosttrap_v1_t, timestamp) == 48);
static_assert(offsetof(perf_sample_hosttrap_v1_t, correlation_id) == 56);
static_assert(offsetof(PcSamplingExtTable, hsa_ven_amd_pcs_create_fn) == 24);
static_assert(offsetof(PcSamplingExtTable, hsa_ven_amd_pcs_flush_fn) == 64);
