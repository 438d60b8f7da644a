#include "core/gpu/stores/work_item.h"

#include <bit>
#include <iterator>

namespace hsarr::gpu {
namespace {

constexpr Interval kAnyWord{0, UINT32_MAX};

Wide as_signed(Wide word) { return static_cast<int32_t>(word); }

bool is_set(const Cell& cell) { return cell.condition && cell.condition->value() == true; }

void drop_limits_on(Variable variable, Cell& cell) {
  if (!cell.condition || !cell.condition->mentions(variable)) return;
  const std::optional<bool> value = cell.condition->value();
  cell.condition = value ? shared(Condition::known(*value)) : nullptr;
}

}  // namespace

WorkItem::WorkItem(size_t register_count) : cells(register_count) {
  cells[kExec].condition = cells[kExec + 1].condition = shared(Condition::known(true));
}

bool WorkItem::goes_with(const WorkItem& other, const Masks& masks) const {
  const bool are_active = is_active();
  if (are_active != other.is_active()) return false;
  // Compilers note in a mask which way a lane came, as when it is to leave a loop.
  const auto differ = [&](size_t number) {
    const ConditionPtr& own = cells[number].condition;
    const ConditionPtr& others = other.cells[number].condition;
    if (own == others) return false;
    if (!are_active) return is_set(cells[number]) != is_set(other.cells[number]);
    const std::optional<bool> first = own ? own->value() : std::nullopt;
    const std::optional<bool> second = others ? others->value() : std::nullopt;
    return first != second && ((first && second) || !masks.starts_a_round) &&
           !gpu::either(own, others);
  };
  for (size_t number = 0; number < kExec; ++number) {
    if (masks.live[number] && differ(number)) return false;
  }
  for (size_t lane = kRegisterCount; !are_active && lane < cells.size(); ++lane) {
    if (differ(lane)) return false;
  }
  return true;
}

Cell WorkItem::cell_for(const Sum& value, Origins origins) const {
  const Interval range = bounds.roughly(value);
  if (value.rest.width() >= UINT32_MAX || range.width() > UINT32_MAX) return {nullptr, origins};
  return {std::make_shared<const Sum>(value - (range.least >> 32) * kWordSpan), origins};
}

Cell WorkItem::cell_of(const Operand& operand, int word) const {
  if (operand.kind == Operand::Kind::registers && word < operand.width)
    return cells[operand.first + word];
  Cell cell = cell_for(word_of(operand, word));
  if (operand.width == 2) cell.condition = shared(condition_of(operand));
  return cell;
}

Sum WorkItem::word_of(const Operand& operand, int word) const {
  if (operand.kind == Operand::Kind::none) return kAnyWord;
  if (word >= operand.width) return 0;
  if (operand.kind == Operand::Kind::constant)
    return static_cast<uint32_t>(operand.value >> 32 * word);
  const Cell& cell = cells[operand.first + word];
  return cell.value ? *cell.value : kAnyWord;
}

Sum WorkItem::unsigned_value(const Operand& operand) const {
  if (operand.kind == Operand::Kind::none) return Interval{0, UINT64_MAX};
  const int first = std::countr_zero(operand.mask);
  const int end = std::bit_width(operand.mask);
  if (std::popcount(operand.mask) != end - first) return Interval{0, operand.mask};
  Sum value = bounds.split(word_of(operand, 0), std::min(end, 32)).low;
  if (end > 32) value = value + bounds.split(word_of(operand, 1), end - 32).low * kWordSpan;
  return first == 0 ? value : bounds.split(value, first).high;
}

Sum WorkItem::signed_value(const Operand& operand) const {
  const auto with_sign = [&](const Sum& value, int bits) {
    const Wide half = Wide{1} << (bits - 1);
    return bounds.split(value + half, bits).low - half;
  };
  const int bits = std::max(std::popcount(operand.mask), 1);
  if (bits > 32) {
    return bounds.split(word_of(operand, 0), 32).low +
           with_sign(word_of(operand, 1), 32) * kWordSpan;
  }
  return with_sign((operand.mask & 1) != 0 ? word_of(operand, 0) : unsigned_value(operand), bits);
}

Condition WorkItem::condition_of(const Operand& operand) const {
  if (operand.kind == Operand::Kind::constant &&
      (operand.value == 0 || operand.value == UINT64_MAX))
    return Condition::known(operand.value != 0, true);
  if (operand.kind != Operand::Kind::registers) return {};
  const ConditionPtr& condition = cells[operand.first].condition;
  return condition && cells[operand.first + operand.width - 1].condition ? *condition : Condition{};
}

void WorkItem::forget(Variable variable) {
  if (!bounds.has(variable)) return;
  for (Cell& cell : cells) {
    drop_limits_on(variable, cell);
    const Sum term({variable, cell.value ? cell.value->factor_of(variable) : 0});
    if (!term.is_constant()) cell.value = cell_for(*cell.value - term + bounds.roughly(term)).value;
  }
  bounds.forget(variable);
}

Sum WorkItem::with_variable(Sum value, Variable variable) {
  if (value.rest.is_exact() || value.rest.width() > UINT32_MAX || value.factor_of(variable) != 0)
    return value;
  forget(variable);
  bounds.define(variable, {0, value.rest.width()});
  value.rest.most = value.rest.least;
  return value + Sum({variable, 1});
}

bool WorkItem::assume(const Condition& condition, bool value, uint32_t instruction) {
  const Condition::Side& side = condition.side(value);
  if (!side.is_possible) return false;
  if (!condition.value()) {
    std::erase_if(choices, [&](const Choice& other) { return other.instruction == instruction; });
    const Choice choice{instruction, value, side.is_exact};
    choices.insert(std::ranges::upper_bound(choices, choice), choice);
  }
  return std::ranges::all_of(side.limits,
                             [&](const Sum& limit) { return bounds.assume_not_positive(limit); });
}

void WorkItem::enter_loop(Variable counter) {
  forget(counter);
  bounds.define(counter, {0, 0});
}

void WorkItem::repeat_loop(Variable counter) {
  bounds.count_up(counter);
  for (Cell& cell : cells) {
    drop_limits_on(counter, cell);
    if (const int64_t step = cell.value ? cell.value->factor_of(counter) : 0)
      cell.value = std::make_shared<const Sum>(*cell.value - step);
  }
}

std::optional<Sum> WorkItem::met(const Sum& own, const WorkItem& other, const Sum& others,
                                 const Meeting& meeting) const {
  const Sum common = own.with_factors([&](const Sum::Term& term) {
    return others.factor_of(term.variable) == term.factor ? term.factor : 0;
  });
  const Interval first = bounds.of(own - common);
  Interval second = other.bounds.of(others - common);
  const Wide step = as_signed(second.least - first.least);
  second = {first.least + step, first.least + step + second.width()};
  if (meeting.shows_steps() && first.width() == second.width())
    return common + first + Sum({*meeting.counter, static_cast<int64_t>(step)});
  Interval both = gpu::either(first, second);
  if (meeting.widens() && both != first) {
    // What is halved in each round stays between 0 and its start.
    if (!common.is_constant() || both.most > first.most || both.least < 0) return std::nullopt;
    both.least = 0;
  }
  return common + both;
}

Cell WorkItem::met(const Cell& own, const WorkItem& other, const Cell& others,
                   const Meeting& meeting) const {
  Cell both{own.value, own.origins | others.origins, gpu::either(own.condition, others.condition)};
  if (!own.value || own.value == others.value) return both;
  const std::optional<Sum> value =
      others.value ? met(*own.value, other, *others.value, meeting) : std::nullopt;
  if (!value || value->rest.width() >= UINT32_MAX) {
    both.value = nullptr;
  } else if (*value != *own.value) {
    both.value = std::make_shared<const Sum>(*value);
  }
  return both;
}

bool WorkItem::meet(const WorkItem& other, const Meeting& meeting) {
  bool has_changed = false;
  for (size_t i = 0; i < cells.size(); ++i) {
    const auto parts = [](const Cell& cell) {
      return std::tie(cell.value, cell.origins, cell.condition);
    };
    if (parts(cells[i]) == parts(other.cells[i])) continue;
    Cell both = met(cells[i], other, other.cells[i], meeting);
    has_changed |= parts(both) != parts(cells[i]);
    cells[i] = std::move(both);
  }
  Bounds both = bounds.met_by(other.bounds, meeting);
  has_changed |= both != bounds;
  bounds = std::move(both);

  // Whatever one round of a loop has depended on, the next one does too.
  std::vector<Choice> open;
  if (meeting.counter) {
    std::ranges::set_union(choices, other.choices, std::back_inserter(open));
  } else {
    std::ranges::set_intersection(choices, other.choices, std::back_inserter(open));
  }
  choices = std::move(open);
  return has_changed;
}

}  // namespace hsarr::gpu
