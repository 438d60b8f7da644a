// The hsarr command: its arguments and exit codes.
#include <hsarr/api/process.h>
#include <hsarr/api/value.h>

#include <CLI/CLI.hpp>

#include "cli/commands.h"
#include "cli/help.h"
#include "core/base/text.h"

namespace hsarr::cli {
namespace {

constexpr const char* kExitCodes =
    "record, replay, test, run and play pass on the program's exit status, except: 120 for a\n"
    "divergence or deadlock, 125 when hsarr could not do its job, 126 and 127 as in a shell. The\n"
    "other commands exit 0, 1 for findings, and 2 for trouble, for which search has 125.";

// CLI11 alone would read 010 as 8, and let a number that is too large wrap round.
CLI::Validator whole_number() {
  const auto rewrite = [](std::string& text) {
    const std::optional<uint64_t> number = parse_number(text);
    if (!number) return "'" + text + "' is not a whole number from 0 to 2^64 - 1";
    text = std::to_string(*number);
    return std::string();
  };
  return {rewrite, ""};
}

struct Command {
  CLI::App* app;
  int trouble_status;
  std::function<int()> run;
};

// `program` is what follows "--", which CLI11 never sees: it would split and unquote some words.
class CommandLine {
 public:
  explicit CommandLine(Words program) : program_(std::move(program)) {
    app_.set_version_flag("--version", "hsarr " HSARR_VERSION);
    app_.require_subcommand(1);
    app_.formatter_fn(help_of);
    app_.footer(kExitCodes);
    add_record();
    add_replay();
    add_test();
    add_run();
    add_search();
    add_play();
    add_dump();
    add_stats();
    add_diff();
    add_check();
    add_export();
    add_trim();
    add_machine();
  }

  int execute(Words arguments) {
    try {
      std::reverse(arguments.begin(), arguments.end());
      app_.parse(arguments);
      return chosen()->run();
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      report(usage_error(error));
    } catch (const std::exception& error) {
      report(error.what());
    }
    return chosen() ? chosen()->trouble_status : kExitReaderTrouble;
  }

 private:
  const Command* chosen() const {
    for (const Command& command : commands_) {
      if (command.app->parsed()) return &command;
    }
    return nullptr;
  }

  std::string usage_error(const CLI::ParseError& error) const {
    if (!chosen()) {
      const Words rest = app_.remaining();
      return (rest.empty() ? "no command was given"
                           : "there is no command '" + api::printable(rest.front()) + "'") +
             std::string(". `hsarr --help` lists the commands.");
    }
    const bool launches = chosen()->trouble_status == kExitTrouble && !app_.got_subcommand("play");
    return api::printable(error.what()) + ". " +
           (launches && program_.empty() ? "The program goes after `--`. " : "") + "See `hsarr " +
           chosen()->app->get_name() + " --help`.";
  }

  CLI::App& add(const char* name, const char* summary, int trouble_status,
                std::function<int()> run) {
    commands_.push_back({app_.add_subcommand(name, summary), trouble_status, std::move(run)});
    return *commands_.back().app;
  }

  CLI::App& add_launcher(const char* name, const char* summary, const char* usage,
                         const std::function<int()>& run) {
    CLI::App& command = add(name, summary, kExitTrouble, [this, run] {
      if (program_.empty()) throw CLI::RequiredError("A program to run");
      record_.program = simulator_.program = program_;
      return run();
    });
    command.footer(std::string("The program and its arguments come last:\n  hsarr ") + usage);
    return command;
  }

  void add_simulator_options(CLI::App& command) {
    add_setting_options(command);
    command.add_option("--seed", simulator_.seed, "Order device events by this seed")
        ->type_name("N")
        ->transform(whole_number());
    command.add_flag("--paced", simulator_.paced, "Make work really take its duration");
  }

