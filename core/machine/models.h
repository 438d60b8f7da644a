// The processors that hsarr knows. Built-in machines are made of them, and any other machine takes
// what it does not say from the nearest one.
#pragma once

#include <array>

#include "core/machine/filler.h"

namespace hsarr::machine {

struct CpuModel {
  std::string_view name;
  uint32_t threads;  // of one NUMA node, as is the memory
  uint32_t clock_mhz;
  uint32_t l1_bytes;
  uint64_t memory_kib;
};

struct GpuModel {
  // What rocminfo shows.
  std::string_view product;
  std::string_view target;
  uint32_t chip_id;
  uint32_t revision;
  uint32_t compute_units;
  uint32_t shader_engines;
  uint32_t clock_mhz;
  std::array<uint32_t, 3> cache_kib;
  uint32_t cache_line;
  uint64_t memory_kib;
  uint32_t firmware;
  uint32_t sdma_firmware;
  bool coherent_with_host;
  bool apu;

  // What it does not show, and is therefore always marked as defaulted.
  uint32_t memory_width;
  uint32_t memory_mhz;
  uint32_t dies;
  uint32_t xgmi_engines;
  uint32_t xgmi_mb_per_s;  // 0 if GPUs of this kind reach each other through PCIe
};

extern const CpuModel kEpyc7713, kEpyc7A53, kMi300aCpu, kXeon8480c, kRyzen7700x;
extern const GpuModel kMi210, kMi250x, kMi300a, kMi300x, kRx7800xt;

// `gfx90a` is 9.0.10. A name of another form is 0.0.0.
struct GfxVersion {
  uint32_t major = 0;
  uint32_t minor = 0;
  uint32_t stepping = 0;
};
GfxVersion gfx_version(std::string_view processor);

// `gfx90a`, from `amdgcn-amd-amdhsa--gfx90a:xnack-`.
std::string_view processor_of(std::string_view isa_name);

// By chip id, else product name, else processor name, else generation.
const GpuModel& nearest_model(const Attributes& gpu);

// Give an agent the model's figures where it has none.
void describe(Agent& agent, const CpuModel& model, Origin origin);
void describe(Agent& agent, const GpuModel& model, Origin origin);

// Adds the pools that ROCr makes for a CPU or GPU with so much memory.
void add_pools(Agent& agent, uint64_t bytes, Origin origin);

}  // namespace hsarr::machine
