// What is known of the variables at one place in a kernel: each one's range, and the limits that
// the comparisons on the way there have put on sums of them.
#pragma once

#include <optional>
#include <vector>

#include "core/gpu/stores/sum.h"

namespace hsarr::gpu {

// How two ways through a kernel meet.
struct Meeting {
  // If the second has come round a loop: its counter, and how often that has happened.
  std::optional<Variable> counter;
  int round = 0;

  // The first round shows what each round adds. After it, what still grows is let go.
  bool shows_steps() const { return round == 1; }
  bool widens() const { return round > 1; }
};

class Bounds {
 public:
  bool operator==(const Bounds&) const = default;

  bool has(Variable variable) const { return find(variable) != nullptr; }
  void define(Variable variable, Interval range);
  void forget(Variable variable);
  void count_up(Variable counter);

  // The first is quick, and goes only by the ranges.
  Interval roughly(const Sum& sum) const;
  Interval of(const Sum& sum) const;

  struct Split {
    Sum low;
    Sum high;
  };
  // The low bits of a sum, and what is above them.
  Split split(const Sum& sum, unsigned bits) const;

  // Each is at most 0.
  std::span<const Sum> limits() const { return limits_; }
  // False if that cannot be.
  bool assume_not_positive(const Sum& sum);

  // What holds here or there.
  Bounds met_by(const Bounds& other, const Meeting& meeting) const;

 private:
  struct Range {
    Variable variable;
    int64_t least;
    int64_t most;

    bool operator==(const Range&) const = default;
  };

  const Range* find(Variable variable) const;
  Wide most_of(Sum sum) const;
  void add_limit(const Sum& sum);
  bool narrow_ranges();

  std::vector<Range> ranges_;  // by variable
  std::vector<Sum> limits_;
};

}  // namespace hsarr::gpu
