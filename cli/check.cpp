// hsarr check: a log's findings, one a line.
#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/output.h"
#include "core/analysis/check/suppressions.h"

namespace hsarr::cli {
namespace {

std::string finding_json(const analysis::Finding& finding) {
  JsonObject object;
  object.text("kind", finding.kind_name()).text_or_null("object", finding.object);
  object.number_or_null("call", finding.call).text_or_null("lineage", finding.lineage);
  return object.text("text", finding.text).str();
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
    print((options.json ? finding_json(found)
                        : styled(Style::red, found.kind_name()) + ": " + found.text) +
          '\n');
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
