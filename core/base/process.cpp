#include <fcntl.h>
#include <hsarr/api/process.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>
#include <utility>

#include "core/base/check.h"
#include "core/base/messages.h"

namespace hsarr {
namespace {

using FileIdentity = std::pair<dev_t, ino_t>;
constinit std::optional<FileIdentity> pinned_standard_error;

FileIdentity standard_error_now() {
  struct stat status {};
  fstat(STDERR_FILENO, &status);
  return {status.st_dev, status.st_ino};
}

// Takes back the signal that a file-size limit or a closed pipe would send the program.
bool write_without_signals(int file, std::string_view bytes) {
  sigset_t signals;
  sigset_t before;
  sigset_t pending;
  sigemptyset(&signals);
  sigaddset(&signals, SIGXFSZ);
  sigaddset(&signals, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &signals, &before);
  sigpending(&pending);
  const ssize_t written = write(file, bytes.data(), bytes.size());
  const int sent = written >= 0 ? 0 : errno == EFBIG ? SIGXFSZ : errno == EPIPE ? SIGPIPE : 0;
  if (sent != 0 && sigismember(&pending, sent) == 0) {
    sigemptyset(&signals);
    sigaddset(&signals, sent);
    const timespec at_once{};
    sigtimedwait(&signals, nullptr, &at_once);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return written >= 0;
}

bool append_for_launcher(const char* variable, std::string_view bytes) {
  const char* path = std::getenv(variable);
  const int file = path ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
  if (file < 0) return false;
  const bool is_written = write_without_signals(file, bytes);
  close(file);
  return is_written;
}

std::string message_line(std::string_view message) {
  return "hsarr: " + std::string(message) + "\n";
}

}  // namespace

void pin_standard_error() { pinned_standard_error = standard_error_now(); }

// The launcher waits for a lock on the file, and a mapping keeps ours.
void hold_launcher() {
  static std::atomic<pid_t> holder = 0;
  const char* path = std::getenv(kVerdictVariable);
  if (!path || holder.exchange(getpid()) == getpid()) return;
  const int saved_errno = errno;
  if (const int file = open(path, O_RDONLY | O_CLOEXEC); file >= 0) {
    flock(file, LOCK_SH);
    void* const mapping = mmap(nullptr, 1, PROT_NONE, MAP_SHARED, file, 0);
    if (mapping != MAP_FAILED) madvise(mapping, 1, MADV_DONTFORK);
    close(file);
  }
  errno = saved_errno;
}

bool report_at_end(std::string_view message) {
  return append_for_launcher(kMessagesVariable, message_line(message));
}

void report(std::string_view message) {
  const int saved_errno = errno;
  const bool is_replaced = pinned_standard_error && pinned_standard_error != standard_error_now();
  if (is_replaced || !write_without_signals(STDERR_FILENO, message_line(message))) {
    report_at_end(message);
  }
  errno = saved_errno;
}

void leave_verdict(int status) {
  append_for_launcher(kVerdictVariable, std::string(1, static_cast<char>(status)));
}

void report_and_exit(int status, std::string_view message) {
  // A thread that is stuck may hold the stream's lock.
  if (ftrylockfile(stdout) == 0) std::fflush(stdout);
  report(message);
  leave_verdict(status);
  _exit(status);
}

void check_failed(const char* condition, const char* file, int line) {
  report_and_exit(kExitTrouble, std::string("internal error at ") + file + ":" +
                                    std::to_string(line) + ": " + condition +
                                    " does not hold. Please report this.");
}

}  // namespace hsarr
