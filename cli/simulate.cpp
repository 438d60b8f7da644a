// hsarr run, replay and play: on the simulator, a program, a program with a log, and a log alone.
#include <fmt/format.h>
#include <hsarr/api/faults.h>
#include <hsarr/api/process.h>
#include <hsarr/api/release.h>
#include <hsarr/api/value.h>
#include <sys/personality.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "cli/launcher.h"
#include "cli/machines.h"
#include "core/analysis/work/work_suppressions.h"
#include "core/base/text.h"
#include "core/base/variables.h"
#include "core/log/family.h"
#include "core/log/process_identity.h"
#include "core/log/progress.h"
#include "core/log/rocm_variables.h"
#include "core/machine/load.h"
#include "core/schedule/run_file.h"

namespace hsarr::cli {
namespace {

namespace fs = std::filesystem;

// The runtime passes over a tool that it cannot find, and the test would then prove nothing.
std::string tool_path(const std::string& tool) {
  if (fs::is_regular_file(tool)) return fs::absolute(tool);
  throw std::runtime_error(fmt::format(
      "there is no tool library '{}'. Give --tool the path of a shared library that has OnLoad.",
      api::printable(tool)));
}

// Adds to the faults that are already in the environment, and refuses a bad one of either kind.
void set_faults(const Words& specs) {
  const char* inherited = std::getenv(api::kFaultsVariable);
  std::string all = inherited ? inherited : "";
  if (!all.empty()) api::Faults().add(all);
  for (const std::string& spec : specs) {
    api::Faults().add(spec);
    all += (all.empty() ? "" : ",") + spec;
  }
  if (!all.empty()) Launcher::set(api::kFaultsVariable, all);
}

void set_release(const std::string& version) try {
  Launcher::set(kRocmVariable, std::string(api::info(api::parse_release(version)).name));
} catch (const std::runtime_error& error) {
  throw std::runtime_error(fmt::format("--rocm: {}.", error.what()));
}

void use_simulator(const Launcher& launcher, const SimulatorOptions& options) {
  if (HSARR_RECORDER_ONLY != 0) {
    throw std::runtime_error(
        "this hsarr has no simulator, so it can only record and read logs. Use one that was built "
        "without HSARR_RECORDER_ONLY.");
  }
  // A search path would lose to an RPATH, and rocBLAS remarks on one. A library that is already
  // loaded wins by its SONAME.
  launcher.preload("runtime/libhsa-runtime64.so.1");
  launcher.preload("runtime/libhsa-runtime64.so");
  launcher.preload("libhsarr-system.so");
  launcher.preload("runtime/libhsa-amd-aqlprofile64.so.1");
  launcher.use_shims();

  Words tools;
  for (const std::string& tool : options.tools) tools.push_back(tool_path(tool));
  Launcher::add_tools(tools, {});
  set_faults(options.faults);
  if (options.seed) Launcher::set("HSARR_SEED", std::to_string(*options.seed));
  if (options.rocm) set_release(*options.rocm);
  if (options.paced) Launcher::set("HSARR_PACED", "1");
  if (options.execute) Launcher::set("HSARR_EXECUTE", "1");
}

void set_environment(const Words& settings) {
  for (const std::string& setting : settings) {
    const size_t equals = setting.find('=');
    if (equals == 0 || equals == std::string::npos)
      throw std::runtime_error(fmt::format("--env: write NAME=VALUE, not {}.", in_quotes(setting)));
    Launcher::set(setting.substr(0, equals).c_str(), setting.substr(equals + 1));
  }
}

// Has threads take turns, if the options ask for that. It comes after all other preloading, so that
// the chooser is nearest to the C library.
class Turns {
 public:
  Turns(const Launcher& launcher, const SimulatorOptions& options) {
    if (options.schedule) {
      schedule::Schedule wanted = schedule::parse(*options.schedule, "--schedule");
      if (!wanted.has_threads && wanted != schedule::Schedule{}) {
        throw std::runtime_error(
            "that schedule orders only device events, so it is from a test of the kit. Give it to "
            "that test in HSARR_SCHEDULE.");
      }
      wanted.has_threads = true;
      file_.emplace(schedule::Plan{
          .schedule = wanted, .stops_at_misfit = true, .detail = schedule::Detail::whereabouts});
    }
    const schedule::RunFile* const file = file_ ? &*file_ : options.run_of_search;
    if (file && wants_turns())
      throw std::runtime_error(
          "an exact replay has only the recorded schedule. Leave out --exact.");
    if (!file && (!options.seed || options.paced || wants_turns())) return;
    launcher.preload("libhsarr-chooser.so");
    // A thread that spins before it sleeps only wastes its turn.
    setenv("OMP_WAIT_POLICY", "passive", 0);
    if (!file) {
      Launcher::set(kSeededTurnsVariable, "1");
      return;
    }
    Launcher::set(schedule::kRunFileVariable, file->path());
    unsetenv("HSARR_SEED");
    unsetenv("HSARR_PACED");
    Launcher::prepend("UBSAN_OPTIONS", "halt_on_error=1");
    // It would sleep for a second at the end of each run, while no other thread has the turn.
    Launcher::prepend("TSAN_OPTIONS", "atexit_sleep_ms=0");
    // Orders of hashed pointers then repeat. Where this is forbidden, the run says if they do not.
    personality(personality(0xffffffff) | ADDR_NO_RANDOMIZE);
  }

