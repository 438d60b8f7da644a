#include "core/gpu/stores/stepper.h"

#include <bit>

#include "core/gpu/stores/formulas.h"

namespace hsarr::gpu {
namespace {

using Kind = Variable::Kind;

// Made-up places, by their high words.
constexpr uint32_t kArgumentsPlace = 0xa000'0000;
constexpr uint32_t kPacketPlace = 0xb000'0000;

std::optional<uint32_t> number_at(std::string_view bytes, uint64_t offset, size_t size) {
  if (offset + size > bytes.size()) return std::nullopt;
  uint32_t number = 0;
  bytes.copy(reinterpret_cast<char*>(&number), size, offset);
  return number;
}

Cell cell_at(const WorkItem& item, std::string_view bytes, uint64_t offset, size_t size) {
  const std::optional<uint32_t> value = number_at(bytes, offset, size);
  // Whether a short load extends the sign is not known.
  return !value || (size < 4 && *value >> (8 * size - 1) != 0) ? Cell{} : item.cell_for(*value);
}

bool is_plain_move(const Instruction& instruction) {
  return instruction.operation == Operation::move && instruction.formula == Formula::none &&
         std::countr_one(instruction.from[0].mask) == 32 * instruction.to.width;
}

}  // namespace

Stepper::Stepper(const KernelCode& kernel, const FlowGraph& graph, const Dispatch& dispatch,
                 Origins spilled)
    : kernel_(kernel), graph_(graph), dispatch_(dispatch), spilled_(spilled) {
  for (const FlowGraph::Lane& lane : graph.lanes) holds_lanes_[lane.vector] = true;
}

WorkItem Stepper::first_work_item() const {
  WorkItem item(graph_.register_count());
  const auto point = [&](std::optional<Register> first, uint32_t place, Origins origins) {
    if (!first) return;
    item.cells[*first] = item.cell_for(0);
    item.cells[*first + 1] = item.cell_for(place, origins);
  };
  point(kernel_.arguments_pointer, kArgumentsPlace, kArgumentBuffer);
  point(kernel_.packet_pointer, kPacketPlace, 0);
  for (uint32_t i = 0; i < kernel_.preloaded_words; ++i)
    item.cells[kernel_.first_preloaded + i] =
        argument_at(item, kernel_.preloaded_offset + 4 * i, 4);
  if (dispatch_.shape.size() < kShapeBytes) return item;

  Sum packed;
  for (uint32_t i = 0; i < 3; ++i) {
    const uint32_t size = std::max(number_at(dispatch_.shape, 4 + 2 * i, 2).value_or(0), 1U);
    const uint32_t last = std::max(number_at(dispatch_.shape, 12 + 4 * i, 4).value_or(0), 1U) - 1;
    const Sum group = item.with_variable(Interval{0, last / size}, {Kind::workgroup, i});
    const Sum own = item.with_variable(Interval{0, std::min(last, size - 1)}, {Kind::work_item, i});
    item.bounds.assume_not_positive(group * size + own - last);
    if (const auto id = kernel_.workgroup_ids[i]) item.cells[*id] = item.cell_for(group);
    if (i >= kernel_.work_item_ids) continue;
    if (!kernel_.packs_work_item_ids) item.cells[kFirstVector + i] = item.cell_for(own);
    packed = packed + own * (1 << 10 * i);
  }
  if (kernel_.packs_work_item_ids) item.cells[kFirstVector] = item.cell_for(packed);
  return item;
}

Origins Stepper::unspilled() {
  least_unspilled_ &= spilled_;
  return spilled_;
}

Origins Stepper::origins_in(const Operand& operand, int first_word) const {
  Origins origins = 0;
  for (int i = first_word; operand.kind == Operand::Kind::registers && i < operand.width; ++i) {
    const Register number = operand.first + i;
    origins |= item_->cells[number].origins;
    for (size_t j = 0; operand.is_vector() && holds_lanes_[number] && j < graph_.lanes.size();
         ++j) {
      if (graph_.lanes[j].vector == number) origins |= item_->cells[kRegisterCount + j].origins;
    }
  }
  return origins;
}

Origins Stepper::resulting_origins(int word) {
  const Instruction& instruction = *instruction_;
  const Formula formula = instruction.formula;
  const bool adds = formula == Formula::add_with_carry ||
                    (instruction.to.width > 1 &&
                     (formula == Formula::multiply || formula == Formula::signed_multiply ||
                      formula == Formula::shift_left));
  Origins all = 0;
  Origins of_pointers = 0;
  for (const Operand& operand : instruction.from) {
    const Origins own = origins_in(operand.width == 2 ? operand.word(word) : operand);
    all |= adds && word == 0 ? own : origins_in(operand);
    if ((own & ~kLoaded) != 0) of_pointers |= own;
  }
  // What is added to a pointer is an index, wherever it came from.
  if (adds && of_pointers != 0) return of_pointers;
  // With no source, it is a constant, a clock or an accumulator register.
  return instruction.from[0].width == 0 && instruction.to.is_vector() ? all | unspilled() : all;
}

Cell Stepper::argument_at(const WorkItem& item, uint64_t offset, size_t size) const {
  Cell cell = cell_at(item, dispatch_.arguments, offset, size);
  for (size_t i = 0; i < dispatch_.pointers.size(); ++i) {
    if (offset - dispatch_.pointers[i] - 4 < 4) cell.origins = Origins{1} << i;
  }
  return cell;
}

// Buffers and images have a descriptor where others have an address.
Sum Stepper::address() const {
  const auto& [base, offset, scalar_offset, data] = instruction_->from;
  if (base.width != 2 || scalar_offset.width != 0) return Interval{0, UINT64_MAX};
  Sum address = item_->unsigned_value(base) + instruction_->offset;
  if (offset.width != 0) address = address + item_->unsigned_value(offset);
  return item_->bounds.split(address, 64).low;
}

void Stepper::write(int word, const Cell& cell) {
  const Register number = instruction_->to.first + word;
  Cell& to = item_->cells[number];
  const bool keeps_part = instruction_->keeps_part && !instruction_->keeps_only_other_lanes;
  to = keeps_part ? Cell{.origins = to.origins | cell.origins} : cell;
  // A register whose lanes hold scalar values may come back from the stack with other ones.
  for (size_t i = 0;
       instruction_->to.is_vector() && holds_lanes_[number] && i < graph_.lanes.size(); ++i) {
    Cell& lane = item_->cells[kRegisterCount + i];
    if (graph_.lanes[i].vector == number) lane = {.origins = lane.origins | cell.origins};
  }
}

void Stepper::write_flag(const Operand& flag, Condition condition) {
  const ConditionPtr kept = flag.width != 0 ? shared(std::move(condition)) : nullptr;
  for (int i = 0; i < flag.width; ++i) item_->cells[flag.first + i] = {.condition = kept};
}

void Stepper::load() {
  const Instruction& instruction = *instruction_;
  const Origins base = origins_in(instruction.from[0]);
  if (instruction.space != Space::local) found.read |= origins_in(instruction.from[0], 1);
  Origins origins = instruction.space == Space::global ? 0 : unspilled();
  if (instruction.space != Space::local)
    origins |= (base & kArgumentBuffer) != 0 ? kAnyPointer : kLoaded;
  // The result may be in an accumulator register.
  if (instruction.keeps_part && !instruction.keeps_only_other_lanes) spilled_ |= origins;
  const size_t size = instruction.loaded_bytes != 0 ? instruction.loaded_bytes : 4;
  const Interval at = item_->bounds.roughly(address());
  const auto place = static_cast<uint32_t>(at.is_exact() ? at.least >> 32 : 0);
  for (int i = 0; i < instruction.to.width; ++i) {
    const uint64_t offset = static_cast<uint32_t>(at.least) + uint64_t{4} * i;
    write(i, place == kArgumentsPlace ? argument_at(*item_, offset, size)
             : place == kPacketPlace  ? cell_at(*item_, dispatch_.shape, offset, size)
                                      : Cell{.origins = origins});
  }
}

void Stepper::store() {
  const Instruction& instruction = *instruction_;
  const auto& [base, offset, second_data, data] = instruction.from;
  const Origins origins = origins_in(base, 1);
  if (instruction.space != Space::global) spilled_ |= origins_in(data) | origins_in(second_data);
  const bool is_on_stack = instruction.space == Space::generic && kernel_.has_stack && !origins;
  if (instruction.space != Space::local && !is_on_stack) {
    // An atomic swap that compares has twice the data.
    const int words = instruction.to.width != 0 ? instruction.to.width : data.width;
    const int size = words > 1 || data.width > 1 ? 4 * words : std::popcount(data.mask) / 8;
    const Sum first = address();
    Interval bytes = item_->bounds.of(first);
    bytes = {std::max<Wide>(bytes.least, 0), bytes.most + size};
    const bool is_sure = std::ranges::all_of(item_->choices, [&](const Choice& choice) {
      return choice.is_exact || exits_.contains({choice.instruction, choice.value});
    });
    FoundStores::Store& all =
        found.stores.try_emplace(index_, FoundStores::Store{bytes}).first->second;
    all.bytes = either(all.bytes, bytes);
    all.origins |= origins;
    if (const Fill fill = fill_of(first, size, item_->bounds);
        std::pair(fill.bytes, is_sure) > std::pair(all.fill.bytes, all.is_sure)) {
      all.fill = fill;
      all.is_sure = is_sure;
    }
    found.stored |= origins_in(data);
  }
  for (int i = 0; i < instruction.to.width; ++i) write(i, {.origins = kLoaded | unspilled()});
}

void Stepper::select() {
  const auto& [first, second, chooser, unused] = instruction_->from;
  const Condition condition = item_->condition_of(chooser);
  const std::optional<bool> value = condition.value();
  std::array<Cell, 2> cells;
  for (int i = 0; i < instruction_->to.width; ++i) {
    cells[i] = value ? item_->cell_of(*value ? first : second, i)
                     : item_->either(item_->cell_of(first, i), item_->cell_of(second, i));
  }
  if (instruction_->to.width == 2) {
    cells[0].condition = cells[1].condition = shared((condition & item_->condition_of(first)) |
                                                     (~condition & item_->condition_of(second)));
  }
  for (int i = 0; i < instruction_->to.width; ++i) write(i, cells[i]);
}

void Stepper::compare() {
  const Instruction& instruction = *instruction_;
  // An index that was loaded gets a variable, so that its limit has something to hold on to.
  for (const uint32_t i : {0, 1}) {
    const Operand& operand = instruction.terms[i];
    if (operand.kind != Operand::Kind::registers || operand.mask != UINT32_MAX ||
        !item_->word_of(operand, 0).terms().empty() ||
        !item_->word_of(instruction.terms[1 - i], 0).rest.is_exact()) {
      continue;
    }
    const Sum value = instruction.formula == Formula::signed_compare
                          ? item_->signed_value(operand)
                          : item_->unsigned_value(operand);
    if (value.rest.is_exact()) continue;
    const Sum named = item_->with_variable(value, {Kind::data, index_});
    item_->cells[operand.first].value = item_->cell_for(named).value;
  }
  const Condition condition = evaluate_condition(instruction, *item_);
  write_flag(instruction.to, condition);
  write_flag(instruction.flag, condition);
}

void Stepper::compute() {
  const Instruction& instruction = *instruction_;
  const Operand& source = instruction.from[0];
  const bool reads_a_lane = instruction.reads_a_lane();
  const bool is_of_masks = is_logic(instruction.formula) && instruction.to.width == 2;
  Condition mask = is_of_masks ? evaluate_condition(instruction, *item_) : Condition{};
  Condition flag;
  std::array<Cell, 2> cells;
  const Origins origins = resulting_origins(0);
  const Origins high_origins = instruction.to.width > 1 ? resulting_origins(1) : 0;
  if (instruction.flag.is_register(kExec)) {
    cells = {item_->cells[kExec], item_->cells[kExec + 1]};
    flag = std::move(mask);
    item_->cells[kScc] = {};
  } else if (is_plain_move(instruction) && !reads_a_lane) {
    cells = {item_->cell_of(source, 0), item_->cell_of(source, 1)};
  } else if ((instruction.formula == Formula::none && instruction.operation != Operation::move) ||
             (reads_a_lane && !item_->is_active())) {
    cells = {Cell{.origins = origins}, Cell{.origins = high_origins}};
  } else {
    Number number = evaluate(instruction, *item_);
    if (reads_a_lane) number.low = item_->bounds.of(number.low);
    const bool is_derived =
        leaves_no_gaps(instruction) &&
        std::ranges::all_of(
            std::span(instruction.terms).first(std::min<size_t>(instruction.term_count, 3)),
            [&](const Operand& term) {
              const Sum word = item_->word_of(term, 0);
              return word.rest.is_exact() && !word.has(Kind::data);
            });
    if (is_derived && instruction.to.width == 1 && number.low.rest.width() < UINT32_MAX)
      number.low = item_->with_variable(number.low, {Kind::derived, index_});
    cells[0] = item_->cell_for(number.low, origins);
    if (instruction.to.width > 1) cells[1] = item_->cell_for(number.high, high_origins);
    const bool carries = instruction.formula == Formula::add_with_carry ||
                         instruction.formula == Formula::subtract_with_borrow;
    if (const Interval carry = item_->bounds.roughly(number.high); carries && carry.is_exact())
      flag = Condition::known(carry.least != 0);
    if (is_of_masks) {
      flag = mask.in_any_lane();
      cells[0].condition = cells[1].condition = shared(std::move(mask));
    } else if (is_logic(instruction.formula) && instruction.flag.width != 0) {
      flag = Condition::comparing(number.low, kLess | kGreater, item_->bounds);
    }
  }
  for (int i = 0; i < instruction.to.width; ++i)
    write(i, i < 2 ? cells[i] : Cell{.origins = origins});
  flag.is_uniform |= instruction.flag.is_register(kScc);
  write_flag(instruction.flag, std::move(flag));
}

void Stepper::step(uint32_t index, WorkItem& item) {
  const Instruction& instruction = graph_.instructions[index];
  index_ = index;
  instruction_ = &instruction;
  item_ = &item;
  const Operation operation = instruction.operation;
  found.is_lost |= operation == Operation::call || operation == Operation::indexed;
  if (instruction.formula == Formula::cache) return;
  const bool sets_lanes = instruction.flag.width == 2 && !instruction.flag.is_register(kExec);
  if (!item.is_active() && (sets_lanes || instruction.to.is_vector() ||
                            (operation == Operation::store && instruction.from[3].is_vector()))) {
    if (sets_lanes) write_flag(instruction.flag, Condition::known(false));
    return;
  }
  if (operation == Operation::load) return load();
  if (operation == Operation::store && instruction.formula != Formula::matrix) return store();
  if (operation == Operation::select) return select();
  if (instruction.formula >= Formula::compare) return compare();
  if (instruction.to.width != 0 || instruction.flag.width != 0) compute();
}

}  // namespace hsarr::gpu
