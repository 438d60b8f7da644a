#include "core/machine/complete.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/machine/check.h"

namespace hsarr::machine {
namespace {

using api::Domain;

constexpr uint64_t kMaxWorkgroup = 1024;

std::string extension_mask(std::initializer_list<uint32_t> extensions) {
  std::string mask(128, '\0');
  for (const uint32_t bit : extensions) {
    mask[bit / 8] = static_cast<char>(mask[bit / 8] | 1 << bit % 8);
  }
  return mask;
}

uint64_t timestamp_frequency(const Machine& machine) {
  const Answer* frequency = machine.system.find(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY);
  return frequency ? api::load<uint64_t>(frequency->value) : 1'000'000'000;
}

void complete_system(Machine& machine) {
  const Filler fill(machine.system, Domain::system);
  fill.number(HSA_SYSTEM_INFO_VERSION_MAJOR, 1);
  fill.number(HSA_SYSTEM_INFO_VERSION_MINOR, 14);
  fill.number(HSA_AMD_SYSTEM_INFO_EXT_VERSION_MAJOR, 1);
  fill.number(HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR, 6);
  fill.number(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, timestamp_frequency(machine));
  fill.number(HSA_SYSTEM_INFO_SIGNAL_MAX_WAIT, UINT64_MAX);
  fill.number(HSA_SYSTEM_INFO_ENDIANNESS, HSA_ENDIANNESS_LITTLE);
  fill.number(HSA_SYSTEM_INFO_MACHINE_MODEL, HSA_MACHINE_MODEL_LARGE);
  fill.bytes(HSA_SYSTEM_INFO_EXTENSIONS,
             extension_mask(
                 {HSA_EXTENSION_IMAGES, HSA_EXTENSION_AMD_PROFILER, HSA_EXTENSION_AMD_AQLPROFILE}));
  fill.bytes(HSA_AMD_SYSTEM_INFO_BUILD_VERSION, "hsarr");
  fill.number(HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED, true);
  fill.number(HSA_AMD_SYSTEM_INFO_DMABUF_SUPPORTED, true);
  fill.number(HSA_AMD_SYSTEM_INFO_VIRTUAL_MEM_API_SUPPORTED, true);
  fill.zeros({HSA_AMD_SYSTEM_INFO_MWAITX_ENABLED, HSA_AMD_SYSTEM_INFO_FABRIC_HANDLES_SUPPORTED,
              HSA_AMD_SYSTEM_INFO_HOST_ALLOC_DMA_BUF_SUPPORTED});

  const auto has_xnack = [](const Isa& isa) {
    return isa.attributes.text(HSA_ISA_INFO_NAME).find(":xnack+") != std::string_view::npos;
  };
  fill.number(HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT,
              std::all_of(machine.isas.begin(), machine.isas.end(), has_xnack));
  fill.number(HSA_AMD_SYSTEM_INFO_XNACK_ENABLED,
              std::any_of(machine.isas.begin(), machine.isas.end(), has_xnack));
}

void complete_isa(Isa& isa, uint32_t wavefront_size) {
  const Filler fill(isa.attributes, Domain::isa);
  fill.number(HSA_ISA_INFO_NAME_LENGTH, isa.attributes.text(HSA_ISA_INFO_NAME).size() + 1);
  fill.number(HSA_ISA_INFO_CALL_CONVENTION_COUNT, 1);
  fill.number(HSA_ISA_INFO_CALL_CONVENTION_INFO_WAVEFRONT_SIZE, 64);
  fill.number(HSA_ISA_INFO_CALL_CONVENTION_INFO_WAVEFRONTS_PER_COMPUTE_UNIT, 40);
  fill.numbers(HSA_ISA_INFO_MACHINE_MODELS, {false, true});
  fill.numbers(HSA_ISA_INFO_PROFILES, {true, false});
  fill.numbers(HSA_ISA_INFO_DEFAULT_FLOAT_ROUNDING_MODES, {false, false, true});
  fill.numbers(HSA_ISA_INFO_BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES, {false, false, true});
  fill.number(HSA_ISA_INFO_FAST_F16_OPERATION, true);
  fill.numbers(HSA_ISA_INFO_WORKGROUP_MAX_DIM, {kMaxWorkgroup, kMaxWorkgroup, kMaxWorkgroup});
  fill.number(HSA_ISA_INFO_WORKGROUP_MAX_SIZE, kMaxWorkgroup);
  fill.numbers(HSA_ISA_INFO_GRID_MAX_DIM, {UINT32_MAX, UINT32_MAX, UINT32_MAX});
  fill.number(HSA_ISA_INFO_GRID_MAX_SIZE, UINT64_MAX);
  fill.number(HSA_ISA_INFO_FBARRIER_MAX_SIZE, 32);
  if (isa.wavefronts.empty()) isa.wavefronts.emplace_back();
  for (Attributes& wavefront : isa.wavefronts) {
    Filler(wavefront, Domain::wavefront).number(HSA_WAVEFRONT_INFO_SIZE, wavefront_size);
  }
}

// The machine's ISA for a processor, which is added if there is none.
uint32_t isa_for(Machine& machine, std::string_view processor, const GpuModel& model) {
  for (uint32_t i = 0; i < machine.isas.size(); ++i) {
    if (processor_of(machine.isas[i].attributes.text(HSA_ISA_INFO_NAME)) == processor) return i;
  }
  const std::string_view target =
      processor_of(model.target) == processor ? model.target : processor;
  Filler(machine.isas.emplace_back().attributes, Domain::isa)
      .bytes(HSA_ISA_INFO_NAME, fmt::format("amdgcn-amd-amdhsa--{}", target));
  return machine.isas.size() - 1;
}

// The driver's AMDGPU_FAMILY_* numbers.
uint32_t family_of(GfxVersion version) {
  switch (version.major) {
    case 7:
      return 120;
    case 8:
      return 130;
    case 10:
      return 143;
    case 11:
      return version.minor == 5 ? 150 : 145;
    case 12:
      return 152;
    default:
      return 141;
  }
}

void fill_image_limits(const Filler& fill, bool has_images) {
  const auto limit = [&](uint64_t value) { return has_images ? value : 0; };
  const uint64_t side = limit(16384);
  fill.number(HSA_EXT_AGENT_INFO_IMAGE_1D_MAX_ELEMENTS, side);
  fill.number(HSA_EXT_AGENT_INFO_IMAGE_1DA_MAX_ELEMENTS, side);
  fill.number(HSA_EXT_AGENT_INFO_IMAGE_1DB_MAX_ELEMENTS, limit(UINT32_MAX));
  fill.numbers(HSA_EXT_AGENT_INFO_IMAGE_2D_MAX_ELEMENTS, {side, side});
  fill.numbers(HSA_EXT_AGENT_INFO_IMAGE_2DA_MAX_ELEMENTS, {side, side});
  fill.numbers(HSA_EXT_AGENT_INFO_IMAGE_2DDEPTH_MAX_ELEMENTS, {side, side});
  fill.numbers(HSA_EXT_AGENT_INFO_IMAGE_2DADEPTH_MAX_ELEMENTS, {side, side});
  fill.numbers(HSA_EXT_AGENT_INFO_IMAGE_3D_MAX_ELEMENTS, {side, side, limit(8192)});
  fill.number(HSA_EXT_AGENT_INFO_IMAGE_ARRAY_MAX_LAYERS, limit(8192));
  fill.number(HSA_EXT_AGENT_INFO_MAX_IMAGE_RD_HANDLES, limit(128));
  fill.number(HSA_EXT_AGENT_INFO_MAX_IMAGE_RORW_HANDLES, limit(64));
  fill.number(HSA_EXT_AGENT_INFO_MAX_SAMPLER_HANDLERS, limit(16));
}

void complete_gpu(Machine& machine, Agent& gpu, uint64_t nearest_cpu) {
  const Attributes& known = gpu.attributes;
  const Filler fill(gpu.attributes, Domain::agent);
  const GpuModel& model = identify_gpu(machine, gpu);
  const GfxVersion version = gfx_version(known.text(HSA_AGENT_INFO_NAME));
  const uint64_t node = known.get<uint32_t>(HSA_AGENT_INFO_NODE);

  if (gpu.isas.empty()) gpu.isas = {isa_for(machine, known.text(HSA_AGENT_INFO_NAME), model)};
  for (const uint32_t isa : gpu.isas) {
    complete_isa(machine.isas[isa], known.get<uint32_t>(HSA_AGENT_INFO_WAVEFRONT_SIZE));
  }
  fill.number(HSA_AGENT_INFO_ISA, gpu.isas[0]);
  fill.number(HSA_AMD_AGENT_INFO_NEAREST_CPU, nearest_cpu);

  constexpr uint32_t kPcSamplingExtension = 0x203;
  fill.bytes(HSA_AGENT_INFO_EXTENSIONS,
             extension_mask({HSA_EXTENSION_IMAGES, HSA_EXTENSION_AMD_PROFILER,
                             HSA_EXTENSION_AMD_AQLPROFILE, kPcSamplingExtension}));
  fill.number(HSA_AGENT_INFO_FEATURE, HSA_AGENT_FEATURE_KERNEL_DISPATCH);
  fill.number(HSA_AGENT_INFO_FAST_F16_OPERATION, true);
  fill.numbers(HSA_AGENT_INFO_WORKGROUP_MAX_DIM, {kMaxWorkgroup, kMaxWorkgroup, kMaxWorkgroup});
  fill.number(HSA_AGENT_INFO_WORKGROUP_MAX_SIZE, kMaxWorkgroup);
  fill.numbers(HSA_AGENT_INFO_GRID_MAX_DIM, {UINT32_MAX, UINT32_MAX, UINT32_MAX});
  fill.number(HSA_AGENT_INFO_GRID_MAX_SIZE, UINT32_MAX);
  fill.number(HSA_AGENT_INFO_FBARRIER_MAX_SIZE, 32);
  fill.number(HSA_AGENT_INFO_QUEUES_MAX, 128);
  fill.number(HSA_AGENT_INFO_QUEUE_MIN_SIZE, 64);
  fill.number(HSA_AGENT_INFO_QUEUE_MAX_SIZE, 131072);
  fill.number(HSA_AMD_AGENT_INFO_MAX_ADDRESS_WATCH_POINTS, 4);
  fill_image_limits(fill, version.major != 9 || version.minor < 4);

  // Identities differ in their first digits, so that a short prefix selects one GPU.
  fill.bytes(HSA_AMD_AGENT_INFO_UUID, fmt::format("GPU-{:04x}006873617272", 0xa000 + node));
  fill.number(HSA_AMD_AGENT_INFO_DRIVER_UID, 50000 + node);
  fill.number(HSA_AMD_AGENT_INFO_BDFID, (node % 255 + 1) << 8);

  fill.number(HSA_AMD_AGENT_INFO_MEMORY_WIDTH, model.memory_width);
  fill.number(HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY, model.memory_mhz);
  const bool flushes = !known.get<bool>(HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS);
  fill.numbers(HSA_AMD_AGENT_INFO_HDP_FLUSH, {flushes, flushes});
  fill.number(HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES, true);
  fill.number(HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT,
              known.get<uint32_t>(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT));
  const bool slow_clock = version.major == 9 && version.minor == 0;
  fill.number(HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY, slow_clock ? 25'000'000 : 100'000'000);
  fill.number(HSA_AMD_AGENT_INFO_ASIC_FAMILY_ID, family_of(version));
  fill.number(HSA_AMD_AGENT_INFO_NUM_SDMA_ENG, 2);
  fill.number(HSA_AMD_AGENT_INFO_NUM_SDMA_XGMI_ENG, model.xgmi_engines);
  // A partition of a GPU with several dies has its share of them.
  const uint64_t engines = known.get<uint32_t>(HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES);
  const uint64_t dies =
      std::clamp<uint64_t>(engines * model.dies / model.shader_engines, 1, model.dies);
  fill.number(HSA_AMD_AGENT_INFO_NUM_XCC, dies);
  fill.number(HSA_AMD_AGENT_INFO_SCRATCH_LIMIT_MAX, dies << 32);

  // The simulator puts the time in the first three.
  fill.numbers(HSA_AMD_AGENT_INFO_CLOCK_COUNTERS, {0, 0, 0, timestamp_frequency(machine)});

  fill.number(HSA_EXT_AGENT_INFO_IMAGE_SUPPORT,
              known.get<uint32_t>(HSA_EXT_AGENT_INFO_IMAGE_1D_MAX_ELEMENTS) != 0);
  fill.zeros({HSA_AMD_AGENT_INFO_PM4_EMULATION, HSA_AMD_AGENT_INFO_HAS_EXPERT_SCHED_MODE,
              HSA_AMD_AGENT_INFO_MAX_DATA_PREFETCH_REGIONS,
              HSA_AMD_AGENT_INFO_HOST_ALLOC_DMABUF_SUPPORTED});
  // None of the models groups workgroups into clusters, so a cluster is one workgroup.
  fill.numbers(HSA_AMD_AGENT_INFO_CLUSTER_MAX_DIM, {1, 1, 1});
  fill.number(HSA_AMD_AGENT_INFO_CLUSTER_MAX_SIZE, 1);
  const auto [x, y, z] = known.get<std::array<uint32_t, 3>>(HSA_AGENT_INFO_GRID_MAX_DIM);
  fill.numbers(HSA_AMD_AGENT_INFO_KERNEL_WG_MAX_DIM, {x, y, z});
  fill.numbers(HSA_AMD_AGENT_INFO_KERNEL_CLUSTER_MAX_DIM, {x, y, z});
  const auto grid = known.get<uint32_t>(HSA_AGENT_INFO_GRID_MAX_SIZE);
  fill.number(HSA_AMD_AGENT_INFO_KERNEL_WG_MAX_SIZE, grid);
  fill.number(HSA_AMD_AGENT_INFO_KERNEL_CLUSTER_MAX_SIZE, grid);
}

void complete_cpu(const Machine& machine, Agent& cpu) {
  describe(cpu, kEpyc7713, Origin::defaulted);
  const Filler fill(cpu.attributes, Domain::agent);
  fill.bytes(HSA_AGENT_INFO_VENDOR_NAME, "CPU");
  fill.bytes(HSA_AMD_AGENT_INFO_UUID, "CPU-XX");
  fill.number(HSA_AGENT_INFO_PROFILE, HSA_PROFILE_FULL);
  fill.number(HSA_AMD_AGENT_INFO_CACHELINE_SIZE, 64);
  fill.number(HSA_AMD_AGENT_INFO_MAX_ADDRESS_WATCH_POINTS, 1);
  fill.number(HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS, true);
  fill.number(HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY, timestamp_frequency(machine));
}

// What every kind of agent answers, if nothing above has.
void complete_agent(Agent& agent) {
  const Filler fill(agent.attributes, Domain::agent);
  fill.bytes(HSA_AGENT_INFO_NAME, "aie2");
  fill.bytes(HSA_AMD_AGENT_INFO_PRODUCT_NAME, "");
  fill.bytes(HSA_AMD_AGENT_INFO_UUID, "AIE-XX");
  fill.bytes(HSA_AGENT_INFO_VENDOR_NAME, "AMD");
  fill.number(HSA_AGENT_INFO_MACHINE_MODEL, HSA_MACHINE_MODEL_LARGE);
  fill.number(HSA_AGENT_INFO_PROFILE, HSA_PROFILE_BASE);
  fill.number(HSA_AGENT_INFO_DEFAULT_FLOAT_ROUNDING_MODE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR);
  fill.number(HSA_AGENT_INFO_BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES,
              HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR);
  fill.number(HSA_AGENT_INFO_QUEUE_TYPE, HSA_QUEUE_TYPE_MULTI);
  fill.number(HSA_AGENT_INFO_VERSION_MAJOR, 1);
  fill.number(HSA_AGENT_INFO_VERSION_MINOR, 1);
  fill.number(HSA_AGENT_INFO_ISA, kNoObject);
  fill.number(HSA_AMD_AGENT_INFO_NEAREST_CPU, kNoObject);
  fill_image_limits(fill, false);
  // clang-format off
  fill.zeros({
      HSA_AGENT_INFO_FEATURE, HSA_AGENT_INFO_FAST_F16_OPERATION, HSA_AGENT_INFO_WAVEFRONT_SIZE,
      HSA_AGENT_INFO_WORKGROUP_MAX_DIM, HSA_AGENT_INFO_WORKGROUP_MAX_SIZE,
      HSA_AGENT_INFO_GRID_MAX_DIM, HSA_AGENT_INFO_GRID_MAX_SIZE, HSA_AGENT_INFO_FBARRIER_MAX_SIZE,
      HSA_AGENT_INFO_QUEUES_MAX, HSA_AGENT_INFO_QUEUE_MIN_SIZE, HSA_AGENT_INFO_QUEUE_MAX_SIZE,
      HSA_AGENT_INFO_CACHE_SIZE, HSA_AGENT_INFO_EXTENSIONS, HSA_AMD_AGENT_INFO_CHIP_ID,
      HSA_AMD_AGENT_INFO_CACHELINE_SIZE, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT,
      HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY, HSA_AMD_AGENT_INFO_MAX_ADDRESS_WATCH_POINTS,
      HSA_AMD_AGENT_INFO_BDFID, HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU,
      HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU, HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES,
      HSA_AMD_AGENT_INFO_NUM_SHADER_ARRAYS_PER_SE, HSA_AMD_AGENT_INFO_HDP_FLUSH,
      HSA_AMD_AGENT_INFO_DOMAIN, HSA_AMD_AGENT_INFO_ASIC_REVISION,
      HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS, HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY,
      HSA_AMD_AGENT_INFO_ASIC_FAMILY_ID, HSA_AMD_AGENT_INFO_UCODE_VERSION,
      HSA_AMD_AGENT_INFO_SDMA_UCODE_VERSION, HSA_AMD_AGENT_INFO_NUM_SDMA_ENG,
      HSA_AMD_AGENT_INFO_NUM_SDMA_XGMI_ENG, HSA_AMD_AGENT_INFO_IOMMU_SUPPORT,
      HSA_AMD_AGENT_INFO_NUM_XCC, HSA_AMD_AGENT_INFO_DRIVER_UID,
      HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES, HSA_AMD_AGENT_INFO_AQL_EXTENSIONS,
      HSA_AMD_AGENT_INFO_SCRATCH_LIMIT_MAX, HSA_AMD_AGENT_INFO_SCRATCH_LIMIT_CURRENT,
      HSA_AMD_AGENT_INFO_CLOCK_COUNTERS});
  // clang-format on
}

// One cache for each level. A cache's own size is in the driver's unit, 1/1024 of the agent's.
void complete_caches(Agent& agent) {
  const auto sizes = agent.attributes.get<std::array<uint32_t, 4>>(HSA_AGENT_INFO_CACHE_SIZE);
  if (agent.caches.empty()) {
    for (size_t level = 1; level <= sizes.size(); ++level) {
      if (sizes[level - 1] == 0) continue;
      Filler(agent.caches.emplace_back(), Domain::cache).number(HSA_CACHE_INFO_LEVEL, level);
    }
  }
  for (Attributes& cache : agent.caches) {
    const Filler fill(cache, Domain::cache);
    fill.number(HSA_CACHE_INFO_LEVEL, 1);
    const size_t level = cache.get<uint8_t>(HSA_CACHE_INFO_LEVEL);
    fill.number(HSA_CACHE_INFO_SIZE, level - 1 < sizes.size() ? sizes[level - 1] / kKiB : 0);
    fill.bytes(HSA_CACHE_INFO_NAME,
               fmt::format("{} L{}", agent.attributes.text(HSA_AGENT_INFO_NAME), level));
    fill.number(HSA_CACHE_INFO_NAME_LENGTH, cache.text(HSA_CACHE_INFO_NAME).size());
  }
}

// CPUs and GPUs without a node take the lowest free ones. Other devices report node 0.
void number_nodes(Machine& machine) {
  std::set<uint32_t> taken;
  for (Agent& agent : machine.agents) {
    const Filler fill(agent.attributes, Domain::agent);
    const std::string_view given = agent.attributes.text(HSA_AMD_AGENT_INFO_DRIVER_NODE_ID);
    if (!given.empty()) fill.bytes(HSA_AGENT_INFO_NODE, given);
    if (agent.device() > HSA_DEVICE_TYPE_GPU) {
      fill.number(HSA_AGENT_INFO_NODE, 0);
    } else if (agent.attributes.find(HSA_AGENT_INFO_NODE)) {
      taken.insert(agent.attributes.get<uint32_t>(HSA_AGENT_INFO_NODE));
    }
  }
  uint32_t next = 0;
  for (Agent& agent : machine.agents) {
    const Filler fill(agent.attributes, Domain::agent);
    while (taken.contains(next)) ++next;
    if (!agent.attributes.find(HSA_AGENT_INFO_NODE)) fill.number(HSA_AGENT_INFO_NODE, next++);
    fill.number(HSA_AMD_AGENT_INFO_DRIVER_NODE_ID,
                agent.attributes.get<uint32_t>(HSA_AGENT_INFO_NODE));
  }
}

}  // namespace

const GpuModel& identify_gpu(const Machine& machine, Agent& gpu) {
  if (!gpu.isas.empty()) {
    const std::string_view isa = machine.isas[gpu.isas[0]].attributes.text(HSA_ISA_INFO_NAME);
    Filler(gpu.attributes, Domain::agent)
        .bytes(HSA_AGENT_INFO_NAME, processor_of(isa).substr(0, kLongestName));
  }
  const GpuModel& model = nearest_model(gpu.attributes);
  describe(gpu, model, Origin::defaulted);
  return model;
}

void complete(Machine& machine) {
  number_nodes(machine);
  std::vector<size_t> cpus;
  std::vector<size_t> gpus;
  for (size_t i = 0; i < machine.agents.size(); ++i) {
    if (machine.agents[i].device() == HSA_DEVICE_TYPE_CPU) cpus.push_back(i);
    if (machine.agents[i].device() == HSA_DEVICE_TYPE_GPU) gpus.push_back(i);
  }
  for (const size_t cpu : cpus) complete_cpu(machine, machine.agents[cpu]);
  for (size_t i = 0; i < gpus.size(); ++i) {
    const uint64_t nearest_cpu = cpus.empty() ? kNoObject : cpus[i * cpus.size() / gpus.size()];
    complete_gpu(machine, machine.agents[gpus[i]], nearest_cpu);
  }
  for (Agent& agent : machine.agents) {
    complete_agent(agent);
    complete_caches(agent);
  }
  for (Isa& isa : machine.isas) complete_isa(isa, 64);
  complete_system(machine);
  complete_memory(machine);
  complete_access(machine);
}

}  // namespace hsarr::machine
