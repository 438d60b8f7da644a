#include "core/gpu/argument_use.h"

#include <bit>
#include <set>
#include <utility>

#include "core/gpu/values.h"

namespace hsarr::gpu {
namespace {

// A Use for each byte of one or two words.
using Demand = uint64_t;

constexpr Demand on_every_byte(Use use) { return use * Demand{0x0101010101010101}; }

Use any_use(Demand demand) {
  for (const int half : {32, 16, 8}) demand |= demand >> half;
  return static_cast<Use>(demand);
}

// All the bits of each byte that has one of these.
Demand bytes_with(uint64_t bits) {
  for (const int half : {4, 2, 1}) bits |= bits >> half & on_every_byte(0xff >> half);
  return (bits & on_every_byte(1)) * 0xff;
}

// Nobody computes with padding, so what was worked on before it was handed on is surely used.
Demand as_computed(Demand demand) {
  const Demand handed_on = demand & on_every_byte(kHandedOn);
  return demand | handed_on / kHandedOn * kSteers;
}

Demand with_lower_bytes(Demand demand) {
  for (const int shift : {8, 16, 32}) demand |= demand >> shift;
  return demand;
}

// Registers that the hardware itself reads: EXEC, M0, and those for scratch memory and traps.
bool is_special(Register number) {
  constexpr Register kFirstSpecial = 102;
  return number >= kFirstSpecial && number < kScc && number != kVcc && number != kVcc + 1;
}

class DemandFlow {
 public:
  DemandFlow(const KernelCode& kernel, const FlowGraph& graph, const Values& values)
      : kernel_(kernel),
        graph_(graph),
        values_(values),
        entries_(graph.blocks.size(), State(graph.register_count())),
        sources_(graph.blocks.size()),
        uses_(kernel.visible_size, values.loses_pointer ? kMayBeLoaded : 0) {
    for (size_t i = 0; i < graph.lanes.size(); ++i) {
      lanes_[graph.lanes[i].vector].push_back(kRegisterCount + i);
    }
  }

  std::vector<Use> run() && {
    for (size_t block = 0; block < graph_.blocks.size(); ++block) {
      if (values_.exits[block].is_reached) pending_.insert(block);
      for (const size_t exit : exits_of(block)) sources_[exit].push_back(block);
    }
    while (!pending_.empty()) run_block(pending_.extract(std::prev(pending_.end())).value());
    for (uint32_t i = 0; i < kernel_.preloaded_words; ++i) {
      note_use(kernel_.preloaded_offset + 4 * i, 4, entries_[0][kernel_.first_preloaded + i]);
    }
    return std::move(uses_);
  }

 private:
  using State = std::vector<uint32_t>;  // by register

  std::vector<size_t> exits_of(size_t block) const {
    std::vector<size_t> exits;
    if (values_.exits[block].falls) exits.push_back(graph_.blocks[block].next);
    if (values_.exits[block].branches) exits.push_back(graph_.blocks[block].target);
    std::erase(exits, FlowGraph::kNone);
    return exits;
  }

  void run_block(size_t index) {
    state_.assign(graph_.register_count(), 0);
    for (const size_t exit : exits_of(index)) {
      for (size_t i = 0; i < state_.size(); ++i) state_[i] |= entries_[exit][i];
    }
    const FlowGraph::Block& block = graph_.blocks[index];
    for (size_t i = block.end; i-- > block.begin;) step(graph_.instructions[i], values_.facts[i]);
    if (state_ == entries_[index]) return;
    entries_[index] = state_;
    pending_.insert(sources_[index].begin(), sources_[index].end());
  }

  void note_use(int64_t offset, int size, Demand demand) {
    for (int64_t i = 0; i < size; ++i) {
      if (offset + i < 0 || offset + i >= std::ssize(uses_)) continue;
      uses_[offset + i] |= static_cast<Use>(demand >> 8 * i);
    }
  }

