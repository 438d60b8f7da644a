#include "cli/launcher.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <hsarr/api/process.h>
#include <hsarr/api/value.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <iostream>

#include "cli/cxx_library.h"
#include "core/base/messages.h"
#include "core/base/variables.h"

namespace hsarr::cli {
namespace {

namespace fs = std::filesystem;

constexpr int kExitCannotExecute = 126;
constexpr int kExitNotFound = 127;
constexpr int kForwardedSignals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                     SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH};

std::string variable_or_empty(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

// The loader splits its lists on these, expands $ORIGIN and its kin, and has no quoting.
bool fits_in_a_list(const fs::path& path) {
  return path.native().find_first_of(" :;$") == std::string::npos;
}

// HSA_TOOLS_LIB splits on spaces. Its quotes have traps that its backslashes do not.
std::string escaped_tool(std::string_view path) {
  std::string escaped;
  for (const char letter : path) {
    if (letter == ' ' || letter == '"' || letter == '\\') escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

// In the child. If exec fails, its errno goes down the pipe.
[[noreturn]] void execute(const Words& program, int error_pipe) {
  std::vector<char*> argv;
  for (const std::string& word : program) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // the one signal that cannot be passed on
  execvp(argv[0], argv.data());
  const int error = errno;
  std::ignore = write(error_pipe, &error, sizeof error);
  _exit(kExitCannotExecute);
}

// Orphans come to the launcher, so it collects them too.
int wait_passing_on_signals(pid_t child, const sigset_t& signals,
                            const std::function<bool()>& meanwhile) {
  constexpr long kShortestNap = 2'000'000;
  constexpr long kLongestNap = 32'000'000;
  for (timespec nap{};;) {
    int status = 0;
    const pid_t ended = waitpid(-1, &status, WNOHANG);
    if (ended == child) return status;
    if (ended > 0) continue;
    siginfo_t info{};
    if (meanwhile)
      nap.tv_nsec = meanwhile() ? 0 : std::clamp(2 * nap.tv_nsec, kShortestNap, kLongestNap);
    const int signal = sigtimedwait(&signals, &info, meanwhile ? &nap : nullptr);
    // What the terminal sends reaches the program by itself.
    if (signal > 0 && signal != SIGCHLD && info.si_code != SI_KERNEL && info.si_pid != child) {
      kill(child, signal);
    }
  }
}

// See hold_launcher().
bool is_held(const SharedFile& verdicts) {
  return flock(verdicts.descriptor(), LOCK_EX | LOCK_NB) != 0 ||
         flock(verdicts.descriptor(), LOCK_UN) != 0;
}

// Returns the signal that ended the wait, or 0.
int wait_for_daemons(const SharedFile& verdicts, const sigset_t& signals,
                     const std::function<bool()>& expects_more) {
  constexpr int kNapsInASecond = 50;
  const timespec nap{0, 1'000'000'000 / kNapsInASecond};
  for (int naps = 0, idle_naps = 0;; ++naps) {
    pid_t ended = 0;
    while ((ended = waitpid(-1, nullptr, WNOHANG)) > 0) {
    }
    idle_naps = is_held(verdicts) ? 0 : idle_naps + 1;
    const int seconds = expects_more && expects_more() ? 10 : 2;
    if (ended < 0 || idle_naps > seconds * kNapsInASecond) return 0;
    if (naps == 30 * kNapsInASecond) {
      report(
          "the program has ended, but a process that it left still has the runtime open. Its "
          "verdict counts too, so hsarr waits for it.");
    }
    const int signal = sigtimedwait(&signals, nullptr, &nap);
    if (signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT)
      return signal;
  }
}

Ending could_not_start(const std::string& program, int error) {
  const bool missing = error == ENOENT || error == ENOTDIR;
  report(fmt::format("cannot run '{}': {}. {}", api::printable(program), std::strerror(error),
                     missing ? "Check its path; a program in this folder needs ./ in front."
                             : "It must be an executable file (see chmod +x)."));
  return {false, missing ? kExitNotFound : kExitCannotExecute};
}

}  // namespace

PrivateFolder::PrivateFolder(const fs::path& prefix) {
  std::string name = prefix.string() + "XXXXXX";
  if (!mkdtemp(name.data())) {
    throw std::system_error(
        errno, std::generic_category(),
        "cannot make a folder in " + api::printable(prefix.parent_path().string()));
  }
  path_ = name;
}

PrivateFolder::~PrivateFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

SharedFile::SharedFile(const char* variable, std::string_view contents) {
  // The launcher's standard streams may be closed, and this must not become one.
  const kj::AutoCloseFd first(memfd_create("hsarr", MFD_CLOEXEC));
  file_ = kj::AutoCloseFd(fcntl(first.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  if (file_.get() < 0 || (!contents.empty() && write(file_.get(), contents.data(),
                                                     contents.size()) != std::ssize(contents))) {
    throw std::system_error(errno, std::generic_category(), "cannot make a file in memory");
  }
  path_ = fmt::format("/proc/{}/fd/{}", fs::read_symlink("/proc/self").string(), file_.get());
  Launcher::set(variable, path_);
}

const fs::path& Launcher::scratch() {
  // It holds only links, so any place will do when TMPDIR is absent or full.
  for (const fs::path place : {variable_or_empty("TMPDIR"), std::string("/tmp")}) {
    try {
      if (!scratch_ && place.is_absolute() && fits_in_a_list(place))
        scratch_.emplace(place / "hsarr-");
    } catch (const std::system_error&) {
      continue;
    }
  }
  if (!scratch_) scratch_.emplace("/dev/shm/hsarr-");
  return scratch_->path();
}

Launcher::Launcher()
    : libraries_(fs::read_symlink("/proc/self/exe").parent_path().parent_path() /
                 HSARR_LIBRARY_SUBDIR) {
  if (!fits_in_a_list(libraries_)) {
    fs::create_directory_symlink(libraries_, scratch() / "lib");
    libraries_ = scratch() / "lib";
  }
  // Otherwise a program built with AddressSanitizer refuses to start beneath a preloaded library.
  prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
}

std::string Launcher::installed(const std::string& name) const {
  const fs::path path = libraries_ / name;
  if (!fs::exists(path)) {
    throw std::runtime_error(fmt::format(
        "'{}' is missing. Install hsarr again, and keep bin/ and lib/ together when you move it.",
        api::printable(fs::weakly_canonical(path).string())));
  }
  return path;
}

void Launcher::set(const char* variable, const std::string& value) {
  setenv(variable, value.c_str(), 1);
}

void Launcher::prepend(const char* variable, const std::string& entry) {
  const std::string rest = variable_or_empty(variable);
  set(variable, rest.empty() ? entry : entry + ":" + rest);
}

void Launcher::preload(const std::string& name) const {
  const std::string earlier = variable_or_empty("LD_PRELOAD");
  set("LD_PRELOAD", earlier.empty() ? installed(name) : earlier + ":" + installed(name));
}

void Launcher::use_shims() const {
  if (!std::getenv("PATH")) set("PATH", "/usr/bin:/bin");
  prepend("PATH", installed("shims"));
}

void Launcher::take_turns() const {
  set(kExactVariable, "1");
  preload("libhsarr-turns.so");
  // A thread that spins before it sleeps only wastes its turn.
  setenv("OMP_WAIT_POLICY", "passive", 0);
}

void Launcher::add_tools(const Words& inner, const Words& outer) {
  std::string list;
  const auto add = [&](const std::string& entry) {
    if (!entry.empty()) list += (list.empty() ? "" : " ") + entry;
  };
  for (const std::string& tool : inner) add(escaped_tool(tool));
  add(variable_or_empty("HSA_TOOLS_LIB"));
  for (const std::string& tool : outer) add(escaped_tool(tool));
  if (!list.empty()) set("HSA_TOOLS_LIB", list);
  // Without this, ROCr skips every classic tool once rocprofiler-register has taken the table.
  if (!inner.empty()) set("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "1");
}

Ending Launcher::run(const Words& program, const std::function<bool()>& expects_more,
                     const std::function<bool()>& meanwhile) {
  keep_programs_cxx_library(program, [this] { return scratch(); });
  const SharedFile verdicts(kVerdictVariable);
  const SharedFile messages(kMessagesVariable);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const auto original_size_handler = std::signal(SIGXFSZ, SIG_IGN);

  sigset_t signals;
  sigset_t original_mask;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  for (const int signal : kForwardedSignals) sigaddset(&signals, signal);
  sigprocmask(SIG_BLOCK, &signals, &original_mask);
  const auto original_child_handler = std::signal(SIGCHLD, SIG_DFL);

  std::array<int, 2> error_pipe{};
  const pid_t child = pipe2(error_pipe.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (child == 0) {
    std::signal(SIGCHLD, original_child_handler);
    std::signal(SIGXFSZ, original_size_handler);
    sigprocmask(SIG_SETMASK, &original_mask, nullptr);
    execute(program, error_pipe[1]);
  }
  close(error_pipe[1]);
  int error = 0;
  std::ignore = read(error_pipe[0], &error, sizeof error);
  close(error_pipe[0]);
  const int how = wait_passing_on_signals(child, signals, meanwhile);
  if (error != 0) return could_not_start(program.front(), error);

  int status = WIFEXITED(how) ? WEXITSTATUS(how) : 128 + WTERMSIG(how);
  const int interruption = WIFEXITED(how) ? wait_for_daemons(verdicts, signals, expects_more) : 0;
  if (interruption != 0) status = 128 + interruption;

  std::ifstream left(messages.path());
  for (std::string line; std::getline(left, line);) std::cerr << line + '\n';
  const int verdict = std::ifstream(verdicts.path()).get();
  return verdict > 0 ? Ending{true, verdict, true} : Ending{true, status, false, !WIFEXITED(how)};
}

}  // namespace hsarr::cli