  void add_schedule(CLI::App& command) {
    command
        .add_option("--schedule", simulator_.schedule, "Repeat a schedule that a search has found")
        ->type_name("S")
        ->excludes("--seed", "--paced");
    add_environment(command);
  }

  void add_environment(CLI::App& command) {
    add_list(command, "--env", "NAME=VALUE", simulator_.environment, "Set this for the program");
  }

  void add_setting_options(CLI::App& command) {
    command.add_option("--tool", simulator_.tools, "Load this tool; the first is innermost")
        ->type_name("LIB")
        ->allow_extra_args(false);
    command
        .add_option("--fault", simulator_.faults,
                    "Make calls fail: FUNCTION[:PARAMETER=VALUE]...[:when=N][:error=STATUS]")
        ->type_name("SPEC")
        ->allow_extra_args(false);
    command.add_option("--rocm", simulator_.rocm, "Present this ROCm release, such as 6.3")
        ->type_name("VERSION");
  }

  // Gives the flag.
  static CLI::Option* add_emulation(CLI::App& command, Emulation& emulation) {
    CLI::Option* const flag = command.add_flag("--emulate", emulation.is_wanted,
                                               "Record with no GPU: kernels execute on the host");
    command.add_option("--gpus", emulation.gpus, "Emulate so many gfx90a GPUs")
        ->type_name("N")
        ->transform(whole_number())
        ->check(CLI::Range(1, HSARR_STANDIN_MAX_GPUS))
        ->needs(flag);
    return flag;
  }

  void add_record() {
    CLI::App& command =
        add_launcher("record", "Run a program on the real runtime, and write a log",
                     "record -o LOG -- PROGRAM...", [this] { return record(record_); });
    command.add_option("-o,--output", record_.output, "The log to write")
        ->type_name("LOG")
        ->required();
    command
        .add_option("--memory", record_.memory,
                    "Where to look for what kernels wrote: in the memory that their arguments "
                    "lead to (the default), in all that the CPU sees, or nowhere")
        ->type_name("MODE")
        ->transform(CLI::IsMember({"args", "all", "none"}, CLI::ignore_case));
    command.add_flag("--exact", record_.exact, "Run one thread at a time, for `replay --exact`");
    CLI::Option* const emulate = add_emulation(command, record_.emulation);
    command.add_option("--seed", record_.emulation.seed, "Order each kernel's waves by this seed")
        ->type_name("N")
        ->transform(whole_number())
        ->needs(emulate);
  }

  void add_replay() {
    CLI::App& command =
        add_launcher("replay", "Run a program with no GPU, answered from a log",
                     "replay LOG -- PROGRAM...", [this] { return replay(replay_, simulator_); });
    command.add_option("LOG", replay_.log, "The log to answer from")->required();
    command.add_flag("--strict", replay_.strict, "Make every doubt about the results a divergence");
    add_suppressions(command, replay_.suppressions);
    command.add_flag("--exact", replay_.exact,
                     "Repeat the recorded turns, polls and times, call for call");
    add_simulator_options(command);
    add_schedule(command);
  }

  void add_test() {
    CLI::App& command = add_launcher(
        "test", "Replay a test's log strictly, or record it if HSARR_RECORD is missing or all",
        "test --logs FOLDER -- PROGRAM...", [this] { return test(test_, simulator_); });
    command.add_option("--logs", test_.folder, "The folder that keeps a log for each command")
        ->type_name("FOLDER")
        ->required();
    command.add_option("--name", test_.name, "Name the log so, and not after the command")
        ->type_name("NAME")
        ->envname("HSARR_LOG_NAME");
    add_suppressions(command, test_.suppressions);
    command.add_flag("--exact", test_.exact, "Record and replay one thread at a time");
    add_emulation(command, test_.emulation)->envname("HSARR_EMULATE");
    add_simulator_options(command);
  }