  // What is needed of a register that an instruction writes. Whoever wrote it before is let off.
  Demand take(Register number, bool keeps_part) {
    Demand demand = keeps_part ? state_[number] : std::exchange(state_[number], 0);
    if (is_special(number)) demand |= on_every_byte(kSteers);
    // It may be restoring lanes that were saved from another register.
    if (number < kRegisterCount) {
      for (const Register lane : lanes_[number]) {
        if (state_[lane] != 0) demand |= on_every_byte(kHandedOn);
      }
    } else if (state_[graph_.lanes[number - kRegisterCount].vector] != 0) {
      demand |= on_every_byte(kHandedOn);
    }
    return static_cast<uint32_t>(demand);
  }

  // The words after the second are needed as much as any byte of those is.
  void need(const Operand& operand, Demand demand) {
    if (operand.kind != Operand::Kind::registers) return;
    const Demand read = demand & bytes_with(operand.mask);
    for (int i = 0; i < operand.width; ++i) {
      state_[operand.first + i] |=
          static_cast<uint32_t>(i < 2 ? read >> 32 * i : on_every_byte(any_use(demand)));
    }
  }

  void need_all(const Instruction& instruction, Demand demand) {
    for (const Operand& operand : instruction.from) need(operand, demand);
  }

  void hand_on(Register first, Register end) {
    for (Register i = first; i < end; ++i)
      state_[i] |= static_cast<uint32_t>(on_every_byte(kHandedOn));
  }

  void load(const Instruction& instruction, const Values::Facts& facts) {
    const ArgumentPointer::Kind kind = facts.address.kind;
    for (int i = 0; i < instruction.to.width; ++i) {
      Demand demand = take(instruction.to.first + i, instruction.keeps_part);
      if (instruction.loaded_bytes != 0) demand = on_every_byte(any_use(demand));
      if (kind == ArgumentPointer::Kind::maybe)
        demand = bytes_with(demand) & on_every_byte(kHandedOn);
      if (kind != ArgumentPointer::Kind::exact && kind != ArgumentPointer::Kind::maybe) continue;
      for (uint32_t at = 0; facts.address.spread != 0 && demand != 0 && at <= facts.address.spread;
           ++at) {
        note_use(int64_t{facts.address.offset} + 4L * i + at, 4, on_every_byte(kMayBeLoaded));
      }
      if (facts.address.spread != 0) continue;
      note_use(int64_t{facts.address.offset} + 4L * i,
               instruction.loaded_bytes != 0 ? instruction.loaded_bytes : 4, demand);
    }
    need_all(instruction, on_every_byte(kAddresses));
  }

  void store(const Instruction& instruction) {
    const bool may_be_local = instruction.space == Space::local ||
                              (instruction.space == Space::generic && kernel_.has_stack);
    const Demand data = on_every_byte(may_be_local ? kHandedOn : kStored);
    const Demand address = on_every_byte(kAddresses);
    need(instruction.from[0], address);
    need(instruction.from[1], address);
    need(instruction.from[2], instruction.space == Space::local ? data : address);
    need(instruction.from[3], data);
  }

  void permute(const Instruction& instruction, Bits selector, Demand result) {
    if (selector.known != UINT64_MAX) return need_all(instruction, on_every_byte(any_use(result)));
    Demand picked = 0;  // of from[1], and above that of from[0]
    for (int i = 0; i < 4; ++i) {
      const uint64_t choice = selector.value >> 8 * i & 0xff;
      const auto use = static_cast<Use>(result >> 8 * i);
      picked |= choice < 8 ? Demand{use} << 8 * choice : choice < 12 ? on_every_byte(use) : 0;
    }
    need(instruction.from[0], picked >> 32);
    need(instruction.from[1], picked);
    need(instruction.from[2], on_every_byte(any_use(result)));
  }

