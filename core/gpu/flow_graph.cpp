#include "core/gpu/flow_graph.h"

#include <algorithm>
#include <set>
#include <utility>

#include "core/gpu/references.h"

namespace hsarr::gpu {
namespace {

// Hardware that preloads arguments skips this much code, which loads them for hardware that cannot.
constexpr size_t kPreloadHeader = 256;
// The analyses keep the state of every register for each block.
constexpr size_t kMostBlocks = 1 << 15;
constexpr size_t kMostLanes = 1 << 11;

bool ends_block(Operation operation) {
  return operation >= Operation::branch && operation <= Operation::end;
}

bool falls_through(Operation operation) {
  return operation != Operation::branch && operation != Operation::end;
}

// A vector instruction writes only the active lanes. Where a branch skips code that no lane takes,
// the graph shows that the old value lives on. But compilers leave that branch out of short runs of
// code, so results there count as partial.
void mark_masked_writes(std::vector<Instruction>& instructions) {
  int depth = 0;
  // To spill a register, code saves EXEC with a constant mask, and then puts it back as it was.
  Register saved_mask = kRegisterCount;
  for (Instruction& instruction : instructions) {
    if (depth > 0 && instruction.to.first >= kFirstVector)
      instruction.keeps_only_other_lanes = !std::exchange(instruction.keeps_part, true);
    if (ends_block(instruction.operation)) {
      depth = 0;
      saved_mask = kRegisterCount;
    } else if (instruction.flag.is_register(kExec) &&
               instruction.from[0].kind == Operand::Kind::constant) {
      saved_mask = instruction.to.first;
      ++depth;
    } else if (instruction.to.is_register(kExec) || instruction.flag.is_register(kExec)) {
      const bool restores =
          instruction.operation == Operation::move && instruction.from[0].is_register(saved_mask);
      saved_mask = kRegisterCount;
      depth = restores || instruction.operation == Operation::bit_or ? std::max(depth - 1, 0)
              : instruction.operation == Operation::bit_xor          ? std::max(depth, 1)
                                                                     : depth + 1;
    }
  }
}

void name_lanes(FlowGraph& graph) {
  for (const Operation operation : {Operation::write_lane, Operation::read_lane}) {
    for (Instruction& instruction : graph.instructions) {
      if (instruction.operation != operation) continue;
      const bool writes = operation == Operation::write_lane;
      Operand& vector = writes ? instruction.to : instruction.from[0];
      const FlowGraph::Lane lane{vector.first, instruction.from[1].value};
      const size_t index = std::ranges::find(graph.lanes, lane) - graph.lanes.begin();
      const bool is_new = index == graph.lanes.size();
      if (instruction.from[1].kind != Operand::Kind::constant ||
          (is_new && (!writes || index == kMostLanes))) {
        instruction.operation = Operation::pack;
        continue;
      }
      if (is_new) graph.lanes.push_back(lane);
      vector.first = static_cast<Register>(kRegisterCount + index);
      instruction.operation = Operation::move;
      instruction.keeps_part = false;
    }
  }
}

class GraphBuilder {
 public:
  explicit GraphBuilder(const KernelCode& kernel)
      : kernel_(kernel),
        code_(kernel.code.substr(
            std::min(kernel.code.size(), kernel.preloaded_words > 0 ? kPreloadHeader : 0))),
        references_(find_references(code_, kernel.processor)) {}

  std::optional<FlowGraph> build() && {
    if (!decode_all() || !split_into_blocks()) return std::nullopt;
    mark_masked_writes(graph_.instructions);
    name_lanes(graph_);
    return std::move(graph_);
  }

 private:
  bool is_inside(int64_t offset) const { return offset >= 0 && offset < std::ssize(code_); }

  bool decode_all() {
    // Code that was written by hand calls its own labels, and passes values in any register.
    const bool calls_by_convention =
        kernel_.has_stack ||
        std::ranges::any_of(references_, [&](const auto& one) { return !is_inside(one.target); });
    for (size_t at = 0; at < code_.size();) {
      std::optional<Instruction> instruction = decode(code_.substr(at), kernel_.processor);
      if (!instruction || (instruction->operation == Operation::call && !calls_by_convention) ||
          (instruction->operation == Operation::jump && !resolve_jump(*instruction, at))) {
        return false;
      }
      offsets_.push_back(at);
      at += instruction->size;
      graph_.instructions.push_back(*instruction);
    }
    offsets_.push_back(code_.size());
    return !graph_.instructions.empty();
  }

  // A long branch comes straight after the instructions that work out its target.
  bool resolve_jump(Instruction& jump, size_t at) const {
    const auto after = std::ranges::upper_bound(references_, at, {}, &Reference::low_literal);
    if (after == references_.begin() || at - after[-1].high_literal > 8) return false;
    jump = {.operation = Operation::branch,
            .offset = after[-1].target - static_cast<int64_t>(at + jump.size)};
    return true;
  }

  // The index of the instruction that a branch goes to, or kNone if that is no instruction.
  size_t target_of(size_t branch) const {
    const size_t target = offsets_[branch + 1] + graph_.instructions[branch].offset;
    const auto found = std::ranges::lower_bound(offsets_, target);
    const bool is_valid = target < code_.size() && *found == target;
    return is_valid ? found - offsets_.begin() : FlowGraph::kNone;
  }

  bool branches(size_t index) const {
    const Operation operation = graph_.instructions[index].operation;
    return ends_block(operation) && operation != Operation::end;
  }

  bool split_into_blocks() {
    const size_t count = graph_.instructions.size();
    std::set<size_t> leader_set{0, count};
    for (size_t i = 0; i < count; ++i) {
      if (ends_block(graph_.instructions[i].operation)) leader_set.insert(i + 1);
      if (branches(i)) leader_set.insert(target_of(i));
    }
    if (leader_set.contains(FlowGraph::kNone) || leader_set.size() > kMostBlocks) return false;
    const std::vector<size_t> leaders(leader_set.begin(), leader_set.end());
    for (size_t i = 0; i + 1 < leaders.size(); ++i) {
      FlowGraph::Block block{leaders[i], leaders[i + 1]};
      const size_t last = block.end - 1;
      if (falls_through(graph_.instructions[last].operation) && block.end < count) {
        block.next = i + 1;
      }
      if (branches(last)) {
        block.target = std::ranges::lower_bound(leaders, target_of(last)) - leaders.begin();
      }
      graph_.blocks.push_back(block);
    }
    return true;
  }

  const KernelCode& kernel_;
  std::string_view code_;
  std::vector<Reference> references_;
  std::vector<size_t> offsets_;  // of each instruction, and of the end
  FlowGraph graph_;
};

}  // namespace

std::optional<FlowGraph> build_flow_graph(const KernelCode& kernel) {
  return GraphBuilder(kernel).build();
}

}  // namespace hsarr::gpu
