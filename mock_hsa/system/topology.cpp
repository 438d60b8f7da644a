// KFD's topology files, worked back from the answers that ROCr derives from them.
#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "core/machine/models.h"
#include "mock_hsa/system/tree.h"

namespace hsarr::system {
namespace {

using machine::Agent;
using machine::Pool;
using Files = std::map<std::string, std::string>;

std::string properties(std::initializer_list<std::pair<std::string_view, uint64_t>> rows) {
  std::string text;
  for (const auto& [key, value] : rows) text += fmt::format("{} {}\n", key, value);
  return text;
}

uint64_t number(const Agent* agent, uint32_t attribute) {
  return agent ? agent->attributes.get<uint64_t>(attribute) : 0;
}

uint64_t per(uint64_t count, uint64_t groups) { return groups ? (count + groups - 1) / groups : 0; }

const Pool* first_pool(const Agent& agent, uint32_t segment) {
  for (const Pool& pool : agent.pools) {
    if (pool.attributes.get<uint32_t>(HSA_AMD_MEMORY_POOL_INFO_SEGMENT) == segment) return &pool;
  }
  return nullptr;
}

uint64_t capability_of(const Agent* gpu) {
  constexpr uint64_t kWatchPoints = 1 << 7;
  constexpr uint64_t kAqlDoorbell = 2 << 12;
  constexpr uint64_t kSvm = 1 << 27;
  const uint64_t watch_bits =
      std::bit_width(number(gpu, HSA_AMD_AGENT_INFO_MAX_ADDRESS_WATCH_POINTS) / 2);
  return kWatchPoints | kAqlDoorbell | kSvm | number(gpu, HSA_AMD_AGENT_INFO_IOMMU_SUPPORT) << 1 |
         (watch_bits & 0xf) << 8 | (number(gpu, HSA_AMD_AGENT_INFO_ASIC_REVISION) & 0xf) << 22 |
         number(gpu, HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS) << 28;
}

class NodeFiles {
 public:
  NodeFiles(const Tree& tree, uint32_t id, Files& files)
      : tree_(tree), id_(id), node_(tree.nodes()[id]), files_(files) {}

  void write(uint64_t first_core) {
    first_core_ = node_.cpu ? first_core : 0;
    first_simd_ = node_.gpu ? 0x80000000 + uint64_t{id_} * 0x1000 : 0;
    for (const char* folder : {"mem_banks", "caches", "io_links", "p2p_links"})
      file(fmt::format("{}/", folder));
    add_memory();
    for (const Agent* agent : {node_.cpu, node_.gpu}) {
      if (agent) add_caches(*agent);
    }
    for (uint32_t to = 0; to < tree_.nodes().size(); ++to) add_link(to);
    file("gpu_id") = fmt::format("{}\n", node_.gpu_id);
    file("name") =
        fmt::format("{}\n", node_.gpu ? node_.gpu->attributes.text(HSA_AGENT_INFO_NAME) : "");
    file("properties") = common_properties() + (node_.gpu ? gpu_properties() : "") + cpu_clock();
  }

 private:
  std::string& file(std::string_view name) { return files_[fmt::format("nodes/{}/{}", id_, name)]; }
  void add_item(const std::string& folder, std::string text) {
    file(fmt::format("{}/{}/properties", folder, counts_[folder]++)) = std::move(text);
  }
  static const Agent& main_agent(const Node& node) { return node.cpu ? *node.cpu : *node.gpu; }
  uint64_t gpu(uint32_t attribute) const { return number(node_.gpu, attribute); }
  size_t index_of(const Agent& agent) const { return &agent - tree_.machine().agents.data(); }

  void add_memory() {
    const Pool* pool = first_pool(main_agent(node_), HSA_AMD_SEGMENT_GLOBAL);
    if (!pool) return;
    // Device memory is public if the CPU can reach it.
    const bool is_public = pool->access[0].get<uint32_t>(HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS) !=
                           HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED;
    const uint64_t device_heap = is_public ? 1 : 2;
    add_item("mem_banks",
             properties({{"heap_type", node_.cpu ? 0 : device_heap},
                         {"size_in_bytes", memory_of(main_agent(node_))},
                         {"flags", 0},
                         {"width", pool->as_region.get<uint32_t>(HSA_AMD_REGION_INFO_BUS_WIDTH)},
                         {"mem_clk_max", pool->as_region.get<uint32_t>(
                                             HSA_AMD_REGION_INFO_MAX_CLOCK_FREQUENCY)}}));
  }

