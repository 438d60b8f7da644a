#include "core/gpu/values.h"

#include <algorithm>
#include <bit>
#include <set>
#include <utility>

namespace hsarr::gpu {
namespace {

using Pointing = ArgumentPointer::Kind;

// Whether any lane is active, kept in a register number that is free. Compilers branch on that
// where they know it to hold, so an `else` that all lanes skip looks like this.
constexpr Register kHasLanes = kScc + 1;

constexpr Bits exactly(uint64_t value) { return {value, UINT64_MAX}; }

Bits either(Bits a, Bits b) {
  const uint64_t known = a.known & b.known & ~(a.value ^ b.value);
  return {a.value & known, known};
}

ArgumentPointer either(ArgumentPointer a, ArgumentPointer b) {
  if (a == b) return a;
  if (a.kind == Pointing::none) std::swap(a, b);
  if (b.kind == Pointing::none || (a.offset == b.offset && a.spread == b.spread)) {
    return {std::max({a.kind, b.kind, Pointing::maybe}), a.offset, a.spread};
  }
  // An offset that has to be lowered twice is in a loop that counts down.
  const bool sinks = a.kind == Pointing::indexed && b.offset < a.offset;
  return {Pointing::indexed, sinks ? 0 : std::min(a.offset, b.offset)};
}

// By a number of which some bits are known, and that is at most `most`.
ArgumentPointer moved(ArgumentPointer pointer, Bits by, uint64_t most = UINT32_MAX) {
  constexpr uint64_t kWidestSpread = 1 << 16;
  if (pointer.kind == Pointing::none) return {};
  if (by.known != UINT64_MAX) {
    if (pointer.kind == Pointing::indexed || pointer.spread + most > kWidestSpread)
      return {Pointing::indexed, pointer.offset};
    return {pointer.kind, pointer.offset, static_cast<uint32_t>(pointer.spread + most)};
  }
  return {pointer.kind, static_cast<int32_t>(static_cast<uint32_t>(pointer.offset) + by.value),
          pointer.spread};
}

// One register. Only the low half of a pointer is marked.
struct Content {
  uint32_t value = 0;
  uint32_t known = 0;
  ArgumentPointer pointer;
  uint32_t most = UINT32_MAX;  // in every active lane

  bool operator==(const Content&) const = default;
};

constexpr Content kTrue{1, UINT32_MAX};

Content either(const Content& a, const Content& b) {
  const Bits bits = either(Bits{a.value, a.known}, Bits{b.value, b.known});
  return {static_cast<uint32_t>(bits.value), static_cast<uint32_t>(bits.known),
          either(a.pointer, b.pointer), a.most == b.most ? a.most : UINT32_MAX};
}

Bits predict(Operation operation, const std::array<Bits, 3>& from) {
  const auto [a, b, condition] = from;
  const uint64_t both = a.known & b.known;
  switch (operation) {
    case Operation::move:
      return a;
    case Operation::add:
      return (both & condition.known) == UINT64_MAX ? exactly(a.value + b.value + condition.value)
                                                    : Bits{};
    case Operation::bit_and:
      return {a.value & b.value, both | (a.known & ~a.value) | (b.known & ~b.value)};
    case Operation::bit_and_not:
      return predict(Operation::bit_and, {a, {~b.value & b.known, b.known}});
    case Operation::bit_or:
      return {a.value | b.value, both | a.value | b.value};
    case Operation::bit_xor:
      return {(a.value ^ b.value) & both, both};
    case Operation::select:
      return condition.is_zero() ? b : (condition.value & 1) != 0 ? a : either(a, b);
    case Operation::equal:
    case Operation::unequal: {
      const bool differs = ((a.value ^ b.value) & both) != 0;
      if (!differs && both != UINT64_MAX) return {};
      return exactly(differs == (operation == Operation::unequal) ? UINT64_MAX : 0);
    }
    default:
      return {};
  }
}

// In the lanes of a mask, a vector register is at most some number.
struct Limit {
  Register mask;
  Register vector;
  uint32_t most;
};

class ValueFlow {
 public:
  ValueFlow(const KernelCode& kernel, const FlowGraph& graph,
            std::span<const std::optional<uint8_t>> arguments)
      : kernel_(kernel), graph_(graph), arguments_(arguments), entries_(graph.blocks.size()) {
    result_.facts.resize(graph.instructions.size());
    result_.exits.resize(graph.blocks.size());
    for (const FlowGraph::Lane& lane : graph.lanes) holds_lanes_[lane.vector] = true;
  }

