// Every function of libc's that takes a DIR*, since none of them may see a FolderStream.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "mock_hsa/system/sysfs/hook.h"

namespace hsarr::sysfs {
namespace {

static_assert(sizeof(dirent) == sizeof(dirent64));
using Filter = int (*)(const dirent*);
using Order = int (*)(const dirent**, const dirent**);

DIR* open_folder(const std::string& path) {
  const int descriptor = open_entry(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  return descriptor < 0 ? nullptr : FolderStream::open(descriptor, path);
}

int read_into(FolderStream& folder, dirent* entry, dirent** result) {
  const dirent* next = folder.read();
  if (next) *entry = *next;
  *result = next ? entry : nullptr;
  return 0;
}

int scan(const std::string& path, dirent*** list, Filter keep, Order order) {
  FolderStream* folder = FolderStream::from(open_folder(path));
  if (!folder) return -1;
  std::vector<dirent*> kept;
  while (const dirent* entry = folder->read()) {
    if (!keep || keep(entry)) kept.push_back(new (std::malloc(sizeof *entry)) dirent(*entry));
  }
  folder->close();
  if (order) {
    std::stable_sort(kept.begin(), kept.end(),
                     [&](const dirent* a, const dirent* b) { return order(&a, &b) < 0; });
  }
  *list = static_cast<dirent**>(std::calloc(kept.size() + 1, sizeof(dirent*)));
  std::copy(kept.begin(), kept.end(), *list);
  return static_cast<int>(kept.size());
}

}  // namespace

HSARR_HOOK(DIR*, opendir, const char* path) {
  return route(AT_FDCWD, path, open_folder, [](const char* other) { return next(other); });
}
HSARR_HOOK(DIR*, fdopendir, int descriptor) {
  const std::optional<std::string> path = path_of(descriptor);
  return path ? FolderStream::open(descriptor, *path) : next(descriptor);
}
HSARR_HOOK(int, closedir, DIR* stream) {
  FolderStream* ours = FolderStream::from(stream);
  return ours ? ours->close() : next(stream);
}
HSARR_HOOK(int, dirfd, DIR* stream) {
  const FolderStream* ours = FolderStream::from(stream);
  return ours ? ours->descriptor() : next(stream);
}
HSARR_HOOK(long, telldir, DIR* stream) {
  const FolderStream* ours = FolderStream::from(stream);
  return ours ? ours->tell() : next(stream);
}
HSARR_HOOK(void, seekdir, DIR* stream, long position) {
  FolderStream* ours = FolderStream::from(stream);
  return ours ? ours->seek(position) : next(stream, position);
}
HSARR_HOOK(void, rewinddir, DIR* stream) {
  FolderStream* ours = FolderStream::from(stream);
  return ours ? ours->seek(0) : next(stream);
}

#define HSARR_FOLDER_HOOKS(bits)                                                               \
  HSARR_HOOK(dirent*, readdir##bits, DIR* stream) {                                            \
    FolderStream* ours = FolderStream::from(stream);                                           \
    return ours ? ours->read() : next(stream);                                                 \
  }                                                                                            \
  HSARR_HOOK(int, readdir##bits##_r, DIR* stream, dirent* entry, dirent** result) {            \
    FolderStream* ours = FolderStream::from(stream);                                           \
    return ours ? read_into(*ours, entry, result) : next(stream, entry, result);               \
  }                                                                                            \
  HSARR_HOOK(int, scandir##bits, const char* path, dirent*** list, Filter keep, Order order) { \
    return route(                                                                              \
        AT_FDCWD, path,                                                                        \
        [&](const std::string& normal) { return scan(normal, list, keep, order); },            \
        [&](const char* other) { return next(other, list, keep, order); });                    \
  }

HSARR_FOLDER_HOOKS()
HSARR_FOLDER_HOOKS(64)

}  // namespace hsarr::sysfs