  void add_run() {
    CLI::App& command = add_launcher("run", "Run a program on the simulator", "run -- PROGRAM...",
                                     [this] { return run(machine_, simulator_); });
    command.add_option("--machine", machine_, kMachineHelp)->type_name("M");
    command.add_flag("--execute", simulator_.execute, "Really execute kernels");
    add_simulator_options(command);
    add_schedule(command);
  }

  void add_search() {
    CLI::App& command =
        add_launcher("search", "Run a program under many schedules, to find a race",
                     "search -- PROGRAM...", [this] { return search(search_, simulator_); });
    const auto add_number = [&](const char* name, auto& value, const char* help) {
      return command.add_option(name, value, help)->type_name("N")->transform(whole_number());
    };
    CLI::Option* const log =
        command.add_option("--log", search_.replay.log, "Answer from this log")->type_name("LOG");
    command.add_option("--machine", search_.machine, kMachineHelp)->type_name("M")->excludes(log);
    command.add_flag("--execute", simulator_.execute, "Really execute kernels")->excludes(log);
    command
        .add_flag("--strict", search_.replay.strict,
                  "Make every doubt about the results a divergence")
        ->needs(log);
    add_suppressions(command, search_.replay.suppressions);
    CLI::Option* const runs =
        add_number("--runs", search_.runs, "Try at most so many schedules (default 1000)")
            ->check(CLI::Range(1, 1'000'000'000));
    add_number("--jobs", search_.jobs, "Run so many at a time (default 1)")
        ->check(CLI::Range(1, 256));
    add_number("--preemptions", search_.preemptions,
               "The most in one systematic schedule (default 2)");
    CLI::Option* const strategy =
        command
            .add_option("--strategy", search_.strategy,
                        "Systematic, by random priorities, or both (the default)")
            ->type_name("HOW")
            ->transform(CLI::IsMember({"both", "systematic", "random"}, CLI::ignore_case));
    command
        .add_option("--seeds", search_.seeds, "Try only random priorities, with these seeds: 1-500")
        ->type_name("RANGE")
        ->excludes(runs, strategy);
    add_number("--timeout", search_.timeout, "A run that takes so many seconds has hung")
        ->check(CLI::Range(1, 1'000'000));
    add_setting_options(command);
    add_environment(command);
  }

  void add_play() {
    CLI::App& command = add("play", "Issue a log's calls to tools, without the program",
                            kExitTrouble, [this] { return play(log_, simulator_); });
    command.add_option("LOG", log_, "The log to play")->required();
    add_simulator_options(command);
  }

  // An option that may be given many times.
  static CLI::Option* add_list(CLI::App& command, const char* name, const char* type, Words& values,
                               const char* help) {
    return command.add_option(name, values, help)->type_name(type)->allow_extra_args(false);
  }

  static void add_suppressions(CLI::App& command, Words& files) {
    add_list(command, "--suppress", "FILE", files, "Excuse the differences that this file lists");
  }

  static void add_range(CLI::App& command, std::string& range) {
    command.add_option("--calls", range, "Only these calls: 7, 7-20, 7- or -20")
        ->type_name("RANGE");
  }

  void add_dump() {
    CLI::App& command =
        add("dump", "Print a log's calls", kExitReaderTrouble, [this] { return dump(dump_); });
    command.add_option("LOG", dump_.log, "The log to print")->required();
    command.add_flag("--json", dump_.json, "Print JSON Lines, one object for each call");
    command.add_flag("--callbacks", dump_.callbacks, "With --json, print callbacks too");
    command.add_flag("--beneath-tools", dump_.beneath_tools,
                     "With --json, print tools' calls to the runtime too");
    add_list(command, "-f,--function", "PATTERN", dump_.functions,
             "Only functions with this in their name; * stands for any text");
    add_list(command, "-t,--thread", "THREAD", dump_.threads,
             "Only this thread, by number or by lineage (main.2)");
    add_list(command, "--object", "NAME", dump_.objects, "Only what names this object (queue#1)");
    command.add_flag("--failed", dump_.only_failed, "Only calls that failed");
    add_range(command, dump_.calls);
  }

  void add_stats() {
    CLI::App& command = add("stats", "Sum up a log's calls, kernels, copies and memory",
                            kExitReaderTrouble, [this] { return stats(log_, json_); });
    command.add_option("LOG", log_, "The log to read")->required();
    command.add_flag("--json", json_, "Print one JSON object");
  }

  void add_diff() {
    CLI::App& command = add("diff", "Show what two runs did differently", kExitReaderTrouble,
                            [this] { return diff(diff_); });
    command.add_option("A", diff_.first, "One log")->required();
    command.add_option("B", diff_.second, "The other log")->required();
    command.add_flag("--json", diff_.json, "Print one JSON object");
    add_list(command, "--ignore", "PART", diff_.ignored,
             "Leave out the calls, or the data that was sent and written")
        ->transform(CLI::IsMember({"calls", "data"}, CLI::ignore_case));
    add_suppressions(command, diff_.suppressions);
  }

  void add_check() {
    CLI::App& command = add("check", "Find leaks and misuse in a log", kExitReaderTrouble,
                            [this] { return check(check_); });
    command.add_option("LOG", check_.log, "The log to check")->required();
    command.add_flag("--json", check_.json, "Print JSON Lines, one object for each finding");
    add_list(command, "--suppress,--suppressions", "FILE", check_.suppressions,
             "Hide the findings that this file lists; `hip` is built in");
  }

  void add_export() {
    CLI::App& command = add("export", "Write a log's timeline for Perfetto", kExitReaderTrouble,
                            [this] { return export_trace(export_); });
    command.add_option("LOG", export_.log, "The log to read")->required();
    command
        .add_option("-o,--output", export_.output,
                    "The Chrome trace to write; - for standard output")
        ->type_name("FILE")
        ->required();
    add_range(command, export_.calls);
  }

  void add_trim() {
    CLI::App& command = add("trim", "Copy a log, shorter or without private details",
                            kExitReaderTrouble, [this] { return trim(trim_); });
    command.add_option("LOG", trim_.log, "The log to read")->required();
    command.add_option("-o,--output", trim_.output, "The log to write")
        ->type_name("OUT")
        ->required();
    command.add_option("-n,--dispatches", trim_.dispatches, "Keep only the first N dispatches")
        ->type_name("N")
        ->transform(whole_number());
    command.add_flag("--scrub", trim_.scrub, "Remove UUIDs, host names and paths");
    command.add_flag("--no-data", trim_.no_data, "Leave out what devices wrote");
    command.add_flag("--json", trim_.json, "Say what was kept as one JSON object");
  }

  void add_machine() {
    CLI::App& command = add("machine", "Print a machine as JSON", kExitReaderTrouble,
                            [this] { return print_machine(*machine_); });
    command.add_option("M", machine_, kMachineHelp)->required();
  }

  static constexpr const char* kMachineHelp =
      "A built-in name, a machine file, a log, or saved rocminfo output";

  CLI::App app_{"Record, replay and simulate AMD's ROCm HSA runtime.", "hsarr"};
  std::vector<Command> commands_;
  Words program_;
  std::string log_;
  ReplayRequest replay_;
  SearchOptions search_;
  TestOptions test_;
  bool json_ = false;
  std::optional<std::string> machine_;
  RecordOptions record_;
  SimulatorOptions simulator_;
  DumpOptions dump_;
  DiffOptions diff_;
  CheckOptions check_;
  ExportOptions export_;
  TrimOptions trim_;
};

}  // namespace
}  // namespace hsarr::cli

int main(int argc, char** argv) {
  char** const end = argv + argc;
  char** const separator = std::find(argv + 1, end, std::string_view("--"));
  return hsarr::cli::CommandLine({separator == end ? end : separator + 1, end})
      .execute({argv + 1, separator});
}
