#include "core/gpu/stores/formulas.h"

#include <bit>

namespace hsarr::gpu {
namespace {

template <class Value>
Value apply_logic(Formula formula, const Value& a, const Value& b) {
  switch (formula) {
    case Formula::bit_and:
      return a & b;
    case Formula::bit_or:
      return a | b;
    case Formula::bit_xor:
      return a ^ b;
    case Formula::and_not:
      return a & ~b;
    case Formula::or_not:
      return a | ~b;
    case Formula::neither:
      return ~(a | b);
    default:
      return ~a;
  }
}

// A word that the logical operators apply to.
struct Bitwise {
  Bitwise(const Sum& word, const Bounds& known)
      : value(known.split(word, 32).low), range(known.roughly(value)), bounds(known) {}

  Bitwise with(const Sum& word) const { return {word, bounds}; }
  // Every value is a multiple of this.
  Wide alignment() const {
    auto bits = static_cast<uint32_t>(value.rest.is_exact() ? value.rest.least : 1);
    for (const Sum::Term& term : value.terms()) bits |= static_cast<uint32_t>(term.factor);
    return Wide{1} << std::countr_zero(bits);
  }

  Bitwise operator~() const { return with(Sum(UINT32_MAX) - value); }
  Bitwise operator&(const Bitwise& other) const {
    if (range.is_exact() && other.range.is_exact()) return with(range.least & other.range.least);
    if (range.is_exact()) return other & *this;
    const auto mask = static_cast<uint32_t>(other.range.least);
    const int first = std::countr_zero(mask);
    const int end = std::bit_width(mask);
    if (!other.range.is_exact() || std::popcount(mask) != end - first)
      return with(Interval{0, std::min({range.most, other.range.most, Wide{UINT32_MAX}})});
    return with(bounds.split(bounds.split(value, end).low, first).high * (Wide{1} << first));
  }
  Bitwise operator|(const Bitwise& other) const {
    if (range.is_exact() && other.range.is_exact()) return with(range.least | other.range.least);
    if (range.most < other.alignment() || other.range.most < alignment())
      return with(value + other.value);
    // A bit that is added to a sum may also lie between its terms.
    for (const auto& [bit, rest] : {std::pair(this, &other), std::pair(&other, this)}) {
      if (bit->range.is_exact() && (*rest & *bit).range == Interval{})
        return with(value + other.value);
    }
    return with(Interval{std::max<Wide>({range.least, other.range.least, 0}),
                         std::min<Wide>(range.most + other.range.most, UINT32_MAX)});
  }
  Bitwise operator^(const Bitwise& other) const {
    if (range.is_exact() && other.range.is_exact()) return with(range.least ^ other.range.least);
    if (range.is_exact()) return other ^ *this;
    if (other.range == Interval{UINT32_MAX, UINT32_MAX}) return ~*this;
    if (other.range == Interval{}) return *this;
    return with(Interval{0, std::min<Wide>(range.most + other.range.most, UINT32_MAX)});
  }

  Sum value;
  Interval range;
  const Bounds& bounds;
};

class Evaluation {
 public:
  Evaluation(const Instruction& instruction, const WorkItem& item)
      : instruction_(instruction), item_(item), bounds_(item.bounds) {}