  // Unoptimised code keeps even a constant count in a register.
  void shift(const Instruction& instruction, Bits count, Demand result) {
    const Operand& value = instruction.from[0];
    const uint64_t bits = count.value & (value.mask == 0xffff ? 15 : value.width == 2 ? 63 : 31);
    const Demand whole = as_computed(on_every_byte(any_use(result)));
    if (count.known != UINT64_MAX || bits % 8 != 0) return need_all(instruction, whole);
    const bool is_right = instruction.direction == Instruction::Direction::right;
    need(value, is_right ? result << bits : result >> bits);
    need(instruction.from[1], whole);
  }

  void step(const Instruction& instruction, const Values::Facts& facts) {
    const auto& [first, second, third, fourth] = instruction.from;
    if (instruction.operation == Operation::load) return load(instruction, facts);
    Demand result = 0;
    for (int i = 0; i < instruction.to.width; ++i) {
      const Demand word = take(instruction.to.first + i, instruction.keeps_part);
      result |= i < 2 ? word << 32 * i : on_every_byte(any_use(word));
    }
    for (int i = 0; i < instruction.flag.width; ++i) {
      result |= on_every_byte(any_use(take(instruction.flag.first + i, false)));
    }
    if (instruction.direction != Instruction::Direction::none) {
      return shift(instruction, facts.from[1], result);
    }
    const Demand whole = on_every_byte(any_use(result));
    const Demand decision = result != 0 ? on_every_byte(kSteers) : 0;
    // A bit that the other operand settles is not needed, but one of the two always is.
    const auto logic = [&](uint64_t settled_by_first, uint64_t settled_by_second) {
      need(instruction.from[0], result & bytes_with(~settled_by_second | settled_by_first));
      need(instruction.from[1], result & bytes_with(~settled_by_first | settled_by_second));
    };
    const auto zeros = [&](size_t i) { return facts.from[i].known & ~facts.from[i].value; };

    switch (instruction.operation) {
      case Operation::compute:
      case Operation::mask_lanes:
        return need_all(instruction, as_computed(whole));
      case Operation::arithmetic:
      case Operation::add:
        return need_all(instruction, as_computed(with_lower_bytes(result)));
      case Operation::pack:
        return need_all(instruction, whole);
      case Operation::permute:
        return permute(instruction, facts.from[2], result);
      case Operation::move: {
        const int shift = std::countr_zero(first.mask) % 64;
        return need(first, shift % 8 == 0 ? result << shift : whole);
      }
      case Operation::bit_and:
        return logic(zeros(0), zeros(1));
      case Operation::bit_and_not:
        return logic(zeros(0), facts.from[1].value);
      case Operation::bit_or:
        return logic(facts.from[0].value, facts.from[1].value);
      case Operation::bit_xor:
        return logic(0, 0);
      case Operation::select:
        if (!facts.from[2].is_zero()) need(first, result);
        if (!facts.from[2].is_nonzero()) need(second, result);
        return need(third, decision);
      case Operation::equal:
      case Operation::unequal:
      case Operation::below:
      case Operation::compare:
        return need_all(instruction, decision);
      case Operation::store:
        return store(instruction);
      case Operation::indexed:
        hand_on(0, kRegisterCount);
        break;
      case Operation::call:
        hand_on(kFirstVector, kFirstVector + kPassedInRegisters);
        break;
      default:
        break;
    }
    need_all(instruction, on_every_byte(kSteers));
  }

  const KernelCode& kernel_;
  const FlowGraph& graph_;
  const Values& values_;
  std::array<std::vector<Register>, kRegisterCount> lanes_;
  std::vector<State> entries_;                // by block
  std::vector<std::vector<size_t>> sources_;  // the blocks that lead to each
  std::set<size_t> pending_;
  State state_;
  std::vector<Use> uses_;
};

}  // namespace

std::vector<Use> find_argument_use(const KernelCode& kernel, const std::optional<FlowGraph>& graph,
                                   std::span<const std::optional<uint8_t>> arguments) {
  std::vector<Use> unknown(kernel.visible_size, kHandedOn);
  if (!graph) return unknown;
  const Values values = follow_values(kernel, *graph, arguments);
  return DemandFlow(kernel, *graph, values).run();
}

}  // namespace hsarr::gpu
