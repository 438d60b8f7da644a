// The files that the amdgpu driver shows, in /sys and /dev, kept in a process's own memory.
//
// This folder is compiled into two preloaded libraries, the simulator's and the driver stand-in,
// and stands in front of libc in each. It knows how the files are laid out and served, and nothing
// of what they describe: each library defines the functions of provider.h.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace hsarr::sysfs {

constexpr unsigned kKfdMajor = 241;
constexpr unsigned kDrmMajor = 226;
constexpr unsigned kFirstRenderMinor = 128;

// A real GPU's folder is under its PCI bridge's, among the host's own devices.
constexpr std::string_view kCardsFolder = "/sys/devices/virtual/amdgpu";

constexpr const char* kCpuinfo = "/proc/cpuinfo";

struct Entry {
  enum class Kind : uint8_t { folder, file, link, kfd, render_node };

  Kind kind = Kind::folder;
  std::string text;                // of a file, or a link's target
  std::vector<std::string> names;  // in a folder
  unsigned minor = 0;              // of a render node
  uint64_t inode = 0;
};

// Paths are absolute and normal, and lead through no link.
class FileTree {
 public:
  // With /dev/kfd, a loaded module, and no node or card yet.
  FileTree();

  // These also add the folders above. A path that ends in `/` is a folder.
  Entry& add(const std::string& path, Entry::Kind kind);
  void add_file(const std::string& path, std::string text);
  // The target is stored as sysfs stores it, relative to the link.
  void add_link(const std::string& path, const std::string& target);
  // The text of each file under KFD's `topology/`, by its path there.
  void add_topology(const std::map<std::string, std::string>& files);

  const Entry* find(const std::string& path) const;

 private:
  std::map<std::string, Entry> entries_;
};

// Whether the tree answers for an absolute, normal path, if only to say that it does not exist.
bool is_served(std::string_view path);

}  // namespace hsarr::sysfs
