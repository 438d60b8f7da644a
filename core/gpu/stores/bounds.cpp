#include "core/gpu/stores/bounds.h"

#include <numeric>

namespace hsarr::gpu {
namespace {

constexpr size_t kMostLimits = 24;
// No loop goes round more often.
constexpr int64_t kEndless = int64_t{1} << 40;

Wide divided_down(Wide number, Wide divisor) {
  return (number >= 0 ? number : number - divisor + 1) / divisor;
}

}  // namespace

const Bounds::Range* Bounds::find(Variable variable) const {
  const auto found = std::ranges::lower_bound(ranges_, variable, {}, &Range::variable);
  return found != ranges_.end() && found->variable == variable ? &*found : nullptr;
}

void Bounds::define(Variable variable, Interval range) {
  ranges_.insert(std::ranges::lower_bound(ranges_, variable, {}, &Range::variable),
                 {variable, static_cast<int64_t>(range.least), static_cast<int64_t>(range.most)});
}

void Bounds::forget(Variable variable) {
  std::erase_if(ranges_, [&](const Range& range) { return range.variable == variable; });
  std::erase_if(limits_, [&](const Sum& limit) { return limit.factor_of(variable) != 0; });
}

void Bounds::count_up(Variable counter) {
  for (Range& range : ranges_) {
    if (range.variable == counter) range = {counter, range.least + 1, range.most + 1};
  }
  for (Sum& limit : limits_) limit = limit - limit.factor_of(counter);
}

Interval Bounds::roughly(const Sum& sum) const {
  Interval total = sum.rest;
  for (const auto [variable, factor] : sum.terms()) {
    const Range* const found = find(variable);
    const Range range = found ? *found : Range{variable, -kEndless, kEndless};
    total.least += Wide{factor} * (factor > 0 ? range.least : range.most);
    total.most += Wide{factor} * (factor > 0 ? range.most : range.least);
  }
  return total;
}

// Taking away a multiple of a limit can only add, so what is left bounds the sum too.
Wide Bounds::most_of(Sum sum) const {
  Wide most = roughly(sum).most;
  for (size_t round = 0; round < limits_.size(); ++round) {
    std::optional<Sum> best;
    for (const Sum& limit : limits_) {
      int64_t tried = 0;
      for (const auto [variable, factor] : limit.terms()) {
        const int64_t times = sum.factor_of(variable) / factor;
        if (times <= 0 || times == tried) continue;
        tried = times;
        const Sum left = sum - limit * times;
        if (const Wide own = roughly(left).most; own < most) {
          most = own;
          best = left;
        }
      }
    }
    if (!best) break;
    sum = *best;
  }
  return most;
}

// The ends cross on a way that no work-item takes, where that has not been noticed.
Interval Bounds::of(const Sum& sum) const {
  const Wide least = -most_of(sum * -1);
  return {least, std::max(least, most_of(sum))};
}

Bounds::Split Bounds::split(const Sum& sum, unsigned bits) const {
  const Wide span = Wide{1} << bits;
  const auto is_high = [&](const Sum::Term& term) { return (term.factor & (span - 1)) == 0; };
  Sum low =
      sum.with_factors([&](const Sum::Term& term) { return is_high(term) ? 0 : term.factor; });
  const Sum high = sum.with_factors(
      [&](const Sum::Term& term) { return is_high(term) ? Wide{term.factor} >> bits : 0; });
  low.rest = sum.rest;
  Interval range = roughly(low);
  if (range.least >> bits != range.most >> bits && !low.terms().empty()) range = of(low);
  const Interval carried{range.least >> bits, range.most >> bits};
  if (!carried.is_exact()) return {Interval{0, span - 1}, high + carried};
  return {low - carried.least * span, high + carried};
}

// In its lowest terms, and in place of a weaker one.
void Bounds::add_limit(const Sum& sum) {
  int64_t divisor = 0;
  for (const Sum::Term& term : sum.terms()) divisor = std::gcd(divisor, term.factor);
  if (divisor == 0) return;
  const Sum limit = sum.with_factors([&](const Sum::Term& term) { return term.factor / divisor; }) -
                    divided_down(-sum.rest.least, divisor);
  const auto twin = std::ranges::find_if(
      limits_, [&](const Sum& other) { return std::ranges::equal(other.terms(), limit.terms()); });
  if (twin == limits_.end()) {
    if (limits_.size() < kMostLimits) limits_.push_back(limit);
  } else if (twin->rest.least < limit.rest.least) {
    *twin = limit;
  }
}

// False if one is left empty.
bool Bounds::narrow_ranges() {
  for (const Sum& limit : limits_) {
    const Wide room = -roughly(limit).least;
    if (room < 0) return false;
    for (const auto [variable, factor] : limit.terms()) {
      const auto range = std::ranges::lower_bound(ranges_, variable, {}, &Range::variable);
      if (range == ranges_.end() || range->variable != variable) continue;
      const auto width =
          static_cast<int64_t>(std::min<Wide>(range->most - range->least, room / std::abs(factor)));
      if (factor > 0) range->most = range->least + width;
      if (factor < 0) range->least = range->most - width;
    }
  }
  // A limit that the ranges now imply is still of use if it may become a loop's, or is one.
  const bool is_in_a_first_round = std::ranges::any_of(ranges_, [](const Range& range) {
    return range.variable.kind == Variable::Kind::counter && range.most == 0;
  });
  std::erase_if(limits_, [&](const Sum& limit) {
    return !is_in_a_first_round && !limit.has(Variable::Kind::counter) && roughly(limit).most <= 0;
  });
  return true;
}

bool Bounds::assume_not_positive(const Sum& sum) {
  if (most_of(sum * -1) < 0) return false;
  add_limit(sum);
  return narrow_ranges();
}

Bounds Bounds::met_by(const Bounds& other, const Meeting& meeting) const {
  Bounds both;
  for (const Range& own : ranges_) {
    const Range* const others = other.find(own.variable);
    if (!others) continue;
    const bool is_let_go = meeting.widens() && own.variable == meeting.counter &&
                           (others->most > own.most || own.most >= kEndless);
    both.ranges_.push_back({own.variable, std::min(own.least, others->least),
                            is_let_go ? kEndless : std::max(own.most, others->most)});
  }
  const auto keep = [&](const Sum& limit, const Bounds& elsewhere) {
    if (!std::ranges::all_of(limit.terms(),
                             [&](const auto& term) { return both.has(term.variable); }))
      return;
    const Wide excess = elsewhere.most_of(limit);
    if (excess <= 0) return both.add_limit(limit);
    if (meeting.widens()) return;
    both.add_limit(limit - excess);
    // It holds after one round, and is that much looser before it.
    if (meeting.shows_steps() && &elsewhere == this && excess < kWordSpan)
      both.add_limit(limit + (Sum({*meeting.counter, 1}) - 1) * excess);
  };
  for (const Sum& limit : limits_) keep(limit, other);
  // Limits that keep coming would keep a loop from settling.
  constexpr int kRoundsThatAdd = 3;
  for (const Sum& limit : meeting.round <= kRoundsThatAdd ? other.limits() : std::span<const Sum>())
    keep(limit, *this);
  both.narrow_ranges();
  return both;
}

}  // namespace hsarr::gpu
