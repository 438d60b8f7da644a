// The commands. Each returns its exit status, and throws std::runtime_error, with a message for the
// user, if it cannot do its job.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace hsarr::schedule {
class RunFile;
}

namespace hsarr::cli {

using Words = std::vector<std::string>;

constexpr int kExitFindings = 1;
constexpr int kExitReaderTrouble = 2;

// Of a recording over the driver stand-in.
struct Emulation {
  bool is_wanted = false;
  uint64_t gpus = 1;
  std::optional<uint64_t> seed;
};
struct RecordOptions {
  std::string output;
  std::optional<std::string> memory;
  bool exact = false;
  Emulation emulation;
  Words program;
};
int record(const RecordOptions& options);
// What record() throws if the program ran, but the recorder never attached to it.
struct NothingRecorded : std::runtime_error {
  NothingRecorded(const std::string& message, int programs)
      : std::runtime_error(message), status(programs) {}
  int status;
};

// What every command that runs on the simulator takes.
struct SimulatorOptions {
  Words tools;
  Words faults;
  std::optional<uint64_t> seed;
  bool paced = false;
  bool execute = false;
  std::optional<std::string> rocm;
  Words environment;  // NAME=VALUE
  std::optional<std::string> schedule;
  schedule::RunFile* run_of_search = nullptr;  // in its place
  Words program;
};
struct ReplayRequest {
  std::string log;
  bool exact = false;
  bool strict = false;
  Words suppressions;
};
int replay(const ReplayRequest& request, const SimulatorOptions& options);
// For a log that is absent: a process that opens the runtime ends with kExitTrouble.
int replay_nothing(const std::string& log, const SimulatorOptions& options);
int play(const std::string& log, const SimulatorOptions& options);
int run(const std::optional<std::string>& machine, const SimulatorOptions& options);

struct SearchOptions {
  std::optional<std::string> machine;
  ReplayRequest replay;  // with no log for the simulator alone
  uint64_t runs = 1000;
  uint64_t jobs = 1;
  uint64_t preemptions = 2;
  std::string strategy = "both";
  std::optional<std::string> seeds;
  std::optional<uint64_t> timeout;
};
int search(const SearchOptions& search, const SimulatorOptions& options);

struct TestOptions {
  std::string folder;
  std::optional<std::string> name;
  bool exact = false;
  Emulation emulation;
  Words suppressions;
};
int test(const TestOptions& test, const SimulatorOptions& options);

struct DumpOptions {
  std::string log;
  bool json = false;
  bool callbacks = false;
  bool beneath_tools = false;
  Words functions;
  Words threads;
  Words objects;
  bool only_failed = false;
  std::string calls;
};
int dump(const DumpOptions& options);

int stats(const std::string& log, bool json);

struct CheckOptions {
  std::string log;
  bool json = false;
  Words suppressions;
};
int check(const CheckOptions& options);

struct DiffOptions {
  std::string first;
  std::string second;
  bool json = false;
  Words ignored;
  Words suppressions;
};
int diff(const DiffOptions& options);

struct ExportOptions {
  std::string log;
  std::string output;
  std::string calls;
};
int export_trace(const ExportOptions& options);

struct TrimOptions {
  std::string log;
  std::string output;
  std::optional<uint64_t> dispatches;
  bool scrub = false;
  bool no_data = false;
  bool json = false;
};
int trim(const TrimOptions& options);

int print_machine(const std::string& machine);

}  // namespace hsarr::cli
