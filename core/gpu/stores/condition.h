// One work-item's bit of a mask of lanes, or a scalar flag, with what each of its values would
// imply.
#pragma once

#include <memory>

#include "core/gpu/stores/bounds.h"

namespace hsarr::gpu {

// The default is one of which nothing is known.
struct Condition {
  struct Side {
    bool is_possible = true;
    bool is_exact = false;    // its limits are all that it takes
    std::vector<Sum> limits;  // each is at most 0

    bool operator==(const Side&) const = default;
  };

  static Condition known(bool value, bool is_uniform = false);
  // `outcomes` are those of the difference, against 0, for which it holds.
  static Condition comparing(const Sum& difference, unsigned outcomes, const Bounds& bounds);

  bool operator==(const Condition&) const = default;
  const Side& side(bool value) const { return sides[value ? 1 : 0]; }
  std::optional<bool> value() const {
    return sides[0].is_possible == sides[1].is_possible ? std::nullopt
                                                        : std::optional(sides[1].is_possible);
  }
  bool has_limits() const { return !sides[0].limits.empty() || !sides[1].limits.empty(); }
  bool mentions(Variable variable) const;

  Condition operator~() const { return {{sides[1], sides[0]}, is_uniform}; }
  Condition operator&(const Condition& other) const;
  Condition operator|(const Condition& other) const { return ~(~*this & ~other); }
  Condition operator^(const Condition& other) const { return (*this & ~other) | (~*this & other); }
  // Whether it holds in some lane of the wave.
  Condition in_any_lane() const;

  std::array<Side, 2> sides;
  bool is_uniform = false;  // among the active lanes
  // What it was before the way forked on it, and will be again when the ways meet.
  std::shared_ptr<const Condition> undecided;
};
using ConditionPtr = std::shared_ptr<const Condition>;  // null if nothing is known

ConditionPtr shared(Condition condition);
ConditionPtr either(const ConditionPtr& a, const ConditionPtr& b);

}  // namespace hsarr::gpu
