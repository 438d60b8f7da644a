#include "mock_hsa/system/tree.h"

#include <fmt/format.h>

#include <atomic>
#include <fstream>

#include "core/base/text.h"
#include "core/machine/check.h"
#include "core/machine/complete.h"
#include "core/machine/numbers.h"
#include "mock_hsa/setup.h"

namespace hsarr::system {
namespace {

void forget_failures(machine::Attributes& object) {
  std::erase_if(object.answers,
                [](const auto& item) { return item.second.status != HSA_STATUS_SUCCESS; });
}

// Only the name is the machine's. Programs size their pools and choose their instructions by the
// rest.
std::string cpuinfo_with(std::string_view name) {
  std::string text;
  // Spelled so, it is the host's.
  std::ifstream host("/proc/thread-self/root/proc/cpuinfo");
  for (std::string line; std::getline(host, line);) {
    if (line.starts_with("model name") && !name.empty())
      line = fmt::format("model name\t: {}", name);
    text += line + '\n';
  }
  return text;
}

struct Published {
  std::shared_ptr<const machine::Machine> source;
  Tree tree;
  const Published* earlier;  // which another thread may still be reading
};
std::atomic<const Published*> published;

}  // namespace

const Tree& Tree::current() {
  const std::shared_ptr<const machine::Machine> source = mock::current_machine();
  const Published* latest = published.load();
  for (const Published* known = latest; known; known = known->earlier) {
    if (known->source == source) return known->tree;
  }
  auto* fresh = new Published{source, Tree(*source), latest};
  while (!published.compare_exchange_weak(fresh->earlier, fresh)) {
  }
  return fresh->tree;
}

Tree::Tree(machine::Machine machine) : machine_(std::move(machine)) {
  for (machine::Agent& agent : machine_.agents) {
    forget_failures(agent.attributes);
    for (machine::Pool& pool : agent.pools) {
      forget_failures(pool.attributes);
      forget_failures(pool.as_region);
    }
  }
  complete(machine_);
  number_nodes();

  for (const Node& node : nodes_) {
    if (node.gpu) cards_.push_back(card_of(node));
  }
  files_.add_topology(topology_files(*this));
  add_cards(files_, cards_);
  const std::string_view cpu =
      machine_.agents.empty() ? "" : machine_.agents[0].attributes.text(HSA_AGENT_INFO_NAME);
  files_.add_file(sysfs::kCpuinfo, cpuinfo_with(cpu.substr(0, cpu.find('\0'))));
  if (!machine_.driver_version.empty()) {
    files_.add_file("/sys/module/amdgpu/version", machine_.driver_version + '\n');
  }
}

// Nodes have no gaps, and tools stop at the first that is missing.
void Tree::number_nodes() {
  for (const machine::Agent& agent : machine_.agents) {
    const auto id = agent.attributes.get<uint32_t>(HSA_AMD_AGENT_INFO_DRIVER_NODE_ID);
    if (agent.device() > HSA_DEVICE_TYPE_GPU || id >= machine::kMaxNodes) continue;
    nodes_.resize(std::max<size_t>(nodes_.size(), id + 1));
    (agent.device() == HSA_DEVICE_TYPE_GPU ? nodes_[id].gpu : nodes_[id].cpu) = &agent;
  }
  uint32_t unused_gpu_id = 1;
  for (size_t id = nodes_.size(); id-- > 0;) {
    Node& node = nodes_[id];
    if (!node.cpu && !node.gpu) node = {nodes_[id + 1].cpu, nodes_[id + 1].gpu, true};
    if (!node.gpu || node.hidden) continue;
    node.gpu_id = node.gpu->attributes.get<uint32_t>(HSA_AMD_AGENT_INFO_DRIVER_UID);
    unused_gpu_id = std::max(unused_gpu_id, node.gpu_id + 1);
  }
  uint32_t minor = sysfs::kFirstRenderMinor;
  for (Node& node : nodes_) {
    if (node.gpu) node.render_minor = minor++;
    if (node.gpu && node.hidden) node.gpu_id = unused_gpu_id++;
  }
}

sysfs::Card Tree::card_of(const Node& node) const {
  const machine::Attributes& attributes = node.gpu->attributes;
  const auto number = [&](uint32_t attribute) { return attributes.get<uint64_t>(attribute); };
  sysfs::Card card{.render_minor = node.render_minor,
                   .unique_id = unique_id_of(node),
                   .product = std::string(attributes.text(HSA_AMD_AGENT_INFO_PRODUCT_NAME)),
                   .memory_bytes = memory_of(*node.gpu),
                   .host_memory_bytes = memory_of(machine_.agents[0])};
  if (!node.hidden) {
    card.address = {attributes.get<uint32_t>(HSA_AMD_AGENT_INFO_DOMAIN),
                    attributes.get<uint32_t>(HSA_AMD_AGENT_INFO_BDFID)};
  }
  drm_amdgpu_info_device& chip = card.chip;
  chip.device_id = number(HSA_AMD_AGENT_INFO_CHIP_ID);
  chip.chip_rev = number(HSA_AMD_AGENT_INFO_ASIC_REVISION);
  chip.family = number(HSA_AMD_AGENT_INFO_ASIC_FAMILY_ID);
  chip.num_shader_engines = number(HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES);
  chip.num_shader_arrays_per_engine = number(HSA_AMD_AGENT_INFO_NUM_SHADER_ARRAYS_PER_SE);
  chip.cu_active_number = number(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT);
  chip.wave_front_size = number(HSA_AGENT_INFO_WAVEFRONT_SIZE);
  chip.vram_bit_width = number(HSA_AMD_AGENT_INFO_MEMORY_WIDTH);
  // In kHz.
  chip.gpu_counter_freq = number(HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY) / 1000;
  chip.max_engine_clock = number(HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY) * 1000;
  chip.max_memory_clock = number(HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY) * 1000;
  chip.ids_flags =
      number(HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES) & kApuProperty ? AMDGPU_IDS_FLAGS_FUSION : 0;
  return card;
}

uint64_t unique_id_of(const Node& node) {
  std::string_view uuid = node.hidden ? "" : node.gpu->attributes.text(HSA_AMD_AGENT_INFO_UUID);
  take_until(uuid, '-');
  return parse_number(fmt::format("0x{}", uuid)).value_or(0);
}

uint64_t memory_of(const machine::Agent& agent) {
  for (const machine::Pool& pool : agent.pools) {
    if (pool.attributes.get<uint32_t>(HSA_AMD_MEMORY_POOL_INFO_SEGMENT) == HSA_AMD_SEGMENT_GLOBAL) {
      return pool.attributes.get<uint64_t>(HSA_AMD_MEMORY_POOL_INFO_SIZE);
    }
  }
  return 0;
}

}  // namespace hsarr::system
