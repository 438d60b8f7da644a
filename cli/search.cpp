// hsarr search. Each run is a forked copy of this process, which does just what `hsarr run` or
// `hsarr replay` does.
#include "core/schedule/search.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <hsarr/api/process.h>
#include <hsarr/api/value.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>

#include "cli/launcher.h"
#include "cli/machines.h"
#include "cli/output.h"
#include "core/base/text.h"
#include "core/machine/load.h"
#include "core/schedule/command.h"

namespace hsarr::cli {
namespace {

using schedule::Verdict;

// Without --timeout, the first run has this long, and the others a multiple of what it took.
constexpr std::chrono::seconds kLimitOfFirstRun(600);
constexpr std::chrono::seconds kShortestLimit(30);
constexpr int kSlownessOfAHang = 20;

// Every run must read the same. A file can be read again, and anything else is taken for empty.
void reopen_input() {
  std::error_code unknown;
  const bool is_file = std::filesystem::is_regular_file("/proc/self/fd/0", unknown);
  dup2(open(is_file ? "/proc/self/fd/0" : "/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
}

// The status is its note.
Verdict run_once(const SearchOptions& search, SimulatorOptions options, schedule::RunFile& file) {
  setpgid(0, 0);  // so that nothing outlives the run
  reopen_input();
  options.run_of_search = &file;
  int status = kExitTrouble;
  try {
    status =
        search.replay.log.empty() ? run(search.machine, options) : replay(search.replay, options);
  } catch (const std::exception& error) {
    report(error.what());
  }
  file.add_note(std::to_string(status));
  if (status == 0) return Verdict::passed;
  // As a shell gives them.
  const bool was_killed = status > 128 && status < 128 + SIGRTMIN;
  if (status < kExitTrouble || status > 127) {
    was_killed ? std::printf("It crashed: %s.\n", strsignal(status - 128))
               : std::printf("It exited with status %d.\n", status);
  }
  return Verdict::failed;
}

std::string command_to_repeat(const SearchOptions& search, const SimulatorOptions& options,
                              const schedule::Schedule& found) {
  Words words{program_invocation_name, search.replay.log.empty() ? "run" : "replay", "--schedule",
              to_text(found)};
  const auto add = [&](const char* option, const Words& values) {
    for (const std::string& value : values) words.insert(words.end(), {option, value});
  };
  if (!search.replay.log.empty()) words.push_back(search.replay.log);
  if (search.machine) add("--machine", {*search.machine});
  if (options.rocm) add("--rocm", {*options.rocm});
  if (options.execute) words.emplace_back("--execute");
  if (search.replay.strict) words.emplace_back("--strict");
  if (!search.replay.log.empty()) add("--suppress", search.replay.suppressions);
  add("--tool", options.tools);
  add("--fault", options.faults);
  for (const auto& [name, value] : schedule::own_environment()) add("--env", {name + "=" + value});
  add("--env", options.environment);
  words.emplace_back("--");
  words.insert(words.end(), options.program.begin(), options.program.end());
  for (std::string& word : words) word = schedule::shell_word(word);
  std::error_code unknown;
  if (std::filesystem::is_regular_file("/proc/self/fd/0", unknown) &&
      !std::filesystem::is_empty("/proc/self/fd/0", unknown))
    words.push_back(
        "<" + schedule::shell_word(std::filesystem::read_symlink("/proc/self/fd/0").string()));
  return fmt::format("{}", fmt::join(words, " "));
}

schedule::Bounds bounds_of(const SearchOptions& search) {
  using enum schedule::Strategy;
  schedule::Bounds bounds{.has_threads = true,
                          .strategy = search.strategy == "random" ? random
                                      : search.strategy == "both" ? both
                                                                  : systematic,
                          .runs = search.runs,
                          .preemptions = search.preemptions,
                          .jobs = search.jobs};
  if (search.seeds) use_seeds(bounds, *search.seeds, "--seeds");
  return bounds;
}

// A program's own lines, and no control sequence of its.
std::string printable_lines(std::string_view text) {
  std::string lines;
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    for (bool is_first = true; is_first || !line.empty(); is_first = false)
      lines += (is_first ? "" : "\t") + api::printable(take_until(line, '\t'));
    lines += '\n';
  }
  return lines;
}

}  // namespace

int search(const SearchOptions& search, const SimulatorOptions& options) {
  const schedule::Bounds bounds = bounds_of(search);
  // Read once: it may be a pipe.
  SearchOptions for_runs = search;
  std::optional<SharedFile> machine;
  if (search.machine) {
    machine.emplace("HSARR_MACHINE", machine::to_json(load_machine_or_log(*search.machine)));
    for_runs.machine = machine->path();
  }
  std::signal(SIGCHLD, SIG_DFL);
  std::chrono::seconds limit =
      search.timeout ? std::chrono::seconds(*search.timeout) : kLimitOfFirstRun;
  const schedule::Runner runner = [&](const schedule::Plan& plan) {
    return schedule::in_children(
        [&](schedule::RunFile& file) { return run_once(for_runs, options, file); }, limit)(plan);
  };

  schedule::Findings findings;
  {
    ProgressBar bar;
    const auto start = std::chrono::steady_clock::now();
    findings = schedule::search(
        bounds, runner, [&, show = bar.callback()](const schedule::Findings& so_far, const auto&) {
          if (limit == kLimitOfFirstRun && !search.timeout) {
            const auto took = std::chrono::steady_clock::now() - start;
            limit = kShortestLimit +
                    std::chrono::duration_cast<std::chrono::seconds>(kSlownessOfAHang * took);
          }
          if (show) show(static_cast<double>(so_far.runs) / static_cast<double>(bounds.runs));
          return true;
        });
  }
  if (!findings.was_followed) {
    // Whatever kept it from starting has said so.
    if (findings.failure)
      std::fputs(printable_lines(findings.failure->outcome.output).c_str(), stderr);
    const Words notes = findings.failure ? findings.failure->outcome.trace.notes : Words();
    const int status = notes.empty() ? 0 : std::stoi(notes.back());
    if (status >= kExitTrouble && status <= 127) return status;
    throw std::runtime_error("the program never used HSA, so there is nothing to search.");
  }
  if (!findings.failure) {
    print("No race found: " + coverage(findings, bounds) + ".\n");
    finish_output();
    return 0;
  }
  schedule::Failure& failure = *findings.failure;
  if (failure.outcome.trace.notes == Words{std::to_string(kExitTrouble)}) {
    std::fputs(printable_lines(failure.outcome.output).c_str(), stderr);
    return kExitTrouble;
  }
  shorten(failure, runner);
  print(printable_lines(explain(failure)) + "To repeat it:\n" +
        command_to_repeat(search, options, failure.schedule) + "\n");
  finish_output();
  return kExitFindings;
}

}  // namespace hsarr::cli
