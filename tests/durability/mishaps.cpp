// Preloaded into a launcher and its program, this makes their file system fail.
//
//   MISHAP_ERRNO=N MISHAP_ROOM=BYTES  raw logs cannot grow past BYTES, nor finished ones be written
//   MISHAP_AT_CLOSE=1                 as on NFS, it is close() that says so of a raw log
//   MISHAP_KILL_AT_WRITE=N            SIGKILL comes after the Nth write of a finished log
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

long setting(const char* name) {
  const char* text = std::getenv(name);
  return text ? std::strtol(text, nullptr, 10) : 0;
}

bool path_has(int file, const char* text) {
  char link[32];
  char path[4096] = {};
  std::snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  return readlink(link, path, sizeof path - 1) > 0 && std::strstr(path, text);
}

bool is_short_of_room(int file) {
  return setting("MISHAP_ERRNO") != 0 && path_has(file, ".hsarr-recording-");
}

ssize_t fail() {
  errno = static_cast<int>(setting("MISHAP_ERRNO"));
  return -1;
}

}  // namespace

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

extern "C" ssize_t pwrite(int file, const void* bytes, size_t size, off_t offset) {
  if (is_short_of_room(file) && setting("MISHAP_AT_CLOSE") == 0) {
    if (offset >= setting("MISHAP_ROOM")) return fail();
    size = std::min<size_t>(size, setting("MISHAP_ROOM") - offset);
  }
  return syscall(SYS_pwrite64, file, bytes, size, offset);
}

extern "C" int close(int file) {
  const bool fails = setting("MISHAP_AT_CLOSE") != 0 && is_short_of_room(file) &&
                     (fcntl(file, F_GETFL) & O_ACCMODE) == O_RDWR &&
                     lseek(file, 0, SEEK_END) > setting("MISHAP_ROOM");
  const long result = syscall(SYS_close, file);
  return static_cast<int>(fails ? fail() : result);
}

extern "C" ssize_t write(int file, const void* bytes, size_t size) {
  static long writes = 0;
  const bool is_finishing = path_has(file, ".finished");
  if (is_finishing && setting("MISHAP_ERRNO") != 0) return fail();
  const ssize_t written = syscall(SYS_write, file, bytes, size);
  if (is_finishing && ++writes == setting("MISHAP_KILL_AT_WRITE")) raise(SIGKILL);
  return written;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility pop
