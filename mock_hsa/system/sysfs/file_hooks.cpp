// libc's functions that take a path or a descriptor. On 64-bit Linux the `64` twins have the same
// layouts; the `__` names are those that fortified code and older builds call.
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "mock_hsa/system/sysfs/hook.h"
#include "mock_hsa/system/sysfs/provider.h"

namespace hsarr::sysfs {
namespace {

using Path = const char*;
using Normal = const std::string&;
using Status = struct stat;
using ExtendedStatus = struct statx;
static_assert(sizeof(Status) == sizeof(struct stat64));

// From the flags of a function whose name ends in `at`.
LastLink last_link(int flags) {
  return (flags & AT_SYMLINK_NOFOLLOW) != 0 ? LastLink::keep : LastLink::follow;
}

template <class Real>
int open_path(int folder, Path path, int flags, const Real& real) {
  const auto other = [&](Path outside) {
    const std::optional<int> own = outside ? provider::open_own(outside, flags) : std::nullopt;
    return own ? *own : real(outside);
  };
  return route(
      folder, path, [&](Normal normal) { return open_entry(normal, flags); }, other,
      (flags & O_NOFOLLOW) != 0 ? LastLink::keep : LastLink::follow);
}

FILE* stream_for(int descriptor, const char* mode) {
  FILE* stream = descriptor < 0 ? nullptr : fdopen(descriptor, mode);
  if (!stream && descriptor >= 0) close(descriptor);
  return stream;
}

template <class Real>
FILE* open_stream(Path path, const char* mode, Real& real) {
  const auto flags = [&] {
    const bool reads_only = mode[0] == 'r' && !std::strchr(mode, '+');
    return (reads_only ? O_RDONLY : O_RDWR) | (std::strchr(mode, 'e') ? O_CLOEXEC : 0);
  };
  // Each build of libdrm keeps this table somewhere else.
  if (path && std::string_view(path).ends_with("/amdgpu.ids") &&
      (flags() & O_ACCMODE) == O_RDONLY) {
    return stream_for(open_text("amdgpu.ids", product_names(provider::cards()), flags()), mode);
  }
  return route(
      AT_FDCWD, path, [&](Normal normal) { return stream_for(open_entry(normal, flags()), mode); },
      [&](Path other) { return real(other, mode); });
}

// Before version 2.33, glibc exports only the `__` names of the stat functions.
int stat_in_kernel(int folder, Path path, Status* status, int flags) {
  return static_cast<int>(syscall(SYS_newfstatat, folder, path, status, flags));
}

template <class Real>
int stat_path(int folder, Path path, Status* status, int flags, bool has_real,
              const Real& call_real) {
  const auto real = [&](Path other) {
    return has_real ? call_real(other) : stat_in_kernel(folder, other, status, flags);
  };
  return route(
      folder, path, [&](Normal normal) { return stat_entry(normal, status); }, real,
      last_link(flags));
}

template <class Real>
int access_path(int folder, Path path, int mode, const Real& real) {
  return route(
      folder, path, [&](Normal normal) { return access_entry(normal, mode); }, real);
}

template <class Real>
ssize_t read_link(int folder, Path path, char* buffer, size_t size, const Real& real) {
  return route(
      folder, path, [&](Normal normal) { return read_link_entry(normal, buffer, size); }, real,
      LastLink::keep);
}

// No entry has an extended attribute.
template <class Real>
ssize_t get_attribute(Path path, LastLink last, const Real& real) {
  const auto ours = [&](Normal normal) {
    if (access_entry(normal, F_OK) == 0) errno = ENODATA;
    return ssize_t{-1};
  };
  return route(AT_FDCWD, path, ours, real, last);
}

template <class Real>
char* real_path(Path path, char* buffer, const Real& real) {
  const auto ours = [&](Normal normal) -> char* {
    if (access_entry(normal, F_OK) != 0) return nullptr;
    if (!buffer) return strdup(normal.c_str());
    buffer[normal.copy(buffer, PATH_MAX - 1)] = '\0';
    return buffer;
  };
  return route(AT_FDCWD, path, ours, real);
}

int device_request(int descriptor, Normal path, uint32_t request, void* argument) {
  const Entry* entry = provider::tree().find(path);
  if (!entry) return ENODEV;
  if (entry->kind == Entry::Kind::kfd) return provider::kfd_request(descriptor, request, argument);
  if (entry->kind == Entry::Kind::render_node) {
    return render_request(provider::cards(), entry->minor, request, argument);
  }
  return ENOTTY;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libc's names

#define HSARR_READ_MODE(flags)                                                \
  va_list rest;                                                               \
  va_start(rest, flags);                                                      \
  const bool creates = ((flags)&O_CREAT) || ((flags)&O_TMPFILE) == O_TMPFILE; \
  const mode_t mode = creates ? va_arg(rest, mode_t) : 0;                     \
  va_end(rest)

#define HSARR_FILE_HOOKS(bits)                                                             \
  HSARR_HOOK(int, open##bits, Path path, int flags, ...) {                                 \
    HSARR_READ_MODE(flags);                                                                \
    return open_path(AT_FDCWD, path, flags, [&](Path p) { return next(p, flags, mode); }); \
  }                                                                                        \
  HSARR_HOOK(int, openat##bits, int at, Path path, int flags, ...) {                       \
    HSARR_READ_MODE(flags);                                                                \
    return open_path(at, path, flags, [&](Path p) { return next(at, p, flags, mode); });   \
  }                                                                                        \
  HSARR_HOOK(int, __open##bits##_2, Path path, int flags) {                                \
    return open_path(AT_FDCWD, path, flags, [&](Path p) { return next(p, flags); });       \
  }                                                                                        \
  HSARR_HOOK(int, __openat##bits##_2, int at, Path path, int flags) {                      \
    return open_path(at, path, flags, [&](Path p) { return next(at, p, flags); });         \
  }                                                                                        \
  HSARR_HOOK(FILE*, fopen##bits, Path path, const char* mode) {                            \
    return open_stream(path, mode, next);                                                  \
  }                                                                                        \
  HSARR_HOOK(int, stat##bits, Path path, Status* status) {                                 \
    return stat_path(AT_FDCWD, path, status, 0, next.exists(),                             \
                     [&](Path p) { return next(p, status); });                             \
  }                                                                                        \
  HSARR_HOOK(int, lstat##bits, Path path, Status* status) {                                \
    return stat_path(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW, next.exists(),           \
                     [&](Path p) { return next(p, status); });                             \
  }                                                                                        \
  HSARR_HOOK(int, fstatat##bits, int at, Path path, Status* status, int flags) {           \
    return stat_path(at, path, status, flags, next.exists(),                               \
                     [&](Path p) { return next(at, p, status, flags); });                  \
  }                                                                                        \
  HSARR_HOOK(int, fstat##bits, int descriptor, Status* status) {                           \
    const std::optional<std::string> path = path_of(descriptor);                           \
    if (path) return stat_entry(*path, status);                                            \
    return next.exists() ? next(descriptor, status)                                        \
                         : static_cast<int>(syscall(SYS_fstat, descriptor, status));       \
  }                                                                                        \
  HSARR_HOOK(int, __xstat##bits, int /*version*/, Path path, Status* status) {             \
    return hook_stat##bits::hook(path, status);                                            \
  }                                                                                        \
  HSARR_HOOK(int, __lxstat##bits, int /*version*/, Path path, Status* status) {            \
    return hook_lstat##bits::hook(path, status);                                           \
  }                                                                                        \
  HSARR_HOOK(int, __fxstat##bits, int /*version*/, int descriptor, Status* status) {       \
    return hook_fstat##bits::hook(descriptor, status);                                     \
  }                                                                                        \
  HSARR_HOOK(int, __fxstatat##bits, int /*version*/, int at, Path path, Status* status,    \
             int flags) {                                                                  \
    return hook_fstatat##bits::hook(at, path, status, flags);                              \
  }

HSARR_FILE_HOOKS()
HSARR_FILE_HOOKS(64)

HSARR_HOOK(int, statx, int at, Path path, int flags, unsigned mask, ExtendedStatus* extended) {
  const auto ours = [&](Normal normal) {
    Status status;
    if (stat_entry(normal, &status) != 0) return -1;
    *extended = {STATX_BASIC_STATS};
    extended->stx_blksize = status.st_blksize;
    extended->stx_nlink = status.st_nlink;
    extended->stx_mode = status.st_mode;
    extended->stx_ino = status.st_ino;
    extended->stx_size = status.st_size;
    extended->stx_rdev_major = major(status.st_rdev);
    extended->stx_rdev_minor = minor(status.st_rdev);
    extended->stx_dev_minor = minor(status.st_dev);
    return 0;
  };
  return route(
      at, path, ours, [&](Path p) { return next(at, p, flags, mask, extended); }, last_link(flags));
}

HSARR_HOOK(int, access, Path path, int mode) {
  return access_path(AT_FDCWD, path, mode, [&](Path p) { return next(p, mode); });
}
HSARR_HOOK(int, eaccess, Path path, int mode) {
  return access_path(AT_FDCWD, path, mode, [&](Path p) { return next(p, mode); });
}
HSARR_HOOK(int, euidaccess, Path path, int mode) {
  return access_path(AT_FDCWD, path, mode, [&](Path p) { return next(p, mode); });
}
HSARR_HOOK(int, faccessat, int at, Path path, int mode, int flags) {
  return access_path(at, path, mode, [&](Path p) { return next(at, p, mode, flags); });
}

HSARR_HOOK(ssize_t, readlink, Path path, char* buffer, size_t size) {
  return read_link(AT_FDCWD, path, buffer, size, [&](Path p) { return next(p, buffer, size); });
}
HSARR_HOOK(ssize_t, readlinkat, int at, Path path, char* buffer, size_t size) {
  return read_link(at, path, buffer, size, [&](Path p) { return next(at, p, buffer, size); });
}
HSARR_HOOK(ssize_t, __readlink_chk, Path path, char* buffer, size_t size, size_t room) {
  return size > room ? next(path, buffer, size, room) : hook_readlink::hook(path, buffer, size);
}
HSARR_HOOK(ssize_t, getxattr, Path path, const char* name, void* value, size_t size) {
  return get_attribute(path, LastLink::follow, [&](Path p) { return next(p, name, value, size); });
}
HSARR_HOOK(ssize_t, lgetxattr, Path path, const char* name, void* value, size_t size) {
  return get_attribute(path, LastLink::keep, [&](Path p) { return next(p, name, value, size); });
}

// Before glibc 2.36 dlsym finds the first version of realpath, which does not allocate.
HSARR_HOOK(char*, realpath, Path path, char* buffer) {
  return real_path(path, buffer,
                   [&](Path p) { return buffer ? next(p, buffer) : canonicalize_file_name(p); });
}
HSARR_HOOK(char*, __realpath_chk, Path path, char* buffer, size_t size) {
  if (size < PATH_MAX) return next(path, buffer, size);
  return real_path(path, buffer, [&](Path p) { return next(p, buffer, size); });
}

HSARR_HOOK(int, ioctl, int descriptor, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  const bool for_a_gpu = _IOC_TYPE(request) == 'K' || _IOC_TYPE(request) == 'd';
  const std::optional<std::string> path = for_a_gpu ? path_of(descriptor) : std::nullopt;
  if (!path) return next(descriptor, request, argument);
  const int error = device_request(descriptor, *path, request, argument);
  if (error != 0) errno = error;
  return error != 0 ? -1 : 0;
}

// NOLINTEND(readability-identifier-naming)

}  // namespace hsarr::sysfs
