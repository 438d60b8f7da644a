// A number that differs among a kernel's work-items, as a sum of multiples of a few variables.
//
// `base + 4 * i` and the `i` of `i < n` are made of the same variables, so a limit on one bounds
// the other, even where the compiler counts them up in separate registers.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

namespace hsarr::gpu {

using Wide = __int128_t;
constexpr Wide kWordSpan = Wide{1} << 32;

struct Interval {
  Wide least = 0;
  Wide most = 0;

  bool operator==(const Interval&) const = default;
  bool is_exact() const { return least == most; }
  Wide width() const { return most - least; }
};

inline Interval either(const Interval& a, const Interval& b) {
  return {std::min(a.least, b.least), std::max(a.most, b.most)};
}

struct Variable {
  enum class Kind : uint8_t {
    work_item,  // its id in its workgroup, by dimension
    workgroup,  // likewise
    counter,    // how often a loop has gone round, by its first block
    derived,    // from those, as by a shift; by the instruction that made it
    data,       // likewise, from what is not known
  };
  Kind kind = Kind::work_item;
  uint32_t number = 0;

  auto operator<=>(const Variable&) const = default;
};

// One that grows too large or too long becomes any number at all.
class Sum {
 public:
  struct Term {
    Variable variable;
    int64_t factor = 0;

    bool operator==(const Term&) const = default;
  };

  Sum(Wide value = 0) : rest{value, value} {}                 // NOLINT(*-explicit-*)
  Sum(const Interval& values) : rest(values) {}               // NOLINT(*-explicit-*)
  Sum(Term term) : terms_{term}, count_(term.factor != 0) {}  // NOLINT(*-explicit-*)

  // By variable.
  std::span<const Term> terms() const { return {terms_.data(), count_}; }
  int64_t factor_of(Variable variable) const;
  bool has(Variable::Kind kind) const;
  bool is_constant() const { return count_ == 0 && rest.is_exact(); }

  bool operator==(const Sum& other) const {
    return rest == other.rest && std::ranges::equal(terms(), other.terms());
  }
  Sum operator+(const Sum& other) const;
  Sum operator-(const Sum& other) const { return *this + other * -1; }
  Sum operator*(Wide factor) const;
  // The terms that `factor_for(term)` does not make 0, with those factors, and no rest.
  template <class FactorFor>
  Sum with_factors(const FactorFor& factor_for) const {
    Sum result;
    for (const Term& term : terms()) result.append(term.variable, factor_for(term));
    return result;
  }

  Interval rest;  // what is added to the terms

 private:
  bool append(Variable variable, Wide factor);

  std::array<Term, 8> terms_{};
  size_t count_ = 0;
};

}  // namespace hsarr::gpu