  // The status with which the command ends.
  int judge(const Ending& ending) const {
    if (!file_ || !ending.started || ending.status == kExitTrouble) return ending.status;
    const schedule::Trace trace = file_->trace();
    for (const std::string& what : trace.unordered) report("this was not ordered: " + what);
    if (trace.misfit.empty()) return ending.status;
    report(
        fmt::format("the schedule does not fit: {}. If the program, its input or its tools have "
                    "changed, search again.",
                    trace.misfit));
    return kExitTrouble;
  }

 private:
  std::optional<schedule::RunFile> file_;
};

// For processes that read the driver's files, as rocm-smi does, whether or not they open HSA.
SharedFile share_machine(const machine::Machine& machine) {
  return SharedFile("HSARR_MACHINE", machine::to_json(machine));
}

// Adds to those that are already in the environment, and refuses a bad one of either kind.
void set_suppressions(const Words& files) {
  analysis::WorkSuppressions suppressions;
  if (const char* inherited = std::getenv(kSuppressionsVariable)) {
    suppressions.add_text(inherited, kSuppressionsVariable);
  }
  for (const std::string& file : files) suppressions.add_file(file);
  if (!files.empty()) Launcher::set(kSuppressionsVariable, suppressions.text());
}

// What the processes of a replay have done with their logs.
class ReplayedLogs {
 public:
  explicit ReplayedLogs(const std::vector<log::FamilyMember>& family)
      : family_(family),
        file_(log::kProgressVariable,
              std::string(family.size() * sizeof(log::ReplayProgress), '\0')),
        progress_(log::map_progress(file_.path().c_str())) {
    if (progress_.empty())
      throw std::system_error(errno, std::generic_category(), "cannot open " + file_.path());
    for (size_t i = 0; i < family.size(); ++i) {
      new (&progress_[i]) log::ReplayProgress{log::name_in_progress(family[i].path)};
    }
  }

