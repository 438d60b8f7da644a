// hsarr run, replay and play: on the simulator, a program, a program with a log, and a log alone.
#include <fmt/core.h>
#include <hsarr/api/faults.h>
#include <hsarr/api/process.h>
#include <hsarr/api/value.h>
#include <unistd.h>

#include <fstream>

#include "cli/launcher.h"
#include "cli/machines.h"
#include "core/base/variables.h"
#include "core/log/family.h"
#include "core/log/process_identity.h"
#include "core/machine/load.h"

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

void use_simulator(const Launcher& launcher, const SimulatorOptions& options) {
  if (HSARR_RECORDER_ONLY != 0) {
    throw std::runtime_error(
        "this hsarr has no simulator, so it can only record and read logs. Use one that was built "
        "without HSARR_RECORDER_ONLY.");
  }
  // A search path would lose to an RPATH. A library that is already loaded wins by its SONAME.
  launcher.preload("runtime/libhsa-runtime64.so.1");
  launcher.preload("runtime/libhsa-runtime64.so");
  launcher.preload("libhsarr-system.so");
  Launcher::prepend("LD_LIBRARY_PATH", launcher.installed("runtime"));
  if (!std::getenv("PATH")) Launcher::set("PATH", "/usr/bin:/bin");
  Launcher::prepend("PATH", launcher.installed("shims"));

  Words tools;
  for (const std::string& tool : options.tools) tools.push_back(tool_path(tool));
  Launcher::add_tools(tools, {});
  set_faults(options.faults);
  if (options.seed) Launcher::set("HSARR_SEED", std::to_string(*options.seed));
  if (options.paced) Launcher::set("HSARR_PACED", "1");
}

// A process that never opens the runtime cannot report the work that it left out.
int check_all_replayed(const std::vector<log::FamilyMember>& family, const fs::path& claims) {
  const int32_t rank = log::rank_of_this_process();
  for (const log::FamilyMember& log : family) {
    const bool is_another_launchers = rank >= 0 && log.header.rank != rank;
    if (!log.header.has_work || is_another_launchers) continue;
    if (fs::exists(claims / fs::path(log.path).filename())) continue;
    report(fmt::format(
        "divergence: no process replayed the work that '{}' did in the log '{}'. Replay the "
        "command that was recorded, or record again.",
        api::printable(log.header.program), api::printable(log.path)));
    return kExitDiverged;
  }
  return 0;
}

}  // namespace

int run(const std::optional<std::string>& machine, const SimulatorOptions& options) {
  const Launcher launcher;
  const char* inherited = std::getenv("HSARR_MACHINE");
  if (machine || (inherited && *inherited != '\0')) {
    // Read once, here: it may be a log or a pipe, and a bad one is refused before the program
    // starts.
    const fs::path file = launcher.scratch() / "machine.json";
    if (!(std::ofstream(file) << machine::to_json(
                                     load_machine_or_log(machine ? *machine : inherited))
                              << std::flush)) {
      throw std::runtime_error("cannot write a temporary file. Make room, or set TMPDIR.");
    }
    Launcher::set("HSARR_MACHINE", file);
  }
  use_simulator(launcher, options);
  return launcher.run(options.program).status;
}

int replay(const std::string& log, bool exact, const SimulatorOptions& options) {
  const std::vector<log::FamilyMember> family = log::read_family(log);
  log::machine_of(family.front().header, log);
  exact = exact || wants_turns();
  if (exact) log::require_exact(family.front().header, log);

  const Launcher launcher;
  const fs::path claims = launcher.scratch() / "claims";
  fs::create_directory(claims);
  Launcher::set(kLogVariable, fs::absolute(log));
  Launcher::set(kClaimsVariable, claims);
  if (exact) launcher.take_turns();
  use_simulator(launcher, options);
  launcher.preload("libhsarr-replayer.so");
  const int status = launcher.run(options.program).status;
  return status == 0 ? check_all_replayed(family, claims) : status;
}

int play(const std::string& log, const SimulatorOptions& options) {
  const Launcher launcher;
  use_simulator(launcher, options);
  return launcher.run({launcher.installed("hsarr-player"), log}).status;
}

}  // namespace hsarr::cli
