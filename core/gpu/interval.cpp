#include "core/gpu/interval.h"

namespace hsarr::gpu {
namespace {

Number carried(const Interval& low, const Interval& high = Interval::of(0)) {
  return {low.low_bits(32), ((low >> 32) + high).low_bits(32)};
}

Interval bitwise_or(const Interval& a, const Interval& b) {
  if (a.is_exact() && b.is_exact()) return Interval::of(a.least | b.least);
  return {std::max(a.least, b.least), std::min<__uint128_t>(a.most + b.most, UINT32_MAX)};
}

Interval bitwise_and(const Interval& a, const Interval& b) {
  if (a.is_exact() && b.is_exact()) return Interval::of(a.least & b.least);
  return {0, std::min(a.most, b.most)};
}

bool may_be_negative(const Operand& operand, const Number& number) {
  const Interval value = operand.width > 1 ? number.whole() : number.low;
  return value.most > operand.mask / 2;
}

Number shifted(const Instruction& instruction, const std::array<Number, 3>& terms) {
  const auto& [value, count, extra] = terms;
  if (!count.low.is_exact()) return {};
  const unsigned bits = count.low.least % (instruction.to.width > 1 ? 64 : 32);
  switch (instruction.formula) {
    case Formula::shift_left:
      return carried((value.low << bits) + extra.low, (value.high << bits) + extra.high);
    case Formula::shift_then_or:
      return {bitwise_or((value.low << bits).low_bits(32), extra.low)};
    case Formula::extract:
      return extra.low.is_exact() ? Number{(value.low >> bits).low_bits(extra.low.least % 32)}
                                  : Number{};
    case Formula::signed_shift_right:
      if (may_be_negative(instruction.terms[0], value)) return {};
      [[fallthrough]];
    default:
      return carried(value.whole() >> bits);
  }
}

}  // namespace

Number evaluate(const Instruction& instruction, const std::array<Number, 3>& terms) {
  const auto& [a, b, c] = terms;
  switch (instruction.formula) {
    case Formula::add:
    case Formula::add_with_carry:
      return carried(a.low + b.low + c.low);
    case Formula::subtract:
      if (a.low.least < b.low.most) return {};
      return {{a.low.least - b.low.most, a.low.most - b.low.least}};
    case Formula::signed_multiply:
      if (may_be_negative(instruction.terms[0], a) || may_be_negative(instruction.terms[1], b))
        return {};
      [[fallthrough]];
    case Formula::multiply:
      return carried(a.low * b.low + c.low, c.high);
    case Formula::multiply_high:
      return {a.low * b.low >> 32};
    case Formula::minimum:
      return {{std::min(a.low.least, b.low.least), std::min(a.low.most, b.low.most)}};
    case Formula::add_then_shift:
      return c.low.is_exact() ? carried((a.low + b.low) << c.low.least % 32) : Number{};
    case Formula::shift_left:
    case Formula::shift_right:
    case Formula::signed_shift_right:
    case Formula::shift_then_or:
    case Formula::extract:
      return shifted(instruction, terms);
    default:
      break;
  }
  if (instruction.to.width != 1) return {};
  if (instruction.operation == Operation::bit_and) return {bitwise_and(a.low, b.low)};
  if (instruction.operation == Operation::bit_or) return {bitwise_or(a.low, b.low)};
  return {};
}

}  // namespace hsarr::gpu