  Values run() && {
    state_.resize(graph_.register_count());
    if (kernel_.arguments_pointer) state_[*kernel_.arguments_pointer].pointer = {Pointing::exact};
    for (uint32_t i = 0; i < kernel_.preloaded_words; ++i) {
      state_[kernel_.first_preloaded + i] = argument_at(kernel_.preloaded_offset + 4 * i, 4);
    }
    state_[kHasLanes] = kTrue;
    flow_to(0);
    while (!pending_.empty()) run_block(pending_.extract(pending_.begin()).value());
    return std::move(result_);
  }

 private:
  void flow_to(size_t block) {
    if (block == FlowGraph::kNone) return;
    std::vector<Content>& entry = entries_[block];
    bool has_changed = entry.empty();
    if (has_changed) entry = state_;
    for (size_t i = 0; i < entry.size(); ++i) {
      if (entry[i] == state_[i]) continue;
      const Content merged = either(entry[i], state_[i]);
      has_changed |= std::exchange(entry[i], merged) != merged;
    }
    if (has_changed) pending_.insert(block);
  }

  void run_block(size_t index) {
    const FlowGraph::Block& block = graph_.blocks[index];
    state_ = entries_[index];
    compared_ = masked_ = std::nullopt;
    for (size_t i = block.begin; i < block.end; ++i) step(graph_.instructions[i], result_.facts[i]);
    const Operation last = graph_.instructions[block.end - 1].operation;
    const bool tests_lanes =
        graph_.instructions[block.end - 1].from[0].is_register(kExec) &&
        (last == Operation::branch_if_zero || last == Operation::branch_unless_zero);
    const Bits condition = tests_lanes && state_[kHasLanes] == kTrue
                               ? exactly(1)
                               : result_.facts[block.end - 1].from[0];
    const auto has = [&](Operation if_zero, Operation unless_zero) {
      return (last == if_zero && condition.is_zero()) ||
             (last == unless_zero && condition.is_nonzero());
    };
    Values::Exits& exits = result_.exits[index];
    exits.is_reached = true;
    exits.falls |= !has(Operation::branch_if_zero, Operation::branch_unless_zero);
    exits.branches |= !has(Operation::branch_unless_zero, Operation::branch_if_zero);
    // The way with no lanes comes first, since more is known on the other.
    const bool skips = last == Operation::branch_if_zero;
    if (tests_lanes) state_[kHasLanes] = {};
    if (skips ? exits.branches : exits.falls) flow_to(skips ? block.target : block.next);
    if (tests_lanes) state_[kHasLanes] = kTrue;
    if (tests_lanes && masked_) state_[masked_->vector].most = masked_->most;
    if (skips ? exits.falls : exits.branches) flow_to(skips ? block.next : block.target);
  }

  Content argument_at(int64_t offset, int64_t size) const {
    Content content;
    for (int64_t i = 0; i < size && offset >= 0 && offset + i < std::ssize(arguments_); ++i) {
      const std::optional<uint8_t>& byte = arguments_[offset + i];
      content.value |= uint32_t{byte.value_or(0)} << 8 * i;
      content.known |= uint32_t{byte ? 0xffU : 0U} << 8 * i;
    }
    return content;
  }

  Bits bits_of(const Operand& operand) const {
    if (operand.kind == Operand::Kind::none || operand.mask == 0) return {};
    Bits bits = exactly(operand.value);
    if (operand.kind == Operand::Kind::registers) {
      const Content& low = state_[operand.first];
      const Content high = operand.width > 1 ? state_[operand.first + 1] : Content{};
      bits = {low.value | uint64_t{high.value} << 32, low.known | uint64_t{high.known} << 32};
    }
    const int shift = std::countr_zero(operand.mask);
    return {(bits.value & operand.mask) >> shift, ~((~bits.known & operand.mask) >> shift)};
  }

  // Of its first word.
  uint64_t most_of(const Operand& operand) const {
    if (operand.width == 0) return UINT32_MAX;
    const Bits bits = bits_of(operand);
    const auto by_bits = static_cast<uint32_t>(bits.value | ~bits.known);
    return operand.kind == Operand::Kind::registers ? std::min(by_bits, state_[operand.first].most)
                                                    : by_bits;
  }

  uint32_t resulting_most(const Instruction& instruction) const {
    const auto& [first, second, third, fourth] = instruction.from;
    const uint64_t extra = third.width != 0 ? most_of(third) : 0;
    const uint64_t most =
        instruction.shift ? (most_of(first) << std::min<int>(*instruction.shift, 31)) + extra
        : instruction.operation == Operation::add ? most_of(first) + most_of(second) + extra
        : instruction.operation == Operation::move && (first.mask & 1) != 0 ? most_of(first)
                                                                            : UINT32_MAX;
    return std::min<uint64_t>(most, UINT32_MAX);
  }

