// The files that the amdgpu driver would show for the simulated machine. They exist only in memory.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/machine/machine.h"

namespace hsarr::system {

constexpr unsigned kKfdMajor = 241;
constexpr unsigned kDrmMajor = 226;
constexpr unsigned kFirstRenderMinor = 128;

struct Entry {
  enum class Kind : uint8_t { folder, file, kfd, render_node };

  Kind kind = Kind::folder;
  std::string text;                // of a file
  std::vector<std::string> names;  // in a folder
  unsigned minor = 0;              // of a render node
  uint64_t inode = 0;
};

// One of the driver's topology nodes.
struct Node {
  const machine::Agent* cpu = nullptr;  // an older APU has both
  const machine::Agent* gpu = nullptr;
  // The machine was described with this node hidden, so its agent is a neighbour's.
  bool hidden = false;
  uint32_t gpu_id = 0;
  uint32_t render_minor = 0;
};

class Tree {
 public:
  // That of mock::current_machine(). A tree never changes and is never destroyed, so it needs no
  // lock, and fork and exit cannot harm it.
  static const Tree& current();

  explicit Tree(machine::Machine machine);
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;

  const Entry* find(const std::string& path) const;
  const machine::Machine& machine() const { return machine_; }
  const std::vector<Node>& nodes() const { return nodes_; }

 private:
  void number_nodes();
  Entry& add(const std::string& path, Entry::Kind kind);

  machine::Machine machine_;  // completed, so that a snapshot's gaps and failures have values
  std::vector<Node> nodes_;
  std::map<std::string, Entry> entries_;
};

// Whether the tree answers for an absolute, normal path, if only to say that it does not exist.
bool is_served(std::string_view path);

// The text of each file under `topology/`, by its path there. A path that ends in `/` is a folder.
std::map<std::string, std::string> topology_files(const Tree& tree);

// The size of the agent's own memory.
uint64_t memory_of(const machine::Agent& agent);

}  // namespace hsarr::system