  Number result() const {
    const Formula formula = instruction_.formula;
    if (is_logic(formula)) {
      const auto apply = [&](int at) {
        return apply_logic(formula, bits(word(0, at)), bits(word(1, at))).value;
      };
      return instruction_.to.width > 1 ? Number{apply(0), apply(1)} : Number{apply(0)};
    }
    if (formula >= Formula::to_float && formula <= Formula::to_unsigned) return with_floats();
    if (formula >= Formula::shift_left && formula <= Formula::extract) return shifted();
    switch (formula) {
      case Formula::none:
        if (instruction_.operation != Operation::move) return {};
        return carried(item_.unsigned_value(instruction_.from[0]));
      case Formula::add:
        return {word(0) + word(1) + word(2)};
      case Formula::add_with_carry:
        return carried(value(0) + value(1) + carry());
      case Formula::subtract:
        return {word(0) - word(1)};
      case Formula::subtract_with_borrow: {
        const Number difference = carried(value(0) - value(1) - carry());
        return {difference.low, difference.high * -1};
      }
      case Formula::multiply:
        if (instruction_.to.width == 1) return {product(factor(0), factor(1)) + word(2)};
        [[fallthrough]];
      case Formula::signed_multiply:
        return carried(product(value(0), value(1)) + low_word(2), word(2, 1));
      case Formula::multiply_high:
      case Formula::signed_multiply_high:
        return {carried(product(value(0), value(1))).high};
      case Formula::minimum:
      case Formula::signed_minimum:
        return {minimum(value(0), value(1))};
      case Formula::maximum:
      case Formula::signed_maximum:
        return {minimum(value(0) * -1, value(1) * -1) * -1};
      case Formula::sign_extend: {
        const auto& [field, place, length, unused] = instruction_.from;
        const bool is_known = field.kind != Operand::Kind::none &&
                              place.kind == Operand::Kind::none && (field.mask & 1) != 0 &&
                              std::popcount(field.mask) <= 32;
        return is_known ? carried(item_.signed_value(field)) : Number{};
      }
      case Formula::or_three:
        return {(bits(word(0)) | bits(word(1)) | bits(word(2))).value};
      case Formula::and_then_or:
        return {((bits(word(0)) & bits(word(1))) | bits(word(2))).value};
      default:
        return {};
    }
  }

  Sum value(size_t term) const {
    const Operand& operand = instruction_.terms[term];
    return has_signs(instruction_.formula) ? item_.signed_value(operand)
                                           : item_.unsigned_value(operand);
  }

 private:
  Sum word(size_t term, int at = 0) const {
    if (term >= instruction_.term_count) return 0;
    const Operand& operand = instruction_.terms[term];
    return operand.mask < UINT32_MAX && at == 0 ? item_.unsigned_value(operand)
                                                : item_.word_of(operand, at);
  }
  Sum low_word(size_t term) const { return bounds_.split(word(term), 32).low; }
  Bitwise bits(const Sum& word) const { return {word, bounds_}; }

  // A constant counts with its sign, so that a step back is a small number.
  Sum factor(size_t term) const {
    const Interval range = bounds_.roughly(word(term));
    return range.is_exact() ? Sum(static_cast<int32_t>(range.least)) : word(term);
  }

  Sum carry() const {
    if (instruction_.term_count < 3) return 0;
    const std::optional<bool> flag = item_.condition_of(instruction_.terms[2]).value();
    return flag ? Sum(*flag ? 1 : 0) : Interval{0, 1};
  }

  Number carried(const Sum& low, const Sum& high = 0) const {
    return {low, bounds_.split(low, 32).high + high};
  }

  Sum product(const Sum& a, const Sum& b) const {
    const Interval first = bounds_.of(a);
    const Interval second = bounds_.of(b);
    if (second.is_exact() && (b.is_constant() || !first.is_exact())) return a * second.least;
    if (first.is_exact()) return b * first.least;
    return either((Sum(first) * second.least).rest, (Sum(first) * second.most).rest);
  }

  Sum minimum(const Sum& a, const Sum& b) const {
    const Interval difference = bounds_.of(a - b);
    if (difference.most <= 0) return a;
    if (difference.least >= 0) return b;
    const Interval first = bounds_.of(a);
    const Interval second = bounds_.of(b);
    return Interval{std::min(first.least, second.least), std::min(first.most, second.most)};
  }

  std::optional<uint32_t> constant(size_t term) const {
    const Interval range = bounds_.roughly(word(term));
    return range.is_exact() ? std::optional(static_cast<uint32_t>(range.least)) : std::nullopt;
  }

