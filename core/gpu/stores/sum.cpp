#include "core/gpu/stores/sum.h"

namespace hsarr::gpu {
namespace {

// Their product fits in a Wide.
constexpr Wide kLargestFactor = Wide{1} << 46;
constexpr Interval kAny{-(Wide{1} << 80), Wide{1} << 80};

bool fits(const Interval& rest) { return rest.least >= kAny.least && rest.most <= kAny.most; }
bool fits(Wide factor) { return factor >= -kLargestFactor && factor <= kLargestFactor; }

}  // namespace

bool Sum::append(Variable variable, Wide factor) {
  if (factor == 0) return true;
  if (count_ == terms_.size() || !fits(factor)) return false;
  terms_[count_++] = {variable, static_cast<int64_t>(factor)};
  return true;
}

int64_t Sum::factor_of(Variable variable) const {
  const std::span<const Term> all = terms();
  const auto found = std::ranges::find(all, variable, &Term::variable);
  return found == all.end() ? 0 : found->factor;
}

bool Sum::has(Variable::Kind kind) const {
  return std::ranges::any_of(terms(), [&](const Term& term) { return term.variable.kind == kind; });
}

Sum Sum::operator+(const Sum& other) const {
  Sum sum(Interval{rest.least + other.rest.least, rest.most + other.rest.most});
  for (size_t i = 0, j = 0; i < count_ || j < other.count_;) {
    const bool is_own =
        j == other.count_ || (i < count_ && terms_[i].variable < other.terms_[j].variable);
    const Variable variable = is_own ? terms_[i].variable : other.terms_[j].variable;
    Wide factor = is_own ? 0 : other.terms_[j++].factor;
    if (i < count_ && terms_[i].variable == variable) factor += terms_[i++].factor;
    if (!sum.append(variable, factor)) return kAny;
  }
  return fits(sum.rest) ? sum : kAny;
}

Sum Sum::operator*(Wide factor) const {
  if (!fits(factor) || !fits(rest)) return kAny;
  const Wide first = rest.least * factor;
  const Wide last = rest.most * factor;
  Sum product(Interval{std::min(first, last), std::max(first, last)});
  for (const Term& term : terms()) {
    if (!product.append(term.variable, term.factor * factor)) return kAny;
  }
  return fits(product.rest) ? product : kAny;
}

}  // namespace hsarr::gpu
