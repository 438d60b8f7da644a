// hsarr record. Each process writes a raw log in a private folder beside LOG, and links it to its
// public name once it has attached; so a run that records nothing leaves an earlier log as it was.
// Afterwards each log is finished, and replaces its raw form in one rename. The launcher has done
// most of the compressing by then, if there is a core for it.
#include <fmt/format.h>
#include <hsarr/api/process.h>
#include <hsarr/api/value.h>
#include <sched.h>
#include <unistd.h>

#include <fstream>

#include "cli/launcher.h"
#include "core/base/variables.h"
#include "core/log/early_frames.h"
#include "core/log/family.h"
#include "core/log/finish.h"
#include "core/log/process_identity.h"
#include "core/log/reader.h"

namespace hsarr::cli {
namespace {

namespace fs = std::filesystem;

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

std::string numbered(const std::string& path, size_t process) {
  return process == 0 ? path : fmt::format("{}.{}", path, process);
}

using EarlyLogs = std::map<std::string, log::EarlyFrames>;  // by raw path

// The kernel's count of runnable threads includes this one.
bool is_a_core_free() {
  double average = 0;
  int runnable = 0;
  std::ifstream("/proc/loadavg") >> average >> average >> average >> runnable;
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) != 0 || runnable <= CPU_COUNT(&cores);
}

// Returns whether there was anything to do.
bool compress_early(const std::string& raw, EarlyLogs& logs) {
  constexpr size_t kMostLogs = 16;  // each keeps two files open
  const std::string next = numbered(raw, logs.size());
  if (logs.size() < kMostLogs && access(next.c_str(), F_OK) == 0)
    logs.try_emplace(next, next, is_a_core_free);
  bool has_advanced = false;
  for (auto& [path, frames] : logs) has_advanced |= frames.advance();
  return has_advanced;
}

struct RawLog {
  std::string path;
  bool has_stopped;
};

// Leaves out the file of a process that died before it had written its header.
std::vector<RawLog> find_raw_logs(const std::string& raw, const std::string& published) {
  std::vector<RawLog> logs;
  for (size_t process = 0; fs::exists(numbered(raw, process)); ++process) {
    const std::string path = numbered(raw, process);
    try {
      logs.push_back({path, log::Reader(path).header().write_error != 0});
    } catch (const log::Error&) {
      continue;
    }
    // Its number changes, to close the gap.
    std::error_code ignored;
    if (logs.size() <= process && fs::equivalent(path, numbered(published, process), ignored)) {
      fs::rename(numbered(published, process), numbered(published, logs.size() - 1), ignored);
    }
  }
  return logs;
}

// Returns whether the recording is whole, and now finished in place of its raw form.
bool finish(const RawLog& raw, const EarlyLogs& early, const std::string& published) try {
  const auto frames = early.find(raw.path);
  log::finish(raw.path, raw.path + ".finished", frames == early.end() ? nullptr : &frames->second);
  fs::rename(raw.path + ".finished", raw.path);
  return !raw.has_stopped;
} catch (const std::runtime_error& error) {
  std::error_code ignored;
  fs::remove(raw.path + ".finished", ignored);
  // Otherwise the recorder has named the cause already.
  if (!raw.has_stopped) {
    report(
        fmt::format("cannot compress the log '{}': {}. It is left in its raw form, which every "
                    "command reads.",
                    api::printable(published), api::printable(error.what())));
  }
  return false;
}

bool finish_and_publish(const std::vector<RawLog>& logs, const EarlyLogs& early,
                        const std::string& published) {
  bool are_whole = true;
  for (size_t i = 0; i < logs.size(); ++i)
    are_whole &= finish(logs[i], early, numbered(published, i));
  // All together, so that of two recordings to one name the later gets every name.
  for (size_t i = 0; i < logs.size(); ++i) fs::rename(logs[i].path, numbered(published, i));
  return are_whole;
}

void use_standin(const Launcher& launcher, const Emulation& emulation) {
  if (HSARR_RECORDER_ONLY != 0) {
    throw std::runtime_error(
        "this hsarr has no driver stand-in. Use one that was built without HSARR_RECORDER_ONLY.");
  }
  launcher.preload("libhsarr-standin.so");
  launcher.use_shims();
  Launcher::set("KFD_STANDIN_GPUS", std::to_string(emulation.gpus));
  if (emulation.seed) Launcher::set("KFD_STANDIN_SEED", std::to_string(*emulation.seed));
}

}  // namespace

int record(const RecordOptions& options) {
  const fs::path log =
      writable_path(log::path_for_rank(options.output, log::rank_of_this_process()));
  const PrivateFolder staging = staging_folder_for(log);
  const std::string raw = staging.path() / "log";

  Launcher launcher;
  Launcher::set(kOutputVariable, raw);
  Launcher::set(kPublishVariable, log);
  if (options.memory) Launcher::set(kMemoryVariable, *options.memory);
  if (options.emulation.is_wanted) use_standin(launcher, options.emulation);
  if (options.exact || wants_turns()) launcher.take_turns();
  launcher.preload("libhsarr-recorder.so");
  Launcher::add_tools({launcher.installed("libhsarr-recorder-tap.so")},
                      {launcher.installed("libhsarr-recorder-top.so")});
  EarlyLogs early;
  const Ending ending = launcher.run(
      options.program, [&] { return !fs::exists(raw); },
      [&] { return compress_early(raw, early); });
  if (!ending.started) return ending.status;

  const std::vector<RawLog> logs = find_raw_logs(raw, log);
  if (logs.empty()) {
    if (ending.is_verdict) return ending.status;
    throw NothingRecorded(
        fmt::format(
            "nothing was recorded: the recorder never attached to '{}', which ended with status "
            "{}. "
            "Either it never opened the HSA runtime, or hsa_init found no driver. Record on a "
            "machine "
            "where `rocminfo` works or with --emulate, and keep LD_PRELOAD and HSA_TOOLS_LIB in "
            "the program's "
            "environment.",
            api::printable(options.program.front()), ending.status),
        ending.status);
  }
  return finish_and_publish(logs, early, log) ? ending.status : kExitTrouble;
}

}  // namespace hsarr::cli
