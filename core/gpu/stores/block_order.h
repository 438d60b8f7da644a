// An order of a kernel's blocks in which only the ways round a loop lead back, and which scalar
// registers are still to be read at each instruction.
#pragma once

#include <bitset>

#include "core/gpu/flow_graph.h"

namespace hsarr::gpu {

using ScalarSet = std::bitset<kExec>;

struct BlockOrder {
  explicit BlockOrder(const FlowGraph& graph);

  // By block. Each is FlowGraph::kNone where it does not apply.
  std::vector<size_t> rank;
  std::vector<size_t> loop_end;  // of a loop's first block: the rank of its last

  std::vector<ScalarSet> live;  // before each instruction, and after the last
};

}  // namespace hsarr::gpu