  Number shifted() const {
    const Formula formula = instruction_.formula;
    const bool counts_last =
        formula == Formula::add_then_shift || formula == Formula::shift_pair_right;
    const std::optional<uint32_t> given = constant(counts_last ? 2 : 1);
    if (!given) return {};
    const bool is_wide = instruction_.to.width > 1;
    const unsigned count = *given % (is_wide ? 64 : 32);
    const Wide times = Wide{1} << count % 32;
    switch (formula) {
      case Formula::shift_left:
        if (!is_wide) return {word(0) * times + word(2)};
        if (count >= 32) return {word(2), word(0) * times + word(2, 1)};
        return carried(low_word(0) * times + low_word(2), word(0, 1) * times + word(2, 1));
      case Formula::shift_then_or:
        return {(bits(word(0) * times) | bits(word(2))).value};
      case Formula::add_then_shift:
        return {(word(0) + word(1)) * times};
      case Formula::shift_pair_right:
        return {bounds_.split(value(0) * kWordSpan + value(1), count).high};
      case Formula::extract: {
        const std::optional<uint32_t> length = constant(2);
        if (!length) return {};
        return {bounds_.split(bounds_.split(value(0), count).high, *length % 32).low};
      }
      default:
        return carried(bounds_.split(value(0), count).high);
    }
  }

  // Compilers divide by way of a reciprocal, as for the number of workgroups. They correct its
  // last bits, so those need not be the hardware's.
  Number with_floats() const {
    const std::optional<uint32_t> a = constant(0);
    const std::optional<uint32_t> b = constant(1);
    if (!a || !b) return {};
    const auto real = std::bit_cast<float>(*a);
    const auto number = [](float result) { return Number{std::bit_cast<uint32_t>(result)}; };
    // The rest would raise exceptions, which the program may have turned on.
    const auto is_tame = [](uint32_t bits) { return bits >= 0x2800'0000 && bits < 0x5800'0000; };
    if (instruction_.formula == Formula::to_float) return number(static_cast<float>(*a));
    if (!is_tame(*a)) return {};
    if (instruction_.formula == Formula::reciprocal) return number(1 / real);
    if (instruction_.formula == Formula::float_multiply)
      return is_tame(*b) ? number(real * std::bit_cast<float>(*b)) : Number{};
    return {std::min<uint64_t>(static_cast<uint64_t>(real), UINT32_MAX)};
  }

  const Instruction& instruction_;
  const WorkItem& item_;
  const Bounds& bounds_;
};

bool is_the_same_in_every_lane(const Operand& operand, const WorkItem& item) {
  using enum Variable::Kind;
  if (operand.kind != Operand::Kind::registers || operand.first < kFirstVector) return true;
  const Sum value = item.unsigned_value(operand);
  return value.rest.is_exact() && !value.has(work_item) && !value.has(derived) && !value.has(data);
}

}  // namespace

Number evaluate(const Instruction& instruction, const WorkItem& item) {
  return Evaluation(instruction, item).result();
}

Condition evaluate_condition(const Instruction& instruction, const WorkItem& item) {
  const auto& [a, b, c] = instruction.terms;
  if (instruction.formula >= Formula::compare) {
    const Evaluation terms(instruction, item);
    Condition condition =
        Condition::comparing(terms.value(0) - terms.value(1), instruction.outcomes, item.bounds);
    condition.is_uniform = is_the_same_in_every_lane(a, item) && is_the_same_in_every_lane(b, item);
    return condition;
  }
  // A branch on what all lanes share masks it with EXEC first.
  const bool masks =
      instruction.formula == Formula::bit_and || instruction.formula == Formula::and_not;
  const auto mask = [&](const Operand& operand) {
    return masks && operand.is_register(kExec) && item.is_active() ? Condition::known(true, true)
                                                                   : item.condition_of(operand);
  };
  return apply_logic(instruction.formula, mask(a), mask(b));
}

bool leaves_no_gaps(const Instruction& instruction) {
  switch (instruction.formula) {
    case Formula::none:
      return instruction.operation == Operation::move;
    case Formula::bit_and:
      return std::ranges::any_of(instruction.terms, [](const Operand& term) {
        return term.kind == Operand::Kind::constant && (term.value & (term.value + 1)) == 0;
      });
    case Formula::minimum:
    case Formula::signed_minimum:
    case Formula::maximum:
    case Formula::signed_maximum:
    case Formula::shift_right:
    case Formula::signed_shift_right:
    case Formula::shift_pair_right:
    case Formula::extract:
      return true;
    default:
      return false;
  }
}

}  // namespace hsarr::gpu
