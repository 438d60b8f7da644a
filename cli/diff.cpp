// hsarr diff: what two runs did differently.
#include <fmt/format.h>
#include <hsarr/api/process.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/output.h"
#include "core/analysis/diff/difference.h"

namespace hsarr::cli {
namespace {

using analysis::Comparison;
using analysis::Difference;

constexpr size_t kMostShown = 10;

// Both are in the order of Comparison::Calls.
constexpr const char* kCallRuleNames[] = {"ignored", "in-order", "by-number",
                                          "failures-and-allocations"};
constexpr const char* kCallRuleTexts[] = {"", " and the calls, in order,",
                                          " and the calls, in any order,",
                                          " and HIP's failed calls and allocations"};

void print_difference(const Difference& difference) {
  const std::string heading =
      difference.is_certain
          ? fmt::format("The {} differs.", difference.subject)
          : fmt::format("Note: the {} differs, perhaps only by addresses, stale memory or timing.",
                        difference.subject);
  print(styled(difference.is_certain ? Style::bold : Style::faint, heading) + '\n');
  for (const size_t i : {0, 1}) {
    const Difference::Side& side = difference.sides[i];
    const std::string place =
        side.lineage.empty()
            ? ""
            : fmt::format("call {} on thread {}: ", side.call, api::printable(side.lineage));
    print(
        styled(i == 0 ? Style::red : Style::green,
               fmt::format("  {}: {}{}", "AB"[i], place, side.text.empty() ? "none" : side.text)) +
        '\n');
  }
  if (const auto& field = difference.field) {
    print(fmt::format("  first difference: {} is {} in A, and {} in B\n", field->field,
                      field->expected, field->actual));
    if (!difference.is_certain && !field->suppression.empty()) {
      print(fmt::format("  for --suppress FILE: {}\n", field->suppression));
    }
  }
}

Json difference_json(const Difference& difference) {
  const analysis::FieldDifference field = difference.field.value_or(analysis::FieldDifference());
  const auto side_json = [](const Difference::Side& side, const std::string& value) -> Json {
    if (side.text.empty()) return nullptr;
    return {{"call", number_or_null(side.call)},
            {"lineage", text_or_null(side.lineage)},
            {"text", json_text(side.text)},
            {"value", text_or_null(value)}};
  };
  return {{"subject", json_text(difference.subject)},
          {"certain", difference.is_certain},
          {"field", text_or_null(field.field)},
          {"a", side_json(difference.sides[0], field.expected)},
          {"b", side_json(difference.sides[1], field.actual)}};
}

}  // namespace

int diff(const DiffOptions& options) {
  const auto is_ignored = [&](const char* part) {
    return std::ranges::count(options.ignored, part) != 0;
  };
  analysis::DiffScope scope{!is_ignored("calls"), !is_ignored("data")};
  for (const std::string& file : options.suppressions) scope.suppressions.add_file(file);
  ProgressBar progress;
  const Comparison found =
      analysis::compare_logs({options.first, options.second}, scope, progress.callback());
  const bool is_equal = std::ranges::none_of(found.differences, &Difference::is_certain);
  const auto rule = static_cast<size_t>(found.calls_compared);
  if (options.json) {
    Json differences = Json::array();
    for (const Difference& one : found.differences) differences.push_back(difference_json(one));
    print_json(
        {{"equal", is_equal}, {"calls", kCallRuleNames[rule]}, {"differences", differences}});
  } else {
    const size_t certain = std::ranges::count_if(found.differences, &Difference::is_certain);
    const size_t shown = is_equal ? found.differences.size() : certain;
    std::for_each_n(found.differences.begin(), std::min(shown, kMostShown), print_difference);
    if (shown > kMostShown) print(fmt::format("--json lists {} more.\n", shown - kMostShown));
    if (is_equal) {
      print(fmt::format("The runs are equal: {} of work{} were compared.\n",
                        count_text(found.works, "piece"), kCallRuleTexts[rule]));
    }
  }
  finish_output();
  for (const std::string& problem : found.problems) report(problem);
  return is_equal && !found.is_damaged ? 0 : kExitFindings;
}

}  // namespace hsarr::cli
