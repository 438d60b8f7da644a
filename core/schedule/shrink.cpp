// Shortening a schedule that fails.
#include <algorithm>

#include "core/schedule/search.h"

namespace hsarr::schedule {
namespace {

constexpr size_t kMostShrinkingRuns = 300;
// With more, a seed is the shorter way to write it.
constexpr size_t kMostDeparturesWritten = 40;

using Loose = std::vector<std::pair<std::string, std::string>>;

Loose loose_departures(const Trace& trace) {
  Loose departures;
  for (const Step& step : trace.steps()) {
    if (step.chosen == 0) continue;
    const std::string& option = step.options[step.chosen].text;
    departures.emplace_back(step.anchor, trace.has_threads ? actor_of(option) : option);
  }
  return departures;
}

// Leaves out ever smaller stretches, last first. Dropping one departure renumbers the later steps,
// so those are found by their anchors.
Trace shrunk(Trace failing, const Runner& runner) {
  Loose departures = loose_departures(failing);
  size_t runs = 0;
  for (size_t stretch = std::max<size_t>(departures.size() / 2, 1); stretch > 0;) {
    bool is_shorter = false;
    for (size_t end = departures.size(); end > 0 && runs < kMostShrinkingRuns; ++runs) {
      const size_t start = end - std::min(end, stretch);
      Plan plan{{failing.has_threads}};
      for (size_t at = 0; at < departures.size(); ++at) {
        if (at < start || at >= end) plan.loose.insert(departures[at]);
      }
      Outcome outcome = runner(plan)();
      Loose taken =
          outcome.failed() && !outcome.has_hung ? loose_departures(outcome.trace) : departures;
      if (taken.size() < departures.size()) {
        departures = std::move(taken);
        failing = std::move(outcome.trace);
        is_shorter = true;
      }
      end = std::min(start, departures.size());
    }
    if (stretch > 1 || !is_shorter) stretch /= 2;
  }
  return failing;
}

}  // namespace

void shorten(Failure& failure, const Runner& runner) {
  const Schedule found = failure.schedule;
  const Trace& trace = failure.outcome.trace;
  // One that the systematic search found has no shorter kin, and each hang costs the time limit.
  const bool shrinks = found.seed && trace.is_whole && !failure.outcome.has_hung;
  const Schedule shortest = shrinks ? shrunk(trace, runner).departures() : trace.departures();
  const bool is_short = trace.is_whole && (!found.has_threads ||
                                           shortest.departures.size() <= kMostDeparturesWritten);
  failure.schedule = is_short ? shortest : found;
  if (!found.has_threads && !found.seed) return;
  if (failure.outcome.has_hung) return;
  for (const Schedule& schedule : {Schedule(failure.schedule), found}) {
    Outcome outcome = runner({.schedule = schedule, .detail = Detail::whereabouts})();
    failure.repeats = outcome.failed() && outcome.trace.misfit.empty();
    if (!failure.repeats) continue;
    failure.schedule = schedule;
    failure.outcome = std::move(outcome);
    return;
  }
}

}  // namespace hsarr::schedule
