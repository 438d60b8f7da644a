#include "mock_hsa/system/tree.h"

#include <fmt/core.h>

#include <atomic>

#include "core/machine/check.h"
#include "core/machine/complete.h"
#include "mock_hsa/setup.h"

namespace hsarr::system {
namespace {

using Kind = Entry::Kind;

constexpr std::string_view kKfdFolders[] = {"/sys/class/kfd", "/sys/devices/virtual/kfd"};

void forget_failures(machine::Attributes& object) {
  std::erase_if(object.answers,
                [](const auto& item) { return item.second.status != HSA_STATUS_SUCCESS; });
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

  for (const auto& [path, text] : topology_files(*this)) {
    for (const std::string_view folder : kKfdFolders) {
      add(fmt::format("{}/kfd/topology/{}", folder, path),
          path.ends_with('/') ? Kind::folder : Kind::file)
          .text = text;
    }
  }
  add("/sys/module/amdgpu/initstate", Kind::file).text = "live\n";
  if (!machine_.driver_version.empty()) {
    add("/sys/module/amdgpu/version", Kind::file).text = machine_.driver_version + '\n';
  }
  add("/dev/kfd", Kind::kfd);
  for (const Node& node : nodes_) {
    if (!node.gpu) continue;
    const unsigned minor = node.render_minor;
    add(fmt::format("/dev/dri/renderD{}", minor), Kind::render_node).minor = minor;
    // libdrm tells devices apart by the name of their card.
    const std::string names = fmt::format("/sys/dev/char/{}:{}/device/drm", kDrmMajor, minor);
    add(fmt::format("{}/card{}", names, minor - kFirstRenderMinor), Kind::folder);
    add(fmt::format("{}/renderD{}", names, minor), Kind::folder);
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
  uint32_t minor = kFirstRenderMinor;
  for (Node& node : nodes_) {
    if (node.gpu) node.render_minor = minor++;
    if (node.gpu && node.hidden) node.gpu_id = unused_gpu_id++;
  }
}

Entry& Tree::add(const std::string& path, Kind kind) {
  if (path.ends_with('/')) return add(path.substr(0, path.size() - 1), kind);
  const auto [place, added] = entries_.try_emplace(path, Entry{kind});
  if (!added) return place->second;
  place->second.inode = entries_.size();
  const size_t slash = path.rfind('/');
  const std::string parent = path.substr(0, slash);
  if (is_served(parent)) add(parent, Kind::folder).names.push_back(path.substr(slash + 1));
  return place->second;
}

const Entry* Tree::find(const std::string& path) const {
  const auto found = entries_.find(path);
  return found == entries_.end() ? nullptr : &found->second;
}

bool is_served(std::string_view path) {
  const auto within = [&](std::string_view root) {
    return path.starts_with(root) && (path.size() == root.size() || path[root.size()] == '/');
  };
  return within(kKfdFolders[0]) || within(kKfdFolders[1]) || within("/sys/module/amdgpu") ||
         within("/dev/kfd") || within("/dev/dri") || path.starts_with("/sys/dev/char/226:");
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