  void add_caches(const Agent& agent) {
    constexpr uint64_t kCpuData = 5;
    constexpr uint64_t kGpuData = 9;
    const bool of_gpu = &agent == node_.gpu;
    for (const machine::Attributes& cache : agent.caches) {
      add_item("caches",
               properties({{"processor_id_low", of_gpu ? first_simd_ : first_core_},
                           {"level", cache.get<uint8_t>(HSA_CACHE_INFO_LEVEL)},
                           {"size", cache.get<uint32_t>(HSA_CACHE_INFO_SIZE)},
                           {"cache_line_size", number(&agent, HSA_AMD_AGENT_INFO_CACHELINE_SIZE)},
                           {"cache_lines_per_tag", 0},
                           {"association", 0},
                           {"latency", 0},
                           {"type", of_gpu ? kGpuData : kCpuData},
                           {"sibling_map", 1}}));
    }
  }

  void add_link(uint32_t to) {
    const Node& other = tree_.nodes()[to];
    if (to == id_ || node_.hidden || other.hidden) return;
    const Pool* pool = first_pool(main_agent(other), HSA_AMD_SEGMENT_GLOBAL);
    if (!pool) return;
    const machine::Attributes& access = pool->access[index_of(main_agent(node_))];
    if (access.get<uint32_t>(HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS) == 0) return;
    const auto link =
        access.get<hsa_amd_memory_pool_link_info_t>(HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO);

    const auto hangs_on = [&](const Node& device, const Node& host) {
      return host.cpu && (device.cpu || number(device.gpu, HSA_AMD_AGENT_INFO_NEAREST_CPU) ==
                                            index_of(*host.cpu));
    };
    const bool xgmi = link.link_type == HSA_AMD_LINK_INFO_TYPE_XGMI;
    const bool direct =
        hangs_on(node_, other) || hangs_on(other, node_) || (xgmi && node_.gpu && other.gpu);
    // A hive is named after its first GPU.
    const uint64_t first_gpu = std::min(node_.gpu ? id_ : to, other.gpu ? to : id_);
    if (xgmi && hive_ == 0) hive_ = 0x6873617272000000 + first_gpu;

    constexpr uint64_t kDriverTypes[] = {1, 5, 2, 9, 11};  // by hsa_amd_link_info_type_t
    const auto type = api::load<uint32_t>(api::bytes_of(link.link_type));
    const uint64_t flags = 1 | (link.coherent_support ? 0 : 2) |
                           (link.atomic_support_32bit ? 0 : 4) |
                           (link.atomic_support_64bit ? 0 : 8);
    add_item(direct ? "io_links" : "p2p_links",
             properties({{"type", type < std::size(kDriverTypes) ? kDriverTypes[type] : 0},
                         {"version_major", 0},
                         {"version_minor", 0},
                         {"node_from", id_},
                         {"node_to", to},
                         {"weight", link.numa_distance},
                         {"min_latency", link.min_latency},
                         {"max_latency", link.max_latency},
                         {"min_bandwidth", link.min_bandwidth},
                         {"max_bandwidth", link.max_bandwidth},
                         {"recommended_transfer_size", 0},
                         {"flags", flags}}));
  }

