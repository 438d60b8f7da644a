// hsarr trim: a smaller or less private copy of a log.
#include "core/analysis/trim/trim.h"

#include <fmt/format.h>
#include <hsarr/api/process.h>

#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/output.h"
#include "cli/output_file.h"

namespace hsarr::cli {

int trim(const TrimOptions& options) {
  ProgressBar progress;
  analysis::Input input(options.log, progress.callback());
  OutputFile output(options.output, options.log);
  analysis::Trimmed kept;
  try {
    kept = analysis::trim_log(
        input, {options.dispatches.value_or(UINT64_MAX), options.scrub, !options.no_data},
        output.draft());
  } catch (const analysis::WriteError& error) {
    output.fail(error.what());
  }
  const uint64_t size = std::filesystem::file_size(output.draft());
  output.commit();
  if (options.json) {
    print_json({{"calls", kept.calls},
                {"dispatches", kept.dispatches},
                {"cut", kept.is_cut},
                {"code_changed", kept.has_changed_code},
                {"file_size", size}});
  } else {
    print(fmt::format("{}: {}{} and {}, in {}.\n", api::printable(options.output),
                      kept.is_cut ? "the first " : "all ", count_text(kept.calls, "call"),
                      count_text(kept.dispatches, "dispatch"), size_text(size)));
    if (kept.has_changed_code) {
      print("Paths were taken out of its code objects, so it serves `play`, but not `replay`.\n");
    }
  }
  const int status = finish_reading(input.reader());
  if (kept.unknown_records != 0) {
    report(fmt::format("left out {} of functions that this hsarr does not know. Upgrade it.",
                       count_text(kept.unknown_records, "record")));
  }
  return kept.unknown_records != 0 ? kExitFindings : status;
}

}  // namespace hsarr::cli
