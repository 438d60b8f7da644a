// hsarr record. Each process writes a raw log in a private folder beside LOG, and links it to its
// public name once it has attached; so a run that records nothing leaves an earlier log as it was.
// Afterwards each log is finished, and replaces its raw form in one rename.
#include <fmt/core.h>
#include <hsarr/api/hsa.h>
#include <hsarr/api/process.h>
#include <hsarr/api/value.h>
#include <unistd.h>

#include <csignal>

#include "cli/launcher.h"
#include "core/capture/process_identity.h"
#include "core/capture/variables.h"
#include "core/log/family.h"
#include "core/log/finish.h"

namespace hsarr::cli {
namespace {

namespace fs = std::filesystem;

// From ROCm 6 on, tools that are found by priority load after all listed ones, and listing the
// recorder would move it beneath them. ROCm 5.2 has no priorities.
constexpr bool kMustListRecorder = HSA_API_TABLE_MAJOR_VERSION < 2;

[[noreturn]] void cannot_write(const std::string& output, std::string_view cause) {
  throw std::runtime_error(fmt::format("cannot write the log '{}': {}. Give -o another path.",
                                       api::printable(output), cause));
}

fs::path writable_path(const std::string& output) {
  std::error_code error;
  fs::path path = fs::weakly_canonical(fs::absolute(output, error), error);
  if (error) cannot_write(output, error.message());
  if (!path.has_filename() || (fs::exists(path) && !fs::is_regular_file(path))) {
    cannot_write(output, "it is not a regular file");
  }
  if (fs::exists(path) && access(path.c_str(), W_OK) != 0)
    cannot_write(output, std::strerror(errno));
  return path;
}

PrivateFolder staging_folder_for(const fs::path& log) try {
  return PrivateFolder(log.parent_path() / ".hsarr-recording-");
} catch (const std::system_error& error) {
  cannot_write(log, error.code().message());
}

// Returns whether the log ended up finished under its public name.
bool finish(const fs::path& raw, const fs::path& published) {
  const fs::path finished = raw.string() + ".finished";
  try {
    log::finish(raw, finished);
    fs::rename(finished, published);
    return true;
  } catch (const std::runtime_error& error) {
    std::error_code ignored;
    fs::rename(raw, published, ignored);
    report(
        fmt::format("cannot compress the log '{}': {}. It is left in its raw form, which every "
                    "command reads.",
                    api::printable(published.string()), api::printable(error.what())));
    return false;
  }
}

}  // namespace

int record(const RecordOptions& options) {
  const fs::path log =
      writable_path(log::path_for_rank(options.output, capture::rank_of_this_process()));
  const PrivateFolder staging = staging_folder_for(log);
  const std::string raw = staging.path() / "log";

  const Launcher launcher;
  Launcher::set(capture::kOutputVariable, raw);
  Launcher::set(capture::kPublishVariable, log);
  if (options.memory) Launcher::set(capture::kMemoryVariable, *options.memory);
  // Without this, ROCr skips every classic tool once rocprofiler-register has taken the table.
  Launcher::set("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "1");
  if (options.exact || capture::wants_turns()) launcher.take_turns();
  launcher.preload("libhsarr-recorder.so");
  Launcher::add_tools(
      {launcher.installed("libhsarr-recorder-tap.so")},
      kMustListRecorder ? Words{launcher.installed("libhsarr-recorder.so")} : Words{});
  const Ending ending = launcher.run(options.program);
  if (!ending.started) return ending.status;

  if (!fs::exists(raw)) {
    if (ending.is_verdict) return ending.status;
    throw std::runtime_error(fmt::format(
        "nothing was recorded: the recorder never attached to '{}', which ended with status {}. "
        "Either it never opened the HSA runtime, or hsa_init found no driver. Record on a machine "
        "where `rocminfo` works, and keep LD_PRELOAD and HSA_TOOLS_LIB in the program's "
        "environment.",
        api::printable(options.program.front()), ending.status));
  }
  std::signal(SIGXFSZ, SIG_IGN);
  bool all_finished = true;
  std::string suffix;
  for (int processes = 1; fs::exists(raw + suffix); suffix = fmt::format(".{}", processes++)) {
    all_finished &= finish(raw + suffix, log.string() + suffix);
  }
  return all_finished ? ending.status : kExitTrouble;
}

}  // namespace hsarr::cli