  // Empty if no work is missing.
  std::string missing_work() const {
    const int32_t rank = log::rank_of_this_process();
    // One launcher may have recorded every rank, and each rank may have its own here.
    const bool is_shared =
        rank >= 0 && std::ranges::none_of(progress_, [&](const auto& one) {
          return one.is_claimed != 0 && family_[&one - progress_.data()].header.rank != rank;
        });
    for (size_t i = 0; i < family_.size(); ++i) {
      const log::Header& header = family_[i].header;
      const log::ReplayProgress& progress = progress_[i];
      if (!header.has_work || progress.work_left == 0 ||
          (is_shared && header.rank >= 0 && header.rank != rank))
        continue;
      const std::string program = api::printable(header.program);
      const std::string path = api::printable(family_[i].path);
      const std::string variables = log::differing_rocm_variables(header.environment);
      if (progress.next_call == 0) {
        return fmt::format(
            "divergence: no process replayed the work that '{}' did in the log '{}'. Replay the "
            "command that was recorded, or record again.{}",
            program, path, variables);
      }
      return fmt::format(
          "divergence at call {0}: missing work. '{1}' ended with {2} of the dispatches and copies "
          "in '{3}' not done. `hsarr dump --calls {0}-` shows them. If the program has changed, "
          "record it again.{4}",
          progress.next_call.load(), program, progress.work_left.load(), path, variables);
    }
    return {};
  }

  // A program that died in the recording may well die again, with no word.
  void report_early_end() const {
    const auto found =
        std::ranges::find_if(progress_, [](const auto& one) { return one.last_call != 0; });
    if (found != progress_.end()) report(log::early_end_text(found->last_call));
  }

 private:
  const std::vector<log::FamilyMember>& family_;
  SharedFile file_;
  std::span<log::ReplayProgress> progress_;
};

}  // namespace

int run(const std::optional<std::string>& machine, const SimulatorOptions& options) {
  set_environment(options.environment);
  Launcher launcher;
  const char* inherited = std::getenv("HSARR_MACHINE");
  // Read once, here: it may be a log or a pipe, and a bad one is refused before the program starts.
  std::optional<SharedFile> file;
  if (machine || (inherited && *inherited != '\0')) {
    file = share_machine(load_machine_or_log(machine ? *machine : inherited));
  }
  use_simulator(launcher, options);
  const Turns turns(launcher, options);
  return turns.judge(launcher.run(options.program));
}

int replay(const ReplayRequest& request, const SimulatorOptions& options) {
  set_environment(options.environment);
  const std::string& log = request.log;
  const std::vector<log::FamilyMember> family =
      log::read_family_for_rank(log, log::rank_of_this_process());
  const SharedFile machine = share_machine(log::machine_of(family.front().header, log));
  const bool exact = request.exact || wants_turns();
  if (exact) log::require_exact(family.front().header, log);
  set_suppressions(request.suppressions);
  if (request.strict) Launcher::set(kStrictVariable, "1");

  Launcher launcher;
  const ReplayedLogs logs(family);
  Launcher::set(kLogVariable, fs::absolute(log));
  if (exact) launcher.take_turns();
  // HIP's streams share four queues, where a kernel that is held would keep other threads back.
  const auto is_loose = [](const log::FamilyMember& one) { return one.header.has_loose_threads; };
  if (!exact && std::ranges::any_of(family, is_loose)) Launcher::set("GPU_MAX_HW_QUEUES", "64");
  use_simulator(launcher, options);
  launcher.preload("libhsarr-replayer.so");
  const Turns turns(launcher, options);
  const Ending ending = launcher.run(options.program, [&] { return !logs.missing_work().empty(); });
  if (ending.was_killed) logs.report_early_end();
  // A program that fails has its own story to tell, and keeps its status.
  const int status = turns.judge(ending);
  const std::string missing = status == 0 ? logs.missing_work() : "";
  if (missing.empty()) return status;
  report(missing);
  return kExitDiverged;
}

int replay_nothing(const std::string& log, const SimulatorOptions& options) {
  Launcher launcher;
  Launcher::set(kLogVariable, fs::absolute(log));
  use_simulator(launcher, options);
  launcher.preload("libhsarr-replayer.so");
  return launcher.run(options.program).status;
}

int play(const std::string& log, const SimulatorOptions& options) {
  Launcher launcher;
  use_simulator(launcher, options);
  return launcher.run({launcher.installed("hsarr-player"), log}).status;
}

}  // namespace hsarr::cli
