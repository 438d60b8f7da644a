#include <fcntl.h>
#include <hsarr/api/process.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <tuple>

namespace hsarr {

void report(std::string_view message) {
  const int saved_errno = errno;
  const std::string line = "hsarr: " + std::string(message) + "\n";
  std::ignore = write(STDERR_FILENO, line.data(), line.size());
  errno = saved_errno;
}

void leave_verdict(int status) {
  const char* path = std::getenv(kVerdictVariable);
  const int file = path ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
  if (file < 0) return;
  const auto byte = static_cast<unsigned char>(status);
  std::ignore = write(file, &byte, 1);
  close(file);
}

void report_and_exit(int status, std::string_view message) {
  // A thread that is stuck may hold the stream's lock.
  if (ftrylockfile(stdout) == 0) std::fflush(stdout);
  report(message);
  leave_verdict(status);
  _exit(status);
}

}  // namespace hsarr
