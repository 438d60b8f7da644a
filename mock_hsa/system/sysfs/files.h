// The tree as descriptors and folder streams. Functions fail as libc's do, with errno.
//
// An open entry is a memfd that is named after its path. The kernel therefore keeps all the state:
// read, dup, close and fork need no hook, and nothing outlives the process.
#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include <optional>
#include <string>

namespace hsarr::sysfs {

// Whether a path could lead into the tree. This is all that other paths cost, and it is safe in a
// signal handler.
bool may_be_served(int folder, const char* path);

// What a path means whose last name is a link.
enum class LastLink : uint8_t { follow, keep };

// The absolute, normal form of a path that leads into the tree or through it, with the tree's links
// replaced by their targets.
std::optional<std::string> resolve(int folder, const char* path, LastLink last_link);

// The path of an open entry.
std::optional<std::string> path_of(int descriptor);

int open_entry(const std::string& path, int flags);
int stat_entry(const std::string& path, struct stat* status);
int access_entry(const std::string& path, int mode);
ssize_t read_link_entry(const std::string& path, char* buffer, size_t size);

// A read-only descriptor for some text.
int open_text(const std::string& name, std::string_view text, int flags);

// What stands behind a DIR* for a folder of the tree.
class FolderStream {
 public:
  // Takes over the descriptor if it succeeds.
  static DIR* open(int descriptor, const std::string& path);
  // Null for one of libc's.
  static FolderStream* from(DIR* stream);

  dirent* read();
  int close();
  int descriptor() const { return descriptor_; }
  long tell() const { return position_; }
  void seek(long position) { position_ = position; }

 private:
  // Where libc's stream has its descriptor, which is never negative.
  static constexpr int kMark = -0x68736172;

  int mark_ = kMark;
  int descriptor_ = -1;
  long position_ = 0;
  std::string path_;
  dirent current_{};
};

}  // namespace hsarr::sysfs
