#include "core/schedule/child.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <ctime>
#include <system_error>

namespace hsarr::schedule {
namespace {

// The child's status is this plus its verdict, so that a tool's exit(0) does not look like a pass.
constexpr int kVerdictStatus = 70;
constexpr off_t kMostOutput = 1 << 20;

// No handler or mask of the program's can keep this one off.
constinit timer_t limit_timer{};
constinit itimerspec time_limit{};

template <class Result>
Result checked(Result result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

std::string end_of_output(int descriptor) {
  const off_t size = checked(lseek(descriptor, 0, SEEK_END), "lseek");
  std::string text(std::min(size, kMostOutput), '\0');
  const off_t start = size - std::ssize(text);
  text.resize(checked(pread(descriptor, text.data(), text.size(), start), "pread"));
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  return start == 0 ? text : fmt::format("({} bytes are left out here)\n{}", start, text);
}

// The standard streams stay, for a sanitizer's last words. Kernels before 5.9 refuse.
bool close_files_but(int kept) {
  constexpr long kCloseRange = 436;
  constexpr int kFirst = STDERR_FILENO + 1;
  return kept > kFirst && syscall(kCloseRange, kFirst, kept - 1, 0) == 0 &&
         syscall(kCloseRange, kept + 1, INT32_MAX, 0) == 0;
}

}  // namespace

Child::Child(const Run& run, std::chrono::seconds limit, const std::function<void()>& prepare)
    : go_(checked(eventfd(0, EFD_CLOEXEC), "eventfd")),
      output_(checked(memfd_create("hsarr-output", MFD_CLOEXEC), "memfd_create")),
      limit_(limit) {
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "pipe2");
  alive_ = ends[0];
  std::fflush(nullptr);
  const pid_t parent = getpid();
  process_ = checked(fork(), "fork");
  if (process_ != 0) {
    close(ends[1]);
    return;
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) raise(SIGKILL);
  // An exception must not carry the child back into its parent's code.
  [&]() noexcept { live(run, prepare, ends[1]); }();
}

void Child::live(const Run& run, const std::function<void()>& prepare, int alive) {
  sigevent kill_it{};
  kill_it.sigev_notify = SIGEV_SIGNAL;
  kill_it.sigev_signo = SIGKILL;
  timer_create(CLOCK_MONOTONIC, &kill_it, &limit_timer);
  time_limit.it_value.tv_sec = limit_.count();
  if (prepare) prepare();
  eventfd_t ignored = 0;
  TEMP_FAILURE_RETRY(eventfd_read(go_, &ignored));
  close(go_);
  dup2(output_, STDOUT_FILENO);
  dup2(output_, STDERR_FILENO);
  restart_limit();
  const Verdict verdict = run(file_);
  std::fflush(nullptr);
  if (verdict == Verdict::passed && close_files_but(alive)) {
    file_.mark_passed();
    close(alive);
  }
  _exit(kVerdictStatus + static_cast<int>(verdict));
}

Child::~Child() {
  if (process_ > 0) {
    kill(process_, SIGKILL);
    collect();
  }
  close(go_);
  close(alive_);
  close(output_);
}

void Child::start(const Plan& plan) {
  file_.reset(plan);
  start_ = std::chrono::steady_clock::now();
  checked(eventfd_write(go_, 1), "eventfd_write");
}

void Child::restart_limit() { timer_settime(limit_timer, 0, &time_limit, nullptr); }

// Until it is collected, no other group can get its number.
int Child::collect() {
  siginfo_t info{};
  TEMP_FAILURE_RETRY(waitid(P_PID, process_, &info, WEXITED | WNOWAIT));
  kill(-process_, SIGKILL);
  int status = 0;
  const pid_t ended = TEMP_FAILURE_RETRY(waitpid(process_, &status, 0));
  process_ = 0;
  return ended < 0 ? -1 : status;
}

bool Child::await_pass() {
  // A process that it has forked may keep the pipe open.
  constexpr int kMillisecondsBetweenLooks = 10;
  pollfd pipe{alive_};
  siginfo_t info{};
  while (process_ > 0 && poll(&pipe, 1, kMillisecondsBetweenLooks) != 1 &&
         waitid(P_PID, process_, &info, WEXITED | WNOWAIT | WNOHANG) == 0 && info.si_pid == 0) {
  }
  return file_.has_passed();
}

Outcome Child::finish() {
  const int status = checked(collect(), "waitpid");
  Outcome outcome{Verdict::failed, end_of_output(output_), file_.trace()};
  const int verdict = WEXITSTATUS(status) - kVerdictStatus;
  if (WIFSIGNALED(status)) {
    outcome.has_hung =
        WTERMSIG(status) == SIGKILL && std::chrono::steady_clock::now() - start_ >= limit_;
    outcome.output += outcome.has_hung
                          ? fmt::format("It hung for {} second{}.\n", limit_.count(),
                                        limit_.count() == 1 ? "" : "s")
                          : fmt::format("It crashed: {}.\n", strsignal(WTERMSIG(status)));
  } else if (verdict < 0 || verdict > static_cast<int>(Verdict::skipped)) {
    outcome.output += fmt::format("It exited with status {}.\n", WEXITSTATUS(status));
  } else {
    outcome.verdict = static_cast<Verdict>(verdict);
  }
  return outcome;
}

}  // namespace hsarr::schedule
