#include "core/gpu/footprint.h"

#include <bit>
#include <map>
#include <set>
#include <utility>

#include "core/gpu/interval.h"

namespace hsarr::gpu {
namespace {

// What a word was made from: a bit for the high half of each pointer, and these.
using Origins = uint64_t;
constexpr size_t kMostPointers = 62;
constexpr Origins kAnyPointer = (Origins{1} << kMostPointers) - 1;
constexpr Origins kLoaded = Origins{1} << 62;
constexpr Origins kArgumentBuffer = Origins{1} << 63;

// Made-up places, by their high words.
constexpr uint32_t kArgumentsPlace = 0xa000'0000;
constexpr uint32_t kPacketPlace = 0xb000'0000;

// The state of every register is kept for each block.
constexpr size_t kMostFollowedBlocks = 2048;
// A register that changes on this many visits to a block is in a loop.
constexpr int kVisitsBeforeWidening = 3;

uint32_t number_at(std::string_view bytes, size_t offset, size_t size) {
  uint32_t number = 0;
  bytes.copy(reinterpret_cast<char*>(&number), size, offset);
  return number;
}

uint32_t workgroup_size(const Dispatch& dispatch, size_t dimension) {
  return std::max(number_at(dispatch.shape, 4 + 2 * dimension, 2), 1U);
}

uint32_t grid_size(const Dispatch& dispatch, size_t dimension) {
  return std::max(number_at(dispatch.shape, 12 + 4 * dimension, 4), 1U);
}

struct Cell {
  uint32_t least = 0;
  uint32_t most = UINT32_MAX;
  Origins origins = 0;
  std::optional<bool> carry;  // in every lane, if it is a flag

  static Cell of(const Interval& value, Origins origins = 0) {
    return {static_cast<uint32_t>(value.least), static_cast<uint32_t>(value.most), origins};
  }
  Interval value() const { return {least, most}; }
  bool operator==(const Cell&) const = default;
};
using Registers = std::vector<Cell>;  // by register

Cell either(const Cell& a, const Cell& b) {
  Cell both = Cell::of(either(a.value(), b.value()), a.origins | b.origins);
  if (a.carry == b.carry) both.carry = a.carry;
  return both;
}

bool is_plain_move(const Instruction& instruction) {
  return instruction.operation == Operation::move && instruction.formula == Formula::none &&
         std::countr_one(instruction.from[0].mask) == 32 * instruction.to.width;
}

class IntervalFlow {
 public:
  struct Store {
    Interval bytes;
    Origins origins;
    uint64_t size;
  };

  IntervalFlow(const KernelCode& kernel, const FlowGraph& graph, const Dispatch& dispatch)
      : kernel_(kernel), graph_(graph), dispatch_(dispatch) {}

  void run() {
    // What comes off the stack, or out of LDS, is anything that went there.
    for (Origins before = ~spilled_; std::exchange(before, spilled_) != spilled_;) {
      entries_.assign(graph_.blocks.size(), {});
      visits_.assign(graph_.blocks.size(), 0);
      start();
      flow_to(0, state_);
      while (!pending_.empty()) run_block(pending_.extract(pending_.begin()).value());
    }
  }

  std::map<const Instruction*, Store> stores;
  Origins stored = 0;  // of data
  Origins read = 0;    // of addresses
  bool is_lost = false;

 private:
  // In the lanes of a mask, a vector register is at most some number.
  struct Limit {
    Register mask;
    Register vector;
    uint32_t most;
  };

  void start() {
    state_.assign(graph_.register_count(), {});
    const auto point = [&](std::optional<Register> first, uint32_t place, Origins origins) {
      if (!first) return;
      state_[*first] = {0, 0};
      state_[*first + 1] = {place, place, origins};
    };
    point(kernel_.arguments_pointer, kArgumentsPlace, kArgumentBuffer);
    point(kernel_.packet_pointer, kPacketPlace, 0);
    for (uint32_t i = 0; i < kernel_.preloaded_words; ++i)
      state_[kernel_.first_preloaded + i] = argument_at(kernel_.preloaded_offset + 4 * i, 4);

    uint32_t packed = 0;
    for (size_t i = 0; i < 3; ++i) {
      const uint32_t last = grid_size(dispatch_, i) - 1;
      const uint32_t size = workgroup_size(dispatch_, i);
      if (const auto id = kernel_.workgroup_ids[i]) state_[*id] = {0, last / size};
      if (!kernel_.packs_work_item_ids) state_[kFirstVector + i] = {0, std::min(last, size - 1)};
      packed |= std::min(last, size - 1) << 10 * i;
    }
    if (kernel_.packs_work_item_ids) state_[kFirstVector] = {0, packed};
  }

