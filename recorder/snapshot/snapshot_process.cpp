#include "recorder/snapshot/snapshot_process.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <hsarr/api/value.h>
#include <kj/io.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

// glibc's clone under the name that sanitizers leave alone; they would take it for a fork.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" int __clone(int (*routine)(void*), void* stack, int flags, void* argument, ...);

namespace hsarr::recorder {
namespace {

using api::Word;

constexpr size_t kStackWords = 8192;

struct Command {
  std::vector<char*> argv;
  std::vector<char*> environment;
  int output;
  Word* stack;
};

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

// These two share the program's memory while its thread is suspended, so they only make system
// calls.
__attribute__((no_sanitize("address", "thread"))) int execute(void* data) {
  const auto& command = *static_cast<const Command*>(data);
  // With closed standard streams the output may itself be 0, 1 or 2.
  syscall(SYS_fcntl, command.output, F_SETFD, 0);
  syscall(SYS_dup3, command.output, STDOUT_FILENO, 0);
  const Word no_signals = 0;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &no_signals, nullptr, sizeof no_signals);
  syscall(SYS_execve, command.argv[0], command.argv.data(), command.environment.data());
  return 1;
}

__attribute__((no_sanitize("address", "thread"))) int supervise(void* data) {
  const auto& command = *static_cast<const Command*>(data);
  const int child = __clone(execute, command.stack + kStackWords, CLONE_VM | CLONE_VFORK, data);
  if (child > 0) syscall(SYS_wait4, child, nullptr, __WALL, nullptr);
  return 0;
}

// exec makes a process an ordinary child, whose end the program would see as a SIGCHLD or from
// wait(). So it runs under a go-between that never execs, and ends without a signal.
void run_unnoticed(std::vector<std::string> argv, std::vector<std::string> environment,
                   int output) {
  std::vector<Word> stacks(2 * kStackWords);
  Command command{pointers_to(argv), pointers_to(environment), output, stacks.data()};
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const int go_between =
      __clone(supervise, stacks.data() + stacks.size(), CLONE_VM | CLONE_VFORK, &command);
  if (go_between > 0) waitpid(go_between, nullptr, __WALL);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

// The program's own, less its tools. The runtime's folder comes first in the search path, since
// the program may have found the runtime's dependencies through an RPATH.
std::vector<std::string> environment_for(const std::filesystem::path& runtime) {
  const char* search_path = std::getenv("LD_LIBRARY_PATH");
  std::vector<std::string> environment{
      fmt::format("LD_LIBRARY_PATH={}{}{}", runtime.parent_path().string(), search_path ? ":" : "",
                  search_path ? search_path : ""),
      "HSA_TOOLS_DISABLE_REGISTER=1"};
  for (char** entry = environ; *entry; ++entry) {
    const std::string_view variable = *entry;
    if (!variable.starts_with("LD_LIBRARY_PATH=") && !variable.starts_with("HSA_TOOLS_") &&
        !variable.starts_with("HSARR_OUTPUT=") && !variable.starts_with("HSARR_VERDICT_FILE=") &&
        !variable.starts_with("HSARR_MESSAGE_FILE=")) {
      environment.emplace_back(variable);
    }
  }
  return environment;
}

}  // namespace

std::shared_ptr<const machine::Machine> snapshot_in_another_process(const std::string& runtime) {
  Dl_info recorder{};
  dladdr(reinterpret_cast<void*>(&snapshot_in_another_process), &recorder);
  const auto program = std::filesystem::path(recorder.dli_fname).replace_filename("hsarr-snapshot");
  const kj::AutoCloseFd output(memfd_create("hsarr-snapshot", MFD_CLOEXEC));
  if (output.get() < 0) throw log::Error(std::strerror(errno));
  run_unnoticed({program, runtime}, environment_for(runtime), output.get());

  // It writes a header if it succeeds, and otherwise its reason.
  std::string written(std::max<off_t>(lseek(output.get(), 0, SEEK_END), 0), '\0');
  std::ignore = pread(output.get(), written.data(), written.size(), 0);
  std::vector<Word> message(written.size() / sizeof(Word));
  written.copy(reinterpret_cast<char*>(message.data()), message.size() * sizeof(Word));
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && written.size() >= limit.rlim_cur) {
    throw log::Error(std::strerror(EFBIG));
  }
  const std::optional<log::Header> header = log::decode_header(message);
  if (header && header->machine) return header->machine;
  throw log::Error(api::printable(
      written.empty() ? fmt::format("{} is missing or crashed, or took more than {} s",
                                    program.string(), kSnapshotSeconds)
                      : written.substr(0, 200)));
}

}  // namespace hsarr::recorder
