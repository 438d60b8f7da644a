#include "core/schedule/schedule.h"

#include <fmt/format.h>

#include <stdexcept>
#include <vector>

#include "core/base/text.h"

namespace hsarr::schedule {
namespace {

// Each says whether the part is well formed.
bool add_seed(Schedule& schedule, std::string_view part) {
  const auto value = parse_number(take_until(part, '/'));
  const auto span = parse_number(part);
  if (!value || !span || schedule.seed || !schedule.departures.empty()) return false;
  schedule.seed = {*value, *span};
  return true;
}

bool add_departure(Schedule& schedule, std::string_view part) {
  if (part.find(':') == std::string_view::npos || schedule.seed) return false;
  const size_t step = parse_number(trimmed(take_until(part, ':'))).value_or(0);
  return step != 0 && schedule.departures.emplace(step, trimmed(part)).second;
}

}  // namespace

std::string to_text(const Schedule& schedule) {
  std::vector<std::string> parts;
  if (schedule.has_threads) parts.emplace_back("threads");
  if (const auto& seed = schedule.seed)
    parts.push_back(fmt::format("seed={}/{}", seed->value, seed->span));
  for (const auto& [step, option] : schedule.departures)
    parts.push_back(fmt::format("{}:{}", step, option));
  return parts.empty() ? "default" : fmt::format("{}", fmt::join(parts, ";"));
}

Schedule parse(std::string_view text, std::string_view source) {
  Schedule schedule;
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  text = trimmed(text);
  if (lower_case(text) == "default") return schedule;
  for (bool is_first = true; is_first || !text.empty(); is_first = false) {
    const std::string_view part = trimmed(take_until(text, ';'));
    const std::string word = lower_case(part.substr(0, 8));
    if (is_first && word == "threads") {
      schedule.has_threads = true;
    } else if (!(word.starts_with("seed=") ? add_seed(schedule, part.substr(5))
                                           : add_departure(schedule, part))) {
      throw std::invalid_argument(fmt::format(
          "bad {} at {}: write 'default', or STEP:EVENT;STEP:EVENT with each step once, "
          "counted from 1, after 'threads;' if the search ordered threads",
          source, in_quotes(part)));
    }
  }
  return schedule;
}

}  // namespace hsarr::schedule