  void flow_to(size_t block, const Registers& state) {
    if (block == FlowGraph::kNone) return;
    Registers& entry = entries_[block];
    bool has_changed = entry.empty();
    if (has_changed) entry = state;
    for (size_t i = 0; i < entry.size(); ++i) {
      if (entry[i] == state[i]) continue;
      Cell merged = either(entry[i], state[i]);
      if (visits_[block] >= kVisitsBeforeWidening) {
        if (merged.least < entry[i].least) merged.least = 0;
        if (merged.most > entry[i].most) merged.most = UINT32_MAX;
      }
      has_changed |= std::exchange(entry[i], merged) != merged;
    }
    if (has_changed) pending_.insert(block);
  }

  void run_block(size_t index) {
    const FlowGraph::Block& block = graph_.blocks[index];
    ++visits_[index];
    state_ = entries_[index];
    compared_.reset();
    for (size_t i = block.begin; i < block.end; ++i) step(graph_.instructions[i]);
    // The masked lanes take the branch that skips a body, and meet the others again after it.
    const Instruction& last = graph_.instructions[block.end - 1];
    const bool skips =
        last.operation == Operation::branch_if_zero && last.from[0].is_register(kExec);
    if (skips) flow_to(block.next, state_);
    unmask();
    if (!skips) flow_to(block.next, state_);
    flow_to(block.target, state_);
  }

  void unmask() {
    for (size_t i = 0; i < unmasked_.size(); ++i) {
      if (i >= kFirstVector && i < kRegisterCount) state_[i] = either(state_[i], unmasked_[i]);
    }
    unmasked_.clear();
  }

  // Follows `if (index < limit)` from its comparison into its body.
  void follow_limits(const Instruction& instruction) {
    const auto changes = [&](Register number) {
      return std::ranges::any_of(std::array{instruction.to, instruction.flag},
                                 [&](const Operand& to) {
                                   return to.kind == Operand::Kind::registers &&
                                          number >= to.first && number < to.first + to.width;
                                 });
    };
    if (changes(kExec) || changes(kExec + 1)) {
      unmask();
      if (compared_ && instruction.operation == Operation::mask_lanes &&
          instruction.from[0].is_register(compared_->mask)) {
        unmasked_ = state_;
        Cell& index = state_[compared_->vector];
        index.most = std::max(index.least, std::min(index.most, compared_->most));
      }
      return compared_.reset();
    }
    if (compared_ &&
        (changes(compared_->vector) || changes(compared_->mask) || changes(compared_->mask + 1))) {
      compared_.reset();
    }
    if (instruction.formula < Formula::less) return;
    const bool is_less =
        instruction.formula == Formula::less || instruction.formula == Formula::signed_less;
    const Operand& index = instruction.terms[is_less ? 0 : 1];
    const Interval limit = number_in(instruction.terms[is_less ? 1 : 0]).whole();
    const bool may_be_negative = instruction.formula >= Formula::signed_less &&
                                 number_in(index).whole().most > index.mask / 2;
    if (index.kind == Operand::Kind::registers && index.first >= kFirstVector && !may_be_negative &&
        limit.most - 1 < UINT32_MAX) {
      compared_ = Limit{instruction.flag.first, index.first, static_cast<uint32_t>(limit.most - 1)};
    }
  }

  Cell word_of(const Operand& operand, int word) const {
    if (operand.kind == Operand::Kind::none) return {};
    if (word >= operand.width) return {0, 0};
    if (operand.kind == Operand::Kind::registers) return state_[operand.first + word];
    return Cell::of(Interval::of(static_cast<uint32_t>(operand.value >> 32 * word)));
  }

  Number number_in(const Operand& operand) const {
    return {word_of(operand, 0).value().low_bits(std::min(std::countr_one(operand.mask), 32)),
            word_of(operand, 1).value()};
  }

  Origins origins_in(const Operand& operand, int first_word = 0) const {
    Origins origins = 0;
    for (int i = first_word; operand.kind == Operand::Kind::registers && i < operand.width; ++i)
      origins |= state_[operand.first + i].origins;
    return origins;
  }

  // Of a scalar register, or of a vector register's active lanes.
  void write(const Instruction& instruction, int word, const Cell& cell, bool is_whole) {
    Cell& to = state_[instruction.to.first + word];
    const bool keeps_part = instruction.keeps_part && (!is_whole || unmasked_.empty());
    to = keeps_part ? either(to, cell) : cell;
  }

