// The files that the amdgpu driver would show for the simulated machine. They exist only in memory.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/machine/machine.h"
#include "mock_hsa/system/sysfs/cards.h"

namespace hsarr::system {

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

  const sysfs::FileTree& files() const { return files_; }
  std::span<const sysfs::Card> cards() const { return cards_; }
  const machine::Machine& machine() const { return machine_; }
  const std::vector<Node>& nodes() const { return nodes_; }

 private:
  void number_nodes();
  sysfs::Card card_of(const Node& node) const;

  machine::Machine machine_;  // completed, so that a snapshot's gaps and failures have values
  std::vector<Node> nodes_;
  std::vector<sysfs::Card> cards_;
  sysfs::FileTree files_;
};

// The text of each file under `topology/`, by its path there. A path that ends in `/` is a folder.
std::map<std::string, std::string> topology_files(const Tree& tree);

// The size of the agent's own memory.
uint64_t memory_of(const machine::Agent& agent);

// The number in its GPU's UUID, or 0.
uint64_t unique_id_of(const Node& node);

}  // namespace hsarr::system
