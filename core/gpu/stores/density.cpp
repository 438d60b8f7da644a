#include "core/gpu/stores/density.h"

#include <cstdlib>

namespace hsarr::gpu {
namespace {

using Kind = Variable::Kind;

// A limit such as x <= y leaves gaps. And one on what a variable was derived from cuts that
// variable short unseen.
bool has_plain_limits(const Sum& address, const Bounds& bounds) {
  return std::ranges::all_of(bounds.limits(), [&](const Sum& limit) {
    bool rises = false;
    bool falls = false;
    bool has_other_ids = false;
    for (const auto [variable, factor] : limit.terms()) {
      const Wide together = Wide{factor} * address.factor_of(variable);
      rises |= together > 0;
      falls |= together < 0;
      has_other_ids |= together == 0 && variable.kind <= Kind::workgroup;
    }
    return bounds.roughly(limit).most <= 0 ||
           (!(rises && falls) && !(has_other_ids && address.has(Kind::derived)));
  });
}

Wide count_of(Variable variable, const Bounds& bounds) {
  return bounds.has(variable) ? bounds.roughly(Sum({variable, 1})).width() + 1 : 1;
}

}  // namespace

Fill fill_of(const Sum& address, int size, const Bounds& bounds) {
  if (!address.rest.is_exact() || address.has(Kind::data) || !has_plain_limits(address, bounds) ||
      bounds.roughly(address).width() > UINT32_MAX) {
    return {};
  }
  std::vector<Sum::Term> terms;
  for (const Sum::Term& term : address.terms()) {
    if (count_of(term.variable, bounds) > 1) terms.push_back(term);
  }
  std::ranges::sort(terms, {}, [](const Sum::Term& term) { return std::abs(term.factor); });

  // Each term repeats what the smaller ones span. That is counted up to where the next copy would
  // start, so the fill is a share of `span`.
  Sum smaller;
  Wide tail = size;
  Wide span = size;
  Fill fill{size};
  for (const Sum::Term& term : terms) {
    const Wide period = std::max<Wide>(std::abs(term.factor), span);
    if (period > span) fill.period = period;
    tail += period - span;
    smaller = smaller + term;
    span = bounds.of(smaller).width() + tail;
    fill.bytes = (fill.bytes * span + period - 1) / period;
  }

  // A derived variable is not free of the others.
  Wide most = size;
  for (uint32_t i = 0; i < 3; ++i) {
    most = std::min(kWordSpan, most * count_of({Kind::work_item, i}, bounds) *
                                   count_of({Kind::workgroup, i}, bounds));
  }
  for (const Sum::Term& term : terms) {
    if (term.variable.kind == Kind::counter)
      most = std::min(kWordSpan, most * count_of(term.variable, bounds));
  }
  return {std::min(fill.bytes, most), fill.period};
}

}  // namespace hsarr::gpu