  static Cell cell_at(std::string_view bytes, uint64_t offset, size_t size) {
    if (offset + size > bytes.size()) return {};
    const uint32_t value = number_at(bytes, offset, size);
    // Whether a short load extends the sign is not known.
    return size < 4 && value >> (8 * size - 1) != 0 ? Cell{} : Cell{value, value};
  }

  Cell argument_at(uint64_t offset, size_t size) const {
    Cell cell = cell_at(dispatch_.arguments, offset, size);
    for (size_t i = 0; i < dispatch_.pointers.size(); ++i) {
      if (offset - dispatch_.pointers[i] - 4 < 4) cell.origins = Origins{1} << i;
    }
    return cell;
  }

  // Buffers and images have a descriptor where others have an address.
  Interval address_of(const Instruction& instruction) const {
    const auto& [base, offset, scalar_offset, data] = instruction.from;
    if (base.width != 2 || scalar_offset.width != 0) return {0, UINT64_MAX};
    Interval address = number_in(base).whole() + Interval::of(uint64_t(instruction.offset));
    if (offset.width != 0) address = address + number_in(offset).low;
    return address.low_bits(64);
  }

  void load(const Instruction& instruction) {
    const Interval address = address_of(instruction);
    const bool is_of_arguments = (origins_in(instruction.from[0]) & kArgumentBuffer) != 0;
    if (instruction.space != Space::local) read |= origins_in(instruction.from[0], 1);
    Origins origins = instruction.space == Space::global ? 0 : spilled_;
    if (instruction.space != Space::local) origins |= is_of_arguments ? kAnyPointer : kLoaded;
    // The result may be in an accumulator register.
    if (instruction.keeps_part) spilled_ |= origins;
    const size_t size = instruction.loaded_bytes != 0 ? instruction.loaded_bytes : 4;
    const auto place = static_cast<uint32_t>(address.is_exact() ? address.least >> 32 : 0);
    for (int i = 0; i < instruction.to.width; ++i) {
      const uint64_t offset = static_cast<uint32_t>(address.least) + 4U * i;
      write(instruction, i,
            place == kArgumentsPlace ? argument_at(offset, size)
            : place == kPacketPlace  ? cell_at(dispatch_.shape, offset, size)
                                     : Cell{.origins = origins},
            false);
    }
  }

  void store(const Instruction& instruction) {
    const auto& [base, offset, second_data, data] = instruction.from;
    const Origins origins = origins_in(base, 1);
    if (instruction.space != Space::global) spilled_ |= origins_in(data) | origins_in(second_data);
    const bool is_on_stack = instruction.space == Space::generic && kernel_.has_stack && !origins;
    if (instruction.space != Space::local && !is_on_stack) {
      const uint64_t size = data.width > 1 ? 4 * data.width : std::popcount(data.mask) / 8;
      stores[&instruction] = {address_of(instruction) + Interval{0, size}, origins, size};
      stored |= origins_in(data);
    }
    for (int i = 0; i < instruction.to.width; ++i)
      write(instruction, i, {.origins = kLoaded | spilled_}, false);
  }

  Origins resulting_origins(const Instruction& instruction) const {
    const bool adds = instruction.formula == Formula::add_with_carry ||
                      (instruction.formula != Formula::none && instruction.to.width > 1);
    Origins all = 0;
    Origins of_pointers = 0;
    for (const Operand& operand : instruction.from) {
      const Origins origins = origins_in(operand, operand.width == 2 && adds ? 1 : 0);
      all |= origins;
      if ((origins & ~kLoaded) != 0) of_pointers |= origins;
    }
    // What is added to a pointer is an index, wherever it came from.
    if (adds && of_pointers != 0) return of_pointers;
    // With no source, it is a constant, a clock or an accumulator register.
    return instruction.from[0].width == 0 && instruction.to.first >= kFirstVector ? all | spilled_
                                                                                  : all;
  }