  std::string common_properties() {
    const auto if_gpu = [&](uint64_t value) { return node_.gpu ? value : 0; };
    const uint64_t units = gpu(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT);
    const uint64_t simds_per_unit = gpu(HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU);
    const uint64_t arrays_per_engine = gpu(HSA_AMD_AGENT_INFO_NUM_SHADER_ARRAYS_PER_SE);
    const uint64_t arrays = gpu(HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES) * arrays_per_engine;
    const Pool* group = node_.gpu ? first_pool(*node_.gpu, HSA_AMD_SEGMENT_GROUP) : nullptr;
    const machine::GfxVersion gfx =
        machine::gfx_version(node_.gpu ? node_.gpu->attributes.text(HSA_AGENT_INFO_NAME) : "");
    return properties({
        {"cpu_cores_count", number(node_.cpu, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT)},
        {"simd_count", units * simds_per_unit},
        {"mem_banks_count", counts_["mem_banks"]},
        {"caches_count", counts_["caches"]},
        {"io_links_count", counts_["io_links"]},
        {"p2p_links_count", counts_["p2p_links"]},
        {"cpu_core_id_base", first_core_},
        {"simd_id_base", first_simd_},
        {"max_waves_per_simd", per(gpu(HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU), simds_per_unit)},
        {"lds_size_in_kb",
         group ? group->attributes.get<uint64_t>(HSA_AMD_MEMORY_POOL_INFO_SIZE) / kKiB : 0},
        {"gds_size_in_kb", 0},
        {"num_gws", gpu(HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES) * 64},
        {"wave_front_size", gpu(HSA_AGENT_INFO_WAVEFRONT_SIZE)},
        {"array_count", arrays},
        {"simd_arrays_per_engine", arrays_per_engine},
        {"cu_per_simd_array", per(units, arrays)},
        {"simd_per_cu", simds_per_unit},
        {"max_slots_scratch_cu", if_gpu(32)},
        {"gfx_target_version", gfx.major * 10000 + gfx.minor * 100 + gfx.stepping},
        {"vendor_id", if_gpu(0x1002)},
        {"device_id", gpu(HSA_AMD_AGENT_INFO_CHIP_ID)},
        {"location_id", node_.hidden ? 0 : gpu(HSA_AMD_AGENT_INFO_BDFID)},
        {"domain", gpu(HSA_AMD_AGENT_INFO_DOMAIN)},
        {"drm_render_minor", node_.render_minor},
        {"hive_id", hive_},
        {"num_sdma_engines", gpu(HSA_AMD_AGENT_INFO_NUM_SDMA_ENG)},
        {"num_sdma_xgmi_engines", gpu(HSA_AMD_AGENT_INFO_NUM_SDMA_XGMI_ENG)},
        {"num_sdma_queues_per_engine", if_gpu(8)},
        {"num_cp_queues", if_gpu(24)},
    });
  }

  std::string gpu_properties() const {
    return properties({{"max_engine_clk_fcompute", gpu(HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY)},
                       {"local_mem_size", 0},
                       {"fw_version", gpu(HSA_AMD_AGENT_INFO_UCODE_VERSION)},
                       {"capability", capability_of(node_.gpu)},
                       {"debug_prop", 0},
                       {"sdma_fw_version", gpu(HSA_AMD_AGENT_INFO_SDMA_UCODE_VERSION)},
                       {"unique_id", unique_id_of(node_)},
                       {"num_xcc", gpu(HSA_AMD_AGENT_INFO_NUM_XCC)}});
  }

  // The driver gives every node the clock of the first CPU.
  std::string cpu_clock() const {
    const Agent* cpu = node_.cpu ? node_.cpu : tree_.nodes()[0].cpu;
    return properties(
        {{"max_engine_clk_ccompute", number(cpu, HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY)}});
  }

  const Tree& tree_;
  uint32_t id_;
  const Node& node_;
  Files& files_;
  std::map<std::string, uint64_t> counts_;
  uint64_t first_core_ = 0;
  uint64_t first_simd_ = 0;
  uint64_t hive_ = 0;
};

}  // namespace

Files topology_files(const Tree& tree) {
  Files files = {{"generation_id", "1\n"},
                 {"nodes/", ""},
                 {"system_properties",
                  properties({{"platform_oem", 0}, {"platform_id", 0}, {"platform_rev", 0}})}};
  uint64_t first_core = 0;
  for (uint32_t id = 0; id < tree.nodes().size(); ++id) {
    NodeFiles(tree, id, files).write(first_core);
    first_core += number(tree.nodes()[id].cpu, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT);
  }
  return files;
}

}  // namespace hsarr::system
