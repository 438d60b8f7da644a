#include "core/schedule/follower.h"

#include <fmt/format.h>
#include <hsarr/api/faults.h>
#include <hsarr/api/process.h>

#include <algorithm>
#include <utility>

#include "core/base/text.h"

namespace hsarr::schedule {
namespace {

constexpr uint64_t kMostDrops = 3;
// Actors that keep waking one another would otherwise starve the rest.
constexpr size_t kStepsPerFairDrop = 5000;

}  // namespace

Follower::Follower(RunFile& file) : file_(file), plan_(file.plan()) {
  const std::optional<Seed>& seed = plan_.schedule.seed;
  if (!seed) return;
  random_.seed(seed->value);
  departures_left_ = seed->span;
  if (!plan_.schedule.has_threads) return;
  for (uint64_t drops = 1 + random_() % kMostDrops; drops > 0; --drops)
    drops_.insert(1 + random_() % std::max<uint64_t>(seed->span, 1));
}

size_t Follower::choose(std::span<const Option> options, std::string_view anchor, uint64_t site) {
  const size_t step = file_.step_count() + 1;
  const size_t chosen = !plan_.schedule.seed         ? as_planned(step, options, anchor)
                        : plan_.schedule.has_threads ? by_priority(step, options)
                                                     : at_random(options.size());
  file_.add_step(chosen, anchor, site, options);
  return chosen;
}

size_t Follower::as_planned(size_t step, std::span<const Option> options, std::string_view anchor) {
  if (const auto loose = plan_.loose.find(anchor); loose != plan_.loose.end()) {
    const auto is_wanted = [&](const Option& option) {
      return option.text == loose->second || actor_of(option.text) == loose->second;
    };
    return (std::ranges::find_if(options, is_wanted) - options.begin()) % options.size();
  }
  const auto departure = plan_.schedule.departures.find(step);
  if (departure == plan_.schedule.departures.end()) return 0;
  const auto found = std::ranges::find(options, departure->second, &Option::text);
  if (found != options.end()) return found - options.begin();
  if (std::exchange(has_misfit_, true)) return 0;
  std::vector<std::string> texts;
  for (const Option& option : options) texts.push_back(option.text);
  const std::string misfit =
      fmt::format("{} is not ready at step {}; did you mean '{}'?", in_quotes(departure->second),
                  step, api::nearest_name(departure->second, texts));
  if (plan_.stops_at_misfit) {
    report_and_exit(kExitTrouble, "the schedule does not fit: " + misfit +
                                      " If the program, its input or its tools have changed, "
                                      "search again.");
  }
  file_.add_misfit(misfit);
  return 0;
}

size_t Follower::at_random(size_t count) {
  const size_t chosen = departures_left_ == 0 ? 0 : random_() % count;
  if (chosen != 0) --departures_left_;
  return chosen;
}

int64_t& Follower::priority_of(std::string_view actor) {
  const auto known = priorities_.find(actor);
  if (known != priorities_.end()) return known->second;
  return priorities_.emplace(actor, 1 + random_() % INT32_MAX).first->second;
}

size_t Follower::by_priority(size_t step, std::span<const Option> options) {
  const auto highest = [&] {
    size_t best = 0;
    int64_t best_priority = INT64_MIN;
    for (size_t at = 0; at < options.size(); ++at) {
      const int64_t priority = priority_of(actor_of(options[at].text));
      if (priority <= best_priority) continue;
      best = at;
      best_priority = priority;
    }
    return best;
  };
  if (drops_.contains(step) || step % kStepsPerFairDrop == 0)
    gives_way(actor_of(options[highest()].text));
  return highest();
}

void Follower::gives_way(std::string_view actor) {
  if (plan_.schedule.seed) priority_of(actor) = --lowest_;
}

}  // namespace hsarr::schedule