  void compute(const Instruction& instruction) {
    const auto& [first, second, third, fourth] = instruction.from;
    std::array<Number, 3> terms{number_in(instruction.terms[0]), number_in(instruction.terms[1]),
                                number_in(instruction.terms[2])};
    if (instruction.term_count < 3) {
      terms[2] = {Interval::of(0), Interval::of(0)};
    } else if (instruction.formula == Formula::add_with_carry) {
      const std::optional<bool> carry = word_of(third, 0).carry;
      terms[2].low = carry ? Interval::of(*carry) : Interval{0, 1};
    }
    const Number number = evaluate(instruction, terms);
    const Origins origins = resulting_origins(instruction);
    std::array<Cell, 2> result{Cell::of(number.low, origins), Cell::of(number.high, origins)};
    const bool selects = instruction.operation == Operation::select;
    for (int i = 0; i < 2 && (selects || is_plain_move(instruction)); ++i) {
      result[i] = selects ? either(word_of(first, i), word_of(second, i)) : word_of(first, i);
      result[i].carry.reset();
    }
    const bool is_whole = selects || is_plain_move(instruction) || number.low != Interval{};
    for (int i = 0; i < instruction.to.width; ++i)
      write(instruction, i, i < 2 ? result[i] : Cell{.origins = origins}, is_whole);
    for (int i = 0; i < instruction.flag.width; ++i) state_[instruction.flag.first + i] = {};
    if (instruction.flag.is_register(kExec)) state_[kScc] = {};
    if (instruction.formula == Formula::add_with_carry && number.high.is_exact())
      state_[instruction.flag.first].carry = number.high.least != 0;
  }

  void step(const Instruction& instruction) {
    const Operation operation = instruction.operation;
    is_lost |= operation == Operation::call || operation == Operation::indexed;
    follow_limits(instruction);
    if (instruction.formula == Formula::cache) return;
    if (operation == Operation::load) return load(instruction);
    if (operation == Operation::store && instruction.formula != Formula::matrix)
      return store(instruction);
    compute(instruction);
  }

  const KernelCode& kernel_;
  const FlowGraph& graph_;
  const Dispatch& dispatch_;
  std::vector<Registers> entries_;  // by block; empty until it is reached
  std::vector<int> visits_;
  std::set<size_t> pending_;
  Registers state_;
  Registers unmasked_;  // as it was before this block masked some lanes by a limit; or empty
  std::optional<Limit> compared_;
  Origins spilled_ = 0;
};

// The stores that come from one pointer, with those that overlap made one.
void add_stores(Footprint& footprint, size_t pointer, const IntervalFlow& flow, uint64_t items) {
  std::vector<IntervalFlow::Store> own;
  for (const auto& [instruction, store] : flow.stores) {
    if ((store.origins >> pointer & 1) != 0) own.push_back(store);
  }
  std::ranges::sort(own, {}, [](const auto& store) { return store.bytes.least; });
  for (auto next = own.begin(); next != own.end();) {
    Interval bytes = next->bytes;
    __uint128_t size = 0;
    for (; next != own.end() && next->bytes.least <= bytes.most; ++next) {
      bytes = either(bytes, next->bytes);
      size += next->size;
    }
    footprint.stores.push_back(
        {pointer, static_cast<uint64_t>(bytes.least),
         static_cast<uint64_t>(std::min<__uint128_t>(bytes.most, UINT64_MAX)),
         bytes.most - bytes.least <= std::min<__uint128_t>(size * items, UINT32_MAX - 1)});
  }
}

Footprint everything(const Dispatch& dispatch) {
  Footprint footprint{.reads_through_loaded_pointers = true,
                      .writes_through_loaded_pointers = true};
  for (size_t i = 0; i < dispatch.pointers.size(); ++i) {
    footprint.stores.push_back({i});
    footprint.stored_pointers.push_back(i);
  }
  return footprint;
}

}  // namespace

Footprint find_footprint(const KernelCode& kernel, const std::optional<FlowGraph>& graph,
                         const Dispatch& dispatch) {
  if (!graph || graph->blocks.size() > kMostFollowedBlocks ||
      dispatch.pointers.size() > kMostPointers)
    return everything(dispatch);
  IntervalFlow flow(kernel, *graph, dispatch);
  flow.run();
  if (flow.is_lost || flow.stores.empty()) return everything(dispatch);

  const uint64_t items =
      uint64_t{grid_size(dispatch, 0)} * grid_size(dispatch, 1) * grid_size(dispatch, 2);
  Footprint footprint{.reads_through_loaded_pointers = (flow.read & kLoaded) != 0};
  for (size_t i = 0; i < dispatch.pointers.size(); ++i) {
    add_stores(footprint, i, flow, items);
    if ((flow.stored >> i & 1) != 0) footprint.stored_pointers.push_back(i);
  }
  for (const auto& [instruction, store] : flow.stores)
    footprint.writes_through_loaded_pointers |= (store.origins & kLoaded) != 0;
  return footprint;
}

}  // namespace hsarr::gpu
