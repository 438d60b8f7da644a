#include "core/gpu/stores/condition.h"

#include "core/gpu/encoding.h"

namespace hsarr::gpu {
namespace {

using Side = Condition::Side;

Side side_for(const Sum& difference, unsigned outcomes, const Interval& range) {
  // Not being equal is a limit only at an end of the range.
  if (outcomes == (kLess | kGreater) && range.least >= 0) outcomes = kGreater;
  if (outcomes == (kLess | kGreater) && range.most <= 0) outcomes = kLess;
  Side side{((outcomes & kLess) != 0 && range.least < 0) ||
                ((outcomes & kEqual) != 0 && range.least <= 0 && range.most >= 0) ||
                ((outcomes & kGreater) != 0 && range.most > 0),
            outcomes != (kLess | kGreater) && difference.rest.is_exact() &&
                !difference.has(Variable::Kind::data)};
  if (!side.is_possible || difference.terms().empty()) return side;
  const int strictness = (outcomes & kEqual) == 0 ? 1 : 0;
  if ((outcomes & kGreater) == 0) side.limits.push_back(difference + strictness);
  if ((outcomes & kLess) == 0) side.limits.push_back(difference * -1 + strictness);
  return side;
}

}  // namespace

Condition Condition::known(bool value, bool is_uniform) {
  return {{Side{!value, true}, Side{value, true}}, is_uniform};
}

Condition Condition::comparing(const Sum& difference, unsigned outcomes, const Bounds& bounds) {
  constexpr unsigned kAllOutcomes = kLess | kEqual | kGreater;
  const Interval range = bounds.of(difference);
  Condition condition{{side_for(difference, kAllOutcomes & ~outcomes, range),
                       side_for(difference, outcomes, range)}};
  // What a loop's first rounds cannot reach may be what ends it.
  if (condition.value() && !difference.has(Variable::Kind::counter))
    return known(*condition.value());
  return condition;
}

bool Condition::mentions(Variable variable) const {
  const auto has_it = [&](const Sum& limit) { return limit.factor_of(variable) != 0; };
  return std::ranges::any_of(sides[0].limits, has_it) ||
         std::ranges::any_of(sides[1].limits, has_it) ||
         (undecided && undecided->mentions(variable));
}

Condition Condition::operator&(const Condition& other) const {
  constexpr size_t kMostJoinedLimits = 16;
  if (value() == false) return {sides, is_uniform};
  if (other.value() == false) return {other.sides, other.is_uniform};
  Condition both{{value()         ? other.sides[0]
                  : other.value() ? sides[0]
                                  : Side{},
                  sides[1]},
                 is_uniform && other.is_uniform};
  Side& holds = both.sides[1];
  const std::vector<Sum>& more = other.sides[1].limits;
  const bool has_room = holds.limits.size() + more.size() <= kMostJoinedLimits;
  if (has_room) holds.limits.insert(holds.limits.end(), more.begin(), more.end());
  holds.is_exact &= other.sides[1].is_exact && has_room;
  return both;
}

Condition Condition::in_any_lane() const {
  if (is_uniform || value() == true) return {sides, true};
  return {{Side{.limits = sides[0].limits}, Side{}}, true};
}

ConditionPtr shared(Condition condition) {
  if (!condition.value() && !condition.has_limits()) return nullptr;
  return std::make_shared<const Condition>(std::move(condition));
}

ConditionPtr either(const ConditionPtr& a, const ConditionPtr& b) {
  if (!a || !b) return nullptr;
  if (a == b || *a == *b) return a;
  const ConditionPtr& first = a->undecided ? a->undecided : a;
  const std::optional<bool> value = a->value();
  if (value && value == b->value()) {
    Condition both = Condition::known(*value, a->is_uniform && b->is_uniform);
    return both == *a ? a : shared(std::move(both));
  }
  return first == (b->undecided ? b->undecided : b) ? first : nullptr;
}

}  // namespace hsarr::gpu
