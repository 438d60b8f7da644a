#include "mock_hsa/system/sysfs/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>

#include "core/base/text.h"
#include "mock_hsa/system/sysfs/provider.h"

namespace hsarr::sysfs {
namespace {

using Kind = Entry::Kind;

// Until then, no descriptor can be ours.
std::atomic<bool> has_opened{false};

int fail(int error) {
  errno = error;
  return -1;
}

// What the kernel calls the descriptor's file; empty if it cannot say.
std::string link_of(int descriptor) {
  const std::string link =
      descriptor == AT_FDCWD ? "/proc/self/cwd" : "/proc/self/fd/" + std::to_string(descriptor);
  const int saved_errno = errno;
  std::string target(PATH_MAX, '\0');
  target.resize(
      std::max(0L, syscall(SYS_readlinkat, AT_FDCWD, link.c_str(), target.data(), target.size())));
  errno = saved_errno;
  return target;
}

const Entry* find(const std::string& path) {
  const Entry* entry = provider::tree().find(path);
  if (!entry) errno = ENOENT;
  return entry;
}

mode_t mode_of(const Entry& entry) {
  if (entry.kind == Kind::folder) return S_IFDIR | 0555;
  if (entry.kind == Kind::link) return S_IFLNK | 0777;
  return entry.kind == Kind::file ? S_IFREG | 0444 : S_IFCHR | 0666;
}

// Only a memfd has seals, and asking for them allocates nothing.
bool may_be_open_entry(int descriptor) {
  if (descriptor < 0 || !has_opened.load(std::memory_order_relaxed)) return false;
  const int saved_errno = errno;
  const int seals = fcntl(descriptor, F_GET_SEALS);
  errno = saved_errno;
  return seals > 0 && (seals & F_SEAL_WRITE) != 0;
}

// Moves `normal` along a relative path, and says whether it entered the tree.
bool walk(std::string& normal, std::string_view path, LastLink last_link) {
  if (path.ends_with('/')) last_link = LastLink::follow;
  bool entered = false;
  while (!path.empty()) {
    const std::string_view name = take_until(path, '/');
    if (name == "..") {
      normal.resize(normal.empty() ? 0 : normal.rfind('/'));
    } else if (!name.empty() && name != ".") {
      normal.append("/").append(name);
    }
    if (!is_served(normal)) continue;
    entered = true;
    const Entry* entry = provider::tree().find(normal);
    if (entry && entry->kind == Kind::link && (!path.empty() || last_link == LastLink::follow)) {
      normal.resize(normal.rfind('/'));
      walk(normal, entry->text, LastLink::follow);
    }
  }
  return entered;
}

}  // namespace

bool may_be_served(int folder, const char* path) {
  if (!path) return false;
  for (std::string_view rest = path; !rest.empty();) {
    const std::string_view name = take_until(rest, '/');
    if (name == "kfd" || name == "dri" || name == "drm" || name == "amdgpu" || name == "cpuinfo" ||
        name.starts_with("renderD") || name.starts_with("226:")) {
      return true;
    }
  }
  return path[0] != '/' && may_be_open_entry(folder);
}

std::optional<std::string> resolve(int folder, const char* path, LastLink last_link) {
  std::string normal;
  if (path[0] != '/') {
    const std::optional<std::string> ours = path_of(folder);
    normal = ours ? *ours : link_of(folder);
    if (!normal.starts_with('/')) return std::nullopt;
    if (normal == "/") normal.clear();
  }
  const bool starts_inside = is_served(normal);
  if (!walk(normal, path, last_link) && !starts_inside) return std::nullopt;
  return normal.empty() ? "/" : normal;
}

std::optional<std::string> path_of(int descriptor) {
  if (!may_be_open_entry(descriptor)) return provider::path_of_own(descriptor);
  constexpr std::string_view kBefore = "/memfd:hsarr:";
  const std::string link = link_of(descriptor);
  if (!link.starts_with(kBefore)) return std::nullopt;
  std::string_view rest = std::string_view(link).substr(kBefore.size());
  const std::string_view path = take_until(rest, ' ');
  return is_served(path) ? std::optional<std::string>(path) : std::nullopt;
}

int open_text(const std::string& name, std::string_view text, int flags) {
  const int descriptor = memfd_create(("hsarr:" + name).c_str(),
                                      MFD_ALLOW_SEALING | (flags & O_CLOEXEC ? MFD_CLOEXEC : 0));
  if (descriptor < 0) return -1;
  if (pwrite(descriptor, text.data(), text.size(), 0) == std::ssize(text) &&
      fcntl(descriptor, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) == 0) {
    return descriptor;
  }
  const int error = errno;
  close(descriptor);
  return fail(error);
}

int open_entry(const std::string& path, int flags) {
  const Entry* entry = find(path);
  if (!entry) return fail(flags & O_CREAT ? EACCES : ENOENT);
  if ((flags & O_CREAT) && (flags & O_EXCL)) return fail(EEXIST);
  if (entry->kind == Kind::link) return fail(ELOOP);
  if ((flags & O_DIRECTORY) && entry->kind != Kind::folder) return fail(ENOTDIR);
  if ((flags & O_ACCMODE) != O_RDONLY && !S_ISCHR(mode_of(*entry))) {
    return fail(entry->kind == Kind::folder ? EISDIR : EACCES);
  }
  if (const std::optional<int> own = provider::open_own(path, flags)) return *own;
  has_opened.store(true, std::memory_order_relaxed);
  return open_text(path, entry->text, flags);
}

int stat_entry(const std::string& path, struct stat* status) {
  const Entry* entry = find(path);
  if (!entry) return -1;
  *status = {};
  status->st_dev = makedev(0, 0xfffff);
  status->st_ino = entry->inode;
  status->st_mode = mode_of(*entry);
  status->st_nlink = 1;
  status->st_size = std::ssize(entry->text);
  status->st_blksize = 4096;
  if (entry->kind == Kind::kfd) status->st_rdev = makedev(kKfdMajor, 0);
  if (entry->kind == Kind::render_node) status->st_rdev = makedev(kDrmMajor, entry->minor);
  return 0;
}

int access_entry(const std::string& path, int mode) {
  const Entry* entry = find(path);
  if (!entry) return -1;
  return (mode & ~mode_of(*entry) & (R_OK | W_OK | X_OK)) == 0 ? 0 : fail(EACCES);
}

ssize_t read_link_entry(const std::string& path, char* buffer, size_t size) {
  const Entry* entry = find(path);
  if (!entry) return -1;
  if (entry->kind != Kind::link) return fail(EINVAL);
  return static_cast<ssize_t>(entry->text.copy(buffer, size));
}

DIR* FolderStream::open(int descriptor, const std::string& path) {
  const Entry* entry = find(path);
  if (entry && entry->kind != Kind::folder) errno = ENOTDIR;
  if (!entry || entry->kind != Kind::folder) return nullptr;
  auto* stream = new FolderStream;
  stream->descriptor_ = descriptor;
  stream->path_ = path;
  return reinterpret_cast<DIR*>(stream);
}

FolderStream* FolderStream::from(DIR* stream) {
  const bool ours = stream && *reinterpret_cast<const int*>(stream) == kMark;
  return ours ? reinterpret_cast<FolderStream*>(stream) : nullptr;
}

dirent* FolderStream::read() {
  const int saved_errno = errno;
  const FileTree& tree = provider::tree();
  errno = saved_errno;
  const Entry* entry = tree.find(path_);
  if (!entry || position_ < 0 || position_ >= std::ssize(entry->names) + 2) return nullptr;
  std::string name(position_ == 0 ? "." : "..");
  if (position_ >= 2) {
    name = entry->names[position_ - 2];
    entry = tree.find(path_ + '/' + name);
  }
  current_ = {entry->inode, ++position_, sizeof current_,
              static_cast<unsigned char>(IFTODT(mode_of(*entry)))};
  name.copy(current_.d_name, sizeof current_.d_name - 1);
  return &current_;
}

int FolderStream::close() {
  const int result = ::close(descriptor_);
  delete this;
  return result;
}

}  // namespace hsarr::sysfs
