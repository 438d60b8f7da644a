// What rocminfo's labels mean, in every release since 2018.
#pragma once

#include "core/machine/numbers.h"

namespace hsarr::machine::rocminfo {

enum class Form : uint8_t {
  text,
  number,      // `64` or `64(0x40)`
  kib,         // `4KB` or `64(0x40) KB`
  megahertz,   // `1000.000000MHz`
  version,     // `1.14`, for this attribute and the next
  choice,      // one of the words
  flags,       // any of the words, each with its bits
  dimensions,  // the x, y and z beneath
};

// Who always prints a label. One that is then missing shows that the text was cut.
enum class Printed : uint8_t { sometimes, always, for_kernel_agents };

struct Word {
  std::string_view text;
  uint64_t value;
};

struct Label {
  std::string_view name;  // and older spellings, each after `|`
  uint32_t attribute;
  Form form;
  Printed printed = Printed::sometimes;
  std::span<const Word> words = {};
};

constexpr Word kTruth[] = {{"FALSE", 0}, {"TRUE", 1},     {"NO", 0},
                           {"YES", 1},   {"DISABLED", 0}, {"ENABLED", 1}};
constexpr Word kModels[] = {{"SMALL", 0}, {"LARGE", 1}};
constexpr Word kByteOrders[] = {{"LITTLE", 0}, {"BIG", 1}};
constexpr Word kFeatures[] = {{"KERNEL_DISPATCH", 1}, {"AGENT_DISPATCH", 2}, {"None", 0}};
constexpr Word kProfiles[] = {{"BASE_PROFILE", 0}, {"FULL_PROFILE", 1}};
constexpr Word kRoundingModes[] = {{"Not Supported", 0}, {"ZERO", 1}, {"NEAR", 2}};
constexpr Word kQueueTypes[] = {{"MULTI", 0}, {"SINGLE", 1}, {"Unknown", 2}};
// rocminfo calls any third kind a DSP, and the only one that ROCr has is the AIE.
constexpr Word kDevices[] = {{"CPU", 0}, {"GPU", 1}, {"DSP", 3}, {"AIE", 3}};
constexpr Word kMemoryProperties[] = {{"APU", kApuProperty}};
constexpr Word kIommus[] = {{"None", 0}, {"V2", 1}};
constexpr Word kSegments[] = {{"GLOBAL", 0}, {"READONLY", 1}, {"PRIVATE", 2}, {"GROUP", 3}};
constexpr Word kPoolFlags[] = {{"KERNARG", kKernarg},
                               {"EXTENDED FINE GRAINED", kExtendedFineGrained},
                               {"FINE GRAINED", kFineGrained},
                               {"COARSE GRAINED", kCoarseGrained}};
// An ISA has one bool, and so one byte, for each.
constexpr Word kIsaModels[] = {{"SMALL", 0x1}, {"LARGE", 0x100}};
constexpr Word kIsaProfiles[] = {{"BASE", 0x1}, {"FULL", 0x100}};
constexpr Word kIsaRoundingModes[] = {{"DEFAULT", 0x1}, {"ZERO", 0x100}, {"NEAR", 0x10000}};

using enum Form;
using enum Printed;

constexpr Label kSystemLabels[] = {
    {"Runtime Version", HSA_SYSTEM_INFO_VERSION_MAJOR, version},
    {"Runtime Ext Version", HSA_AMD_SYSTEM_INFO_EXT_VERSION_MAJOR, version},
    {"System Timestamp Freq.", HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, megahertz},
    {"Sig. Max Wait Duration", HSA_SYSTEM_INFO_SIGNAL_MAX_WAIT, number},
    {"Machine Model", HSA_SYSTEM_INFO_MACHINE_MODEL, choice, sometimes, kModels},
    {"System Endianness", HSA_SYSTEM_INFO_ENDIANNESS, choice, sometimes, kByteOrders},
    {"Mwaitx", HSA_AMD_SYSTEM_INFO_MWAITX_ENABLED, choice, sometimes, kTruth},
    {"XNACK enabled", HSA_AMD_SYSTEM_INFO_XNACK_ENABLED, choice, sometimes, kTruth},
    {"DMAbuf Support", HSA_AMD_SYSTEM_INFO_DMABUF_SUPPORTED, choice, sometimes, kTruth},
    {"VMM Support", HSA_AMD_SYSTEM_INFO_VIRTUAL_MEM_API_SUPPORTED, choice, sometimes, kTruth},
};

// The feature comes before the labels that depend on it.
constexpr Label kAgentLabels[] = {
    {"Name", HSA_AGENT_INFO_NAME, text, always},
    {"Uuid", HSA_AMD_AGENT_INFO_UUID, text},
    {"Marketing Name", HSA_AMD_AGENT_INFO_PRODUCT_NAME, text},
    {"Vendor Name", HSA_AGENT_INFO_VENDOR_NAME, text, always},
    {"Feature", HSA_AGENT_INFO_FEATURE, flags, always, kFeatures},
    {"Profile", HSA_AGENT_INFO_PROFILE, choice, always, kProfiles},
    {"Float Round Mode", HSA_AGENT_INFO_DEFAULT_FLOAT_ROUNDING_MODE, choice, always,
     kRoundingModes},
    {"Max Queue Number", HSA_AGENT_INFO_QUEUES_MAX, number, always},
    {"Queue Min Size", HSA_AGENT_INFO_QUEUE_MIN_SIZE, number, always},
    {"Queue Max Size", HSA_AGENT_INFO_QUEUE_MAX_SIZE, number, always},
    {"Queue Type", HSA_AGENT_INFO_QUEUE_TYPE, choice, always, kQueueTypes},
    {"Node", HSA_AGENT_INFO_NODE, number, always},
    {"Device Type", HSA_AGENT_INFO_DEVICE, choice, always, kDevices},
    {"Chip ID", HSA_AMD_AGENT_INFO_CHIP_ID, number, always},
    {"ASIC Revision", HSA_AMD_AGENT_INFO_ASIC_REVISION, number},
    {"Cacheline Size", HSA_AMD_AGENT_INFO_CACHELINE_SIZE, number, always},
    {"Max Clock Freq. (MHz)|Max Clock Frequency (MHz)", HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY,
     number},
    {"BDFID", HSA_AMD_AGENT_INFO_BDFID, number},
    {"Internal Node ID", HSA_AMD_AGENT_INFO_DRIVER_NODE_ID, number},
    {"Compute Unit", HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT, number, always},
    {"SIMDs per CU", HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU, number},
    {"Shader Engines", HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES, number},
    {"Shader Arrs. per Eng.", HSA_AMD_AGENT_INFO_NUM_SHADER_ARRAYS_PER_SE, number},
    {"WatchPts on Addr. Ranges", HSA_AMD_AGENT_INFO_MAX_ADDRESS_WATCH_POINTS, number},
    {"Coherent Host Access", HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS, choice, sometimes, kTruth},
    {"Memory Properties", HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES, flags, sometimes,
     kMemoryProperties},
    {"Fast F16 Operation", HSA_AGENT_INFO_FAST_F16_OPERATION, choice, for_kernel_agents, kTruth},
    {"Wavefront Size", HSA_AGENT_INFO_WAVEFRONT_SIZE, number, for_kernel_agents},
    {"Workgroup Max Size", HSA_AGENT_INFO_WORKGROUP_MAX_SIZE, number, for_kernel_agents},
    {"Workgroup Max Size per Dimension", HSA_AGENT_INFO_WORKGROUP_MAX_DIM, dimensions},
    {"Max Waves Per CU|Waves Per CU", HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU, number,
     for_kernel_agents},
    {"Grid Max Size", HSA_AGENT_INFO_GRID_MAX_SIZE, number, for_kernel_agents},
    {"Grid Max Size per Dimension", HSA_AGENT_INFO_GRID_MAX_DIM, dimensions},
    {"Max fbarriers/Workgrp|Max number Of fbarriers Per Workgroup",
     HSA_AGENT_INFO_FBARRIER_MAX_SIZE, number, for_kernel_agents},
    {"Packet Processor uCode", HSA_AMD_AGENT_INFO_UCODE_VERSION, number},
    {"SDMA engine uCode", HSA_AMD_AGENT_INFO_SDMA_UCODE_VERSION, number},
    {"IOMMU Support", HSA_AMD_AGENT_INFO_IOMMU_SUPPORT, choice, sometimes, kIommus},
};

constexpr Label kPoolLabels[] = {
    {"Segment", HSA_AMD_MEMORY_POOL_INFO_SEGMENT, choice, always, kSegments},
    {"Segment", HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, flags, always, kPoolFlags},
    {"Size", HSA_AMD_MEMORY_POOL_INFO_SIZE, kib, always},
    {"Allocatable", HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED, choice, always, kTruth},
    {"Alloc Granule", HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_GRANULE, kib, always},
    {"Alloc Recommended Granule", HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_REC_GRANULE, kib},
    {"Alloc Alignment", HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALIGNMENT, kib, always},
    {"Accessible by all|Acessible by all", HSA_AMD_MEMORY_POOL_INFO_ACCESSIBLE_BY_ALL, choice,
     always, kTruth},
};

// rocminfo prints both rounding modes under one label; the second is renamed before it is read.
constexpr Label kIsaLabels[] = {
    {"Name", HSA_ISA_INFO_NAME, text, always},
    {"Machine Models", HSA_ISA_INFO_MACHINE_MODELS, flags, always, kIsaModels},
    {"Profiles", HSA_ISA_INFO_PROFILES, flags, always, kIsaProfiles},
    {"Default Rounding Mode", HSA_ISA_INFO_DEFAULT_FLOAT_ROUNDING_MODES, flags, always,
     kIsaRoundingModes},
    {"Base Rounding Mode", HSA_ISA_INFO_BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES, flags, sometimes,
     kIsaRoundingModes},
    {"Fast f16", HSA_ISA_INFO_FAST_F16_OPERATION, choice, always, kTruth},
    {"Workgroup Max Size", HSA_ISA_INFO_WORKGROUP_MAX_SIZE, number, always},
    {"Workgroup Max Size per Dimension", HSA_ISA_INFO_WORKGROUP_MAX_DIM, dimensions},
    {"Grid Max Size", HSA_ISA_INFO_GRID_MAX_SIZE, number, always},
    {"Grid Max Size per Dimension|Grid Max Dimension", HSA_ISA_INFO_GRID_MAX_DIM, dimensions},
    {"FBarrier Max Size", HSA_ISA_INFO_FBARRIER_MAX_SIZE, number},
};

}  // namespace hsarr::machine::rocminfo
