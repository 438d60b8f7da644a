// A search's findings in words.
#include <fmt/format.h>
#include <hsarr/api/value.h>

#include <algorithm>

#include "core/inspect/names.h"
#include "core/schedule/search.h"

namespace hsarr::schedule {
namespace {

// Of a longer run, only the steps around its first departures, and its last ones.
constexpr size_t kMostStepsShown = 40;
constexpr size_t kMostDeparturesShown = 10;
constexpr size_t kStepsAround = 3;
constexpr size_t kLastSteps = 5;

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string option_text(const Step& step, size_t option, inspect::Names& names) {
  std::string text = api::printable(step.options[option].text);
  if (const size_t at = text.find('@'); at != std::string::npos) text.replace(at, 1, ": ");
  const auto where = std::ranges::find(step.whereabouts, option, &Whereabouts::option);
  if (where == step.whereabouts.end()) return text;
  std::vector<inspect::Place> calls;
  for (const auto& [library, address] : where->calls) calls.push_back({library, address});
  const std::string functions = names.of_calls(calls);
  if (!where->lock.empty())
    text.insert(std::min(text.find(" ("), text.size()), " of " + where->lock);
  return text + (functions.empty() ? "" : ", " + functions);
}

std::vector<bool> steps_to_show(const std::vector<Step>& steps) {
  std::vector<bool> is_shown(steps.size(), steps.size() <= kMostStepsShown);
  size_t departures = 0;
  for (size_t at = 0; at < steps.size(); ++at) {
    if (at + kLastSteps >= steps.size()) is_shown[at] = true;
    if (steps[at].chosen == 0 || ++departures > kMostDeparturesShown) continue;
    const size_t end = std::min(at + kStepsAround + 1, steps.size());
    for (size_t near = at - std::min(at, kStepsAround); near < end; ++near) is_shown[near] = true;
  }
  return is_shown;
}

std::string list_of(const std::set<std::string>& unordered) {
  std::string text;
  for (const std::string& what : unordered) text += "\n  " + api::printable(what);
  return text;
}

}  // namespace

std::string explain(const Failure& failure) {
  const Trace& trace = failure.outcome.trace;
  const std::vector<Step> steps = trace.steps();
  const size_t departures =
      std::ranges::count_if(steps, [](const Step& step) { return step.chosen != 0; });
  std::string text = fmt::format("Schedule {} fails. It has {} from the default order:\n",
                                 failure.run, counted(departures, "departure"));
  const std::vector<bool> is_shown = steps_to_show(steps);
  inspect::Names names;
  for (size_t at = 0; at < steps.size(); ++at) {
    const Step& step = steps[at];
    if (!is_shown[at]) {
      if (at == 0 || is_shown[at - 1]) text += "    ...\n";
      continue;
    }
    text += fmt::format("  {} {}. {}", step.chosen == 0 ? ' ' : '*', at + 1,
                        option_text(step, step.chosen, names));
    if (step.chosen != 0) {
      text += trace.has_threads ? "\n      instead of " : ", instead of: ";
      text += option_text(step, 0, names);
    }
    text += '\n';
  }
  text += failure.outcome.output;
  if (!failure.repeats)
    text += "It passed when it was run again, so something besides the schedule decides.\n";
  if (!trace.unordered.empty())
    text += "It may not repeat, since this was not ordered:" + list_of(trace.unordered) + "\n";
  return text;
}

std::string coverage(const Findings& findings, const Bounds& bounds) {
  if (findings.is_exhaustive()) {
    return findings.runs == 1 ? "there is only one schedule, and it passes"
                              : fmt::format("all {} schedules pass", findings.runs);
  }
  std::vector<std::string> tried;
  if (const size_t systematic = findings.runs - findings.random_runs) {
    const size_t whole = std::max<size_t>(findings.whole_levels, 1) - 1;
    const std::string bound = counted(bounds.preemptions, "preemption");
    std::string text = fmt::format("{} systematic, ", systematic);
    if (!findings.hit_limit) {
      text += "which are all that it can tell apart";
    } else if (!findings.ran_out && !findings.hit_departures) {
      text += "which are all with at most " + bound;
    } else if (whole == 0) {
      text += "which are only some of those with 1 departure";
    } else {
      text += "among them all with at most " + counted(whole, "departure");
      if (whole > bounds.preemptions) text += " and " + bound;
    }
    tried.push_back(text);
  }
  if (findings.random_runs != 0) {
    tried.push_back(fmt::format("{} random, with the seeds {}-{}", findings.random_runs,
                                bounds.first_seed, bounds.first_seed + findings.random_runs - 1));
  }
  std::string text = fmt::format(
      "the search is not exhaustive. It tried {}, and none fails: {}. The default order has {}",
      counted(findings.runs, "schedule"), fmt::join(tried, "; "), counted(findings.steps, "step"));
  if (!findings.unordered.empty()) text += ". This was not ordered:" + list_of(findings.unordered);
  return text;
}

}  // namespace hsarr::schedule
