#include "core/gpu/stores/block_order.h"

#include <algorithm>
#include <utility>

namespace hsarr::gpu {
namespace {

constexpr size_t kNone = FlowGraph::kNone;

std::vector<size_t> rank_blocks(const FlowGraph& graph) {
  std::vector<size_t> rank(graph.blocks.size(), kNone);
  std::vector<bool> is_seen(graph.blocks.size());
  const auto is_new = [&](size_t block) { return block != kNone && !is_seen[block]; };
  size_t left = graph.blocks.size();
  is_seen[0] = true;
  for (std::vector<size_t> path{0}; !path.empty();) {
    // The way out of a loop mostly leads further on, and what is entered first comes last.
    const FlowGraph::Block& block = graph.blocks[path.back()];
    const auto [near, far] = std::minmax(block.next, block.target);
    if (is_new(far) || is_new(near)) {
      is_seen[path.emplace_back(is_new(far) ? far : near)] = true;
    } else {
      rank[path.back()] = --left;
      path.pop_back();
    }
  }
  return rank;
}

void mark(ScalarSet& live, const Operand& operand, bool is_live) {
  if (operand.kind != Operand::Kind::registers) return;
  for (size_t i = operand.first; i < operand.first + operand.width && i < live.size(); ++i)
    live[i] = is_live;
}

std::vector<ScalarSet> find_live(const FlowGraph& graph) {
  // Only precision rests on this, so it need not wait for loops that are nested more deeply.
  constexpr int kMostPasses = 8;
  std::vector<ScalarSet> live(graph.instructions.size() + 1);
  bool has_changed = true;
  for (int pass = 0; pass < kMostPasses && std::exchange(has_changed, false); ++pass) {
    for (auto block = graph.blocks.rbegin(); block != graph.blocks.rend(); ++block) {
      ScalarSet set;
      for (const size_t next : {block->next, block->target}) {
        if (next != kNone) set |= live[graph.blocks[next].begin];
      }
      for (size_t i = block->end; i-- > block->begin;) {
        const Instruction& instruction = graph.instructions[i];
        mark(set, instruction.to, false);
        mark(set, instruction.flag, false);
        for (const Operand& source : instruction.from) mark(set, source, true);
        has_changed |= std::exchange(live[i], set) != set;
      }
    }
  }
  return live;
}

}  // namespace

BlockOrder::BlockOrder(const FlowGraph& graph)
    : rank(rank_blocks(graph)), loop_end(graph.blocks.size(), kNone), live(find_live(graph)) {
  for (size_t from = 0; from < graph.blocks.size(); ++from) {
    for (const size_t to : {graph.blocks[from].next, graph.blocks[from].target}) {
      if (rank[from] == kNone || to == kNone || rank[to] > rank[from]) continue;
      loop_end[to] = loop_end[to] == kNone ? rank[from] : std::max(loop_end[to], rank[from]);
    }
  }
}

}  // namespace hsarr::gpu
