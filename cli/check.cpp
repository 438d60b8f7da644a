// hsarr check: a log's findings, one a line.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/output.h"
#include "core/analysis/check/suppressions.h"

namespace hsarr::cli {
namespace {

Json finding_json(const analysis::Finding& finding) {
  return {{"kind", finding.kind_name()},
          {"object", text_or_null(finding.object)},
          {"call", number_or_null(finding.call)},
          {"lineage", text_or_null(finding.lineage)},
          {"text", json_text(finding.text)}};
}

}  // namespace

int check(const CheckOptions& options) {
  analysis::Suppressions suppressions;
  for (const std::string& source : options.suppressions) suppressions.add(source);
  ProgressBar progress;
  analysis::Input input(options.log, progress.callback());
  uint64_t shown = 0;
  uint64_t suppressed = 0;
  bool has_leaks = false;
  const analysis::CheckedLog log = analysis::check_log(input, [&](const analysis::Finding& found) {
    if (suppressions.cover(found)) return void(++suppressed);
    ++shown;
    has_leaks |= found.kind == analysis::Finding::Kind::leak;
    if (options.json) return print_json(finding_json(found));
    print(styled(Style::red, found.kind_name()) + ": " + found.text + '\n');
  });
  if (!options.json) {
    print(fmt::format("{} in {}{}.\n", shown == 0 ? "No findings" : count_text(shown, "finding"),
                      count_text(log.calls, "call"),
                      suppressed == 0 ? "" : fmt::format("; {} suppressed", suppressed)));
    if (has_leaks && log.uses_hip && options.suppressions.empty()) {
      print("HIP keeps objects of its own to the end. `--suppress hip` hides those.\n");
    }
  }
  finish_output();
  return shown == 0 ? 0 : kExitFindings;
}

}  // namespace hsarr::cli