  // Follows `if (index < limit)` from its comparison to the branch that skips its body.
  void follow_limits(const Instruction& instruction, const Values::Facts& facts) {
    const auto changes = [&](Register number) {
      return std::ranges::any_of(std::array{instruction.to, instruction.flag},
                                 [&](const Operand& to) {
                                   return to.kind == Operand::Kind::registers &&
                                          number + 1 >= to.first && number < to.first + to.width;
                                 });
    };
    const auto& [first, second, third, fourth] = instruction.from;
    if (changes(kExec)) {
      const bool is_plain = instruction.operation == Operation::bit_and && first.is_register(kExec);
      const bool applies = compared_ && (is_plain ? second : first).is_register(compared_->mask) &&
                           (is_plain || instruction.operation == Operation::mask_lanes);
      masked_ = applies ? compared_ : std::nullopt;
      compared_.reset();
    }
    if (masked_ && changes(masked_->vector)) masked_.reset();
    if (compared_ && (changes(compared_->vector) || changes(compared_->mask))) compared_.reset();
    const Bits limit = facts.from[1];
    if (instruction.operation == Operation::below && first.kind == Operand::Kind::registers &&
        first.first >= kFirstVector && first.mask >= UINT32_MAX && limit.known == UINT64_MAX &&
        limit.value < UINT32_MAX) {
      const uint64_t end = std::max<uint64_t>(limit.value + instruction.offset, 1);
      compared_ = Limit{instruction.flag.first, first.first, static_cast<uint32_t>(end - 1)};
    }
  }

  ArgumentPointer pointer_in(const Operand& operand) const {
    ArgumentPointer found;
    for (int i = 0; operand.kind == Operand::Kind::registers && i < operand.width; ++i) {
      const ArgumentPointer& pointer = state_[operand.first + i].pointer;
      if (pointer.kind == Pointing::none) continue;
      found = i == 0 ? pointer : ArgumentPointer{Pointing::indexed, pointer.offset};
    }
    return found;
  }

  // The runtime's own arguments, which follow the program's, are never compared.
  void lose(ArgumentPointer pointer) {
    result_.loses_pointer |=
        pointer.kind != Pointing::none && pointer.offset < int64_t{kernel_.visible_size};
  }

  // A register whose lanes hold scalar values is itself saved and restored as a whole.
  void lose_lanes_of(const Operand& operand) {
    if (operand.kind != Operand::Kind::registers || operand.first >= kRegisterCount) return;
    for (Register vector = operand.first; vector < operand.first + operand.width; ++vector) {
      for (size_t i = 0; holds_lanes_[vector] && i < graph_.lanes.size(); ++i) {
        if (graph_.lanes[i].vector != vector) continue;
        lose(std::exchange(state_[kRegisterCount + i], {}).pointer);
      }
    }
  }

  void write(const Instruction& instruction, int word, const Content& content) {
    Content& to = state_[instruction.to.first + word];
    to = instruction.keeps_part ? either(to, content) : content;
  }

  void load(const Instruction& instruction, Values::Facts& facts) {
    ArgumentPointer address = moved(pointer_in(instruction.from[0]), exactly(instruction.offset));
    for (const size_t i : {1, 2}) {
      if (instruction.from[i].width != 0)
        address = moved(address, facts.from[i], most_of(instruction.from[i]));
      lose(pointer_in(instruction.from[i]));
    }
    if (address.kind == Pointing::indexed) lose(address);
    facts.address = address;
    const bool is_known =
        address.kind == Pointing::exact && address.spread == 0 && !instruction.keeps_part;
    const int size = instruction.loaded_bytes != 0 ? instruction.loaded_bytes : 4;
    for (int i = 0; i < instruction.to.width; ++i) {
      write(instruction, i,
            is_known ? argument_at(int64_t{address.offset} + 4L * i, size) : Content{});
    }
  }

  ArgumentPointer resulting_pointer(const Instruction& instruction,
                                    const Values::Facts& facts) const {
    const ArgumentPointer first = pointer_in(instruction.from[0]);
    const ArgumentPointer second = pointer_in(instruction.from[1]);
    switch (instruction.operation) {
      case Operation::move:
        return first;
      case Operation::select:
        return either(first, second);
      case Operation::add:
        if (instruction.from[2].width != 0) break;
        return first.kind != Pointing::none
                   ? moved(first, facts.from[1], most_of(instruction.from[1]))
                   : moved(second, facts.from[0], most_of(instruction.from[0]));
      case Operation::equal:
      case Operation::unequal:
      case Operation::below:
      case Operation::compare:
      case Operation::store:
      case Operation::call:
        return {};
      default:
        break;
    }
    if (instruction.shift && first.kind == Pointing::none) {
      const uint64_t most = most_of(instruction.from[0]) << std::min<int>(*instruction.shift, 31);
      return moved(pointer_in(instruction.from[2]), {}, most);
    }
    ArgumentPointer any;
    for (const Operand& operand : instruction.from) any = either(any, pointer_in(operand));
    return moved(any, {});
  }

