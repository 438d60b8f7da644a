#include "core/machine/models.h"

#include <charconv>

namespace hsarr::machine {

const CpuModel kEpyc7713 = {"AMD EPYC 7713 64-Core Processor", 32, 3720, 32768, 65325536};
const CpuModel kEpyc7A53 = {"AMD EPYC 7A53 64-Core Processor", 32, 2000, 32768, 131295136};
const CpuModel kMi300aCpu = {"AMD Instinct MI300A Accelerator", 48, 3700, 32768, 131274592};
const CpuModel kXeon8480c = {"Intel(R) Xeon(R) Platinum 8480C", 112, 3800, 49152, 528011020};
const CpuModel kRyzen7700x = {"AMD Ryzen 7 7700X 8-Core Processor", 16, 5400, 32768, 15917240};

// clang-format off
//    chip rev  CUs SEs   MHz  caches             line  memory KiB  firmware coherent APU
//    bus   MHz dies  xGMI engines and MB/s
const GpuModel kMi210 = {"AMD Instinct MI210", "gfx90a:sramecc+:xnack-",
    0x740f, 1, 104,  8, 1700, {16, 8192},         128,  67092480,  92,  9, false, false,
    4096, 1600, 1,  3, 0};
const GpuModel kMi250x = {"AMD Instinct MI250X", "gfx90a:sramecc+:xnack-",
    0x7408, 1, 110,  8, 1700, {16, 8192},          64,  67092480,  78,  8, true,  false,
    4096, 1600, 1,  3, 50000};
const GpuModel kMi300a = {"AMD Instinct MI300A", "gfx942:sramecc+:xnack-",
    0x74a0, 1, 228, 24, 2100, {32, 4096, 262144}, 128,  98744576, 194, 27, true,  true,
    8192, 1300, 6, 10, 64000};
const GpuModel kMi300x = {"AMD Instinct MI300X", "gfx942:sramecc+:xnack-",
    0x74a1, 1, 304, 32, 2100, {32, 4096, 262144}, 128, 201310208, 185, 24, false, false,
    8192, 1300, 8, 14, 64000};
const GpuModel kRx7800xt = {"AMD Radeon RX 7800 XT", "gfx1101",
    0x747e, 0,  60,  3, 2124, {32, 4096, 65536},   64,  16539816, 232, 22, false, false,
     256, 1218, 1,  0, 0};
// clang-format on

namespace {

void add_pool(Agent& agent, uint32_t flags, uint64_t bytes, Origin origin) {
  const Filler fill(agent.pools.emplace_back().attributes, api::Domain::pool, origin);
  fill.number(HSA_AMD_MEMORY_POOL_INFO_SEGMENT,
              flags ? HSA_AMD_SEGMENT_GLOBAL : HSA_AMD_SEGMENT_GROUP);
  fill.number(HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, flags);
  fill.number(HSA_AMD_MEMORY_POOL_INFO_SIZE, bytes);
}

}  // namespace

GfxVersion gfx_version(std::string_view processor) {
  if (!processor.starts_with("gfx") || processor.size() < 6) return {};
  GfxVersion version;
  const auto read = [](std::string_view digits, uint32_t& value, int base) {
    return std::from_chars(digits.begin(), digits.end(), value, base).ptr == digits.end();
  };
  const size_t last = processor.size() - 1;
  const bool valid = read(processor.substr(3, last - 4), version.major, 10) &&
                     read(processor.substr(last - 1, 1), version.minor, 16) &&
                     read(processor.substr(last), version.stepping, 16);
  return valid ? version : GfxVersion();
}

std::string_view processor_of(std::string_view isa_name) {
  const size_t dashes = isa_name.find("--");
  if (dashes != std::string_view::npos) isa_name.remove_prefix(dashes + 2);
  return isa_name.substr(0, isa_name.find_first_of(":+"));
}

const GpuModel& nearest_model(const Attributes& gpu) {
  const std::string_view processor = gpu.text(HSA_AGENT_INFO_NAME);
  const GfxVersion version = gfx_version(processor);
  const GpuModel* best = version.major >= 10                        ? &kRx7800xt
                         : version.major == 9 && version.minor >= 4 ? &kMi300x
                                                                    : &kMi210;
  int best_score = 0;
  for (const GpuModel* model : {&kMi210, &kMi250x, &kMi300x, &kMi300a, &kRx7800xt}) {
    const int score = (model->chip_id == gpu.get<uint32_t>(HSA_AMD_AGENT_INFO_CHIP_ID) ? 4 : 0) +
                      (model->product == gpu.text(HSA_AMD_AGENT_INFO_PRODUCT_NAME) ? 2 : 0) +
                      (processor_of(model->target) == processor ? 1 : 0);
    if (score > best_score) {
      best = model;
      best_score = score;
    }
  }
  return *best;
}

void describe(Agent& agent, const CpuModel& model, Origin origin) {
  const Filler fill(agent.attributes, api::Domain::agent, origin);
  fill.number(HSA_AGENT_INFO_DEVICE, HSA_DEVICE_TYPE_CPU);
  fill.bytes(HSA_AGENT_INFO_NAME, model.name);
  fill.bytes(HSA_AMD_AGENT_INFO_PRODUCT_NAME, agent.attributes.text(HSA_AGENT_INFO_NAME));
  fill.number(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT, model.threads);
  fill.number(HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY, model.clock_mhz);
  // ROCr scales a CPU's cache as if the driver counted in KiB, which it does only for GPUs.
  fill.number(HSA_AGENT_INFO_CACHE_SIZE, model.l1_bytes * kKiB);
}

void describe(Agent& agent, const GpuModel& model, Origin origin) {
  const Filler fill(agent.attributes, api::Domain::agent, origin);
  fill.number(HSA_AGENT_INFO_DEVICE, HSA_DEVICE_TYPE_GPU);
  fill.bytes(HSA_AGENT_INFO_NAME, processor_of(model.target));
  fill.bytes(HSA_AMD_AGENT_INFO_PRODUCT_NAME, model.product);
  fill.number(HSA_AMD_AGENT_INFO_CHIP_ID, model.chip_id);
  fill.number(HSA_AMD_AGENT_INFO_ASIC_REVISION, model.revision);
  fill.number(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT, model.compute_units);
  fill.number(HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES, model.shader_engines);
  fill.number(HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY, model.clock_mhz);
  fill.numbers(HSA_AGENT_INFO_CACHE_SIZE,
               {model.cache_kib[0] * kKiB, model.cache_kib[1] * kKiB, model.cache_kib[2] * kKiB});
  fill.number(HSA_AMD_AGENT_INFO_CACHELINE_SIZE, model.cache_line);
  fill.number(HSA_AMD_AGENT_INFO_UCODE_VERSION, model.firmware);
  fill.number(HSA_AMD_AGENT_INFO_SDMA_UCODE_VERSION, model.sdma_firmware);
  fill.number(HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS, model.coherent_with_host);
  fill.number(HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES, model.apu ? kApuProperty : 0);

  const bool rdna = gfx_version(agent.attributes.text(HSA_AGENT_INFO_NAME)).major >= 10;
  fill.number(HSA_AGENT_INFO_WAVEFRONT_SIZE, rdna ? 32 : 64);
  fill.number(HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU, rdna ? 2 : 4);
  fill.number(HSA_AMD_AGENT_INFO_NUM_SHADER_ARRAYS_PER_SE, rdna ? 2 : 1);
  fill.number(HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU, 32);
}

void add_pools(Agent& agent, uint64_t bytes, Origin origin) {
  if (agent.device() == HSA_DEVICE_TYPE_CPU) {
    for (const uint32_t flags :
         {kFineGrained, kExtendedFineGrained, kKernarg | kFineGrained, kCoarseGrained}) {
      add_pool(agent, flags, bytes, origin);
    }
    return;
  }
  const uint32_t generation = gfx_version(agent.attributes.text(HSA_AGENT_INFO_NAME)).major;
  add_pool(agent, kCoarseGrained, bytes, origin);
  if (generation != 12) add_pool(agent, kExtendedFineGrained, bytes, origin);
  if (generation < 10) add_pool(agent, kFineGrained, bytes, origin);
  add_pool(agent, 0, kGroupMemory, origin);
}

}  // namespace hsarr::machine
