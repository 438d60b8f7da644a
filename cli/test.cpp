// hsarr test: a launcher for a test suite that already exists, in the manner of snapshot tests.
//
// Tests run side by side, and two may have the same command. So a recording is made in a private
// folder, and its files move into place under a lock on the folder of logs.
#include <fcntl.h>
#include <fmt/format.h>
#include <hsarr/api/process.h>
#include <sys/file.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "cli/launcher.h"
#include "cli/log_name.h"
#include "core/base/text.h"
#include "core/log/family.h"
#include "core/log/process_identity.h"

namespace hsarr::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kRecordVariable = "HSARR_RECORD";
// A suite's tests that use no GPU have this in place of a log.
constexpr const char* kNoLogSuffix = ".no-hsa";

enum class Recording { none, missing, all };

Recording wanted_recording() {
  const char* value = std::getenv(kRecordVariable);
  const std::string word = lower_case(trimmed(value ? value : ""));
  if (word.empty() || word == "none") return Recording::none;
  if (word == "missing") return Recording::missing;
  if (word == "all") return Recording::all;
  throw std::runtime_error(
      fmt::format("{} is {}. Set it to missing, all or none.", kRecordVariable, in_quotes(value)));
}

// CMake asks GoogleTest, Catch2 and doctest programs for their tests through the launcher too.
bool only_lists_tests(const Words& program) {
  return std::ranges::any_of(program, [](const std::string& word) {
    return word == "--gtest_list_tests" || word == "--list-tests" || word == "--list-test-cases";
  });
}

// What a folder of logs keeps for one command.
class TestLog {
 public:
  TestLog(const fs::path& folder, const std::string& name)
      : path_(folder / (name + ".hsarr")),
        own_(log::path_for_rank(path_, log::rank_of_this_process())) {}

  const fs::path& path() const { return path_; }
  bool is_logged() const { return fs::exists(own_); }
  bool uses_no_runtime() const { return fs::exists(own_ + kNoLogSuffix); }
  bool is_recorded() const { return is_logged() || uses_no_runtime(); }

  int record_anew(RecordOptions options, Recording recording) const {
    fs::create_directories(path_.parent_path());
    const PrivateFolder staging(path_.parent_path() / ".hsarr-recording-");
    options.output = staging.path() / path_.filename();
    const fs::path staged = staging.path() / fs::path(own_).filename();
    int status = 0;
    try {
      status = record(options);
    } catch (const NothingRecorded& ending) {
      // Without a driver, a test that needs the runtime looks just the same.
      if (access("/dev/kfd", R_OK | W_OK) != 0) throw;
      status = ending.status;
      std::ofstream(staged.string() + kNoLogSuffix)
          << "This command did not open the HSA runtime when it was recorded.\n";
    }
    // What was interrupted, or could not be recorded whole, replaces nothing.
    const bool is_whole =
        status != kExitTrouble && status != 128 + SIGINT && status != 128 + SIGTERM;
    if (is_whole && !fs::is_empty(staging.path())) publish(staged, recording);
    return status;
  }

 private:
  void publish(const fs::path& staged, Recording recording) const {
    const fs::path folder = path_.parent_path();
    const kj::AutoCloseFd lock(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    flock(lock.get(), LOCK_EX);
    // Another test may be replaying it by now.
    if (recording == Recording::missing && is_recorded()) return;
    fs::remove(own_);
    fs::remove(own_ + kNoLogSuffix);
    for (int process = 1; fs::remove(fmt::format("{}.{}", own_, process));) ++process;
    // The first process's log goes last, since it is the one that others look for.
    const std::vector<fs::path> files(fs::directory_iterator(staged.parent_path()), {});
    for (const fs::path& file : files) {
      if (file != staged) fs::rename(file, folder / file.filename());
    }
    if (fs::exists(staged)) fs::rename(staged, own_);
  }

  fs::path path_;
  std::string own_;  // of this rank
};

}  // namespace

int test(const TestOptions& test, const SimulatorOptions& options) {
  const Recording recording = wanted_recording();
  if (only_lists_tests(options.program)) return run(std::nullopt, options);
  if (test.name && (test.name->empty() || test.name->find('/') != std::string::npos)) {
    throw std::runtime_error(fmt::format("{} cannot name a log. Give --name a word with no slash.",
                                         in_quotes(*test.name)));
  }
  const fs::path folder = fs::absolute(test.folder);
  if (fs::exists(folder) && !fs::is_directory(folder)) {
    throw std::runtime_error(fmt::format("'{}' is no folder. Give --logs the folder of the logs.",
                                         api::printable(folder.string())));
  }
  const TestLog log(folder, test.name.value_or(log_name_of(options.program)));
  const std::string shown = api::printable(log.path().string());

  if (recording == Recording::all || (recording == Recording::missing && !log.is_recorded())) {
    return log.record_anew(
        {.exact = test.exact, .emulation = test.emulation, .program = options.program}, recording);
  }
  if (log.uses_no_runtime()) {
    const int status = replay_nothing(log.path(), options);
    if (status == kExitTrouble) {
      report(
          fmt::format("this test did not open the runtime when it was recorded, so it has no "
                      "log. Run it with {}=all on a machine with a GPU.",
                      kRecordVariable));
    }
    return status;
  }
  // One launcher may have recorded all the ranks.
  if (!log.is_logged() && !fs::exists(log.path())) {
    throw std::runtime_error(
        fmt::format("this test has no log: '{}' is not there. To record it, run the test with "
                    "{}=missing on a machine with a GPU, and keep that file with the sources.",
                    shown, kRecordVariable));
  }
  const int status = replay({log.path(), test.exact, true, test.suppressions}, options);
  if (status == kExitDiverged) {
    report(fmt::format("if that change is meant, record '{}' again: run this test with {}=all.",
                       shown, kRecordVariable));
  }
  return status;
}

}  // namespace hsarr::cli