  void forget(Register first, Register end) {
    for (Register i = first; i < end; ++i) {
      if (i >= kFirstVector) lose(state_[i].pointer);
      state_[i] = {.pointer = state_[i].pointer};
    }
  }

  void step(const Instruction& instruction, Values::Facts& facts) {
    const Operation operation = instruction.operation;
    for (size_t i = 0; i < facts.from.size(); ++i) {
      // A branch on a value that all lanes share masks it with EXEC first.
      const bool is_all_lanes =
          instruction.from[i].is_register(kExec) && instruction.to.is_register(kVcc) &&
          (operation == Operation::bit_and || operation == Operation::bit_and_not);
      facts.from[i] = is_all_lanes ? exactly(UINT64_MAX) : bits_of(instruction.from[i]);
    }
    if (operation == Operation::add && instruction.from[2].width == 0) facts.from[2] = exactly(0);
    follow_limits(instruction, facts);
    for (const Operand& operand : instruction.from) lose_lanes_of(operand);
    if (operation == Operation::load) return load(instruction, facts);
    if (operation == Operation::store) {
      for (const size_t data : {2, 3}) lose(pointer_in(instruction.from[data]));
    }
    if (operation == Operation::call) forget(kFirstVector, kFirstVector + kPassedInRegisters);
    if (operation == Operation::indexed) forget(0, kRegisterCount);
    if (operation == Operation::indexed || operation == Operation::call)
      compared_ = masked_ = std::nullopt;

    // A mask of lanes that is only partly known selects nothing for sure.
    const bool selects_by_lane = operation == Operation::select && instruction.from[2].width == 2;
    if (selects_by_lane && facts.from[2].value != UINT64_MAX && !facts.from[2].is_zero()) {
      facts.from[2] = {};
    }
    Bits result = predict(operation, facts.from);
    const ArgumentPointer pointer = resulting_pointer(instruction, facts);
    const uint32_t most = resulting_most(instruction);
    for (int i = 0; i < instruction.to.width; ++i) {
      const Bits word = i < 2 ? Bits{result.value >> 32 * i, result.known >> 32 * i} : Bits{};
      write(instruction, i,
            {static_cast<uint32_t>(word.value), static_cast<uint32_t>(word.known),
             i == 0 ? pointer : ArgumentPointer{}, i == 0 ? most : UINT32_MAX});
    }
    if (operation == Operation::add) {
      result = result.known == UINT64_MAX ? exactly(result.value >> 32) : Bits{};  // the carry
    }
    for (int i = 0; i < instruction.flag.width; ++i) {
      const uint32_t truth = instruction.flag.is_register(kScc) ? 1 : UINT32_MAX;
      state_[instruction.flag.first + i] = result.is_zero()      ? Content{0, UINT32_MAX}
                                           : result.is_nonzero() ? Content{truth, UINT32_MAX}
                                                                 : Content{};
    }
    if (instruction.flag.is_register(kExec)) state_[kScc] = {};
    state_[kExec] = state_[kExec + 1] = {};
    // Where divergent paths join, the lanes that were active before them come back.
    if (instruction.to.is_register(kExec) || instruction.to.is_register(kExec + 1) ||
        instruction.flag.is_register(kExec)) {
      state_[kHasLanes] = operation == Operation::bit_or ? kTrue : Content{};
    }
  }

  const KernelCode& kernel_;
  const FlowGraph& graph_;
  std::span<const std::optional<uint8_t>> arguments_;
  std::array<bool, kRegisterCount> holds_lanes_{};
  std::vector<std::vector<Content>> entries_;  // by block; empty until it is reached
  std::set<size_t> pending_;
  std::vector<Content> state_;
  // In this block: the latest comparison with a known limit, and the one that EXEC was masked by.
  std::optional<Limit> compared_;
  std::optional<Limit> masked_;
  Values result_;
};

}  // namespace

Values follow_values(const KernelCode& kernel, const FlowGraph& graph,
                     std::span<const std::optional<uint8_t>> arguments) {
  return ValueFlow(kernel, graph, arguments).run();
}

}  // namespace hsarr::gpu
