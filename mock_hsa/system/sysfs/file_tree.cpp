#include "mock_hsa/system/sysfs/file_tree.h"
#include "mock_hsa/system/sysfs/provider.h"

#include <algorithm>

namespace hsarr::sysfs {
namespace {

constexpr std::string_view kKfdFolders[] = {"/sys/class/kfd", "/sys/devices/virtual/kfd"};

}  // namespace

FileTree::FileTree() {
  add("/dev/kfd", Entry::Kind::kfd);
  add("/sys/class/drm", Entry::Kind::folder);
  add_file("/sys/module/amdgpu/initstate", "live\n");
}

Entry& FileTree::add(const std::string& path, Entry::Kind kind) {
  if (path.ends_with('/')) return add(path.substr(0, path.size() - 1), Entry::Kind::folder);
  const auto [place, added] = entries_.try_emplace(path, Entry{kind});
  if (!added) return place->second;
  place->second.inode = entries_.size();
  const size_t slash = path.rfind('/');
  const std::string parent = path.substr(0, slash);
  if (is_served(parent)) add(parent, Entry::Kind::folder).names.push_back(path.substr(slash + 1));
  return place->second;
}

void FileTree::add_file(const std::string& path, std::string text) {
  add(path, Entry::Kind::file).text = std::move(text);
}

void FileTree::add_link(const std::string& path, const std::string& target) {
  const size_t same =
      std::mismatch(path.begin(), path.end(), target.begin(), target.end()).first - path.begin();
  // A target above the link is still named, since tools read a device's address from there.
  const size_t shared = target.rfind('/', same - 1) + 1;
  std::string relative;
  for (const char letter : path.substr(shared)) relative += letter == '/' ? "../" : "";
  add(path, Entry::Kind::link).text = relative + target.substr(shared);
}

void FileTree::add_topology(const std::map<std::string, std::string>& files) {
  for (const auto& [path, text] : files) {
    for (const std::string_view folder : kKfdFolders) {
      add_file(std::string(folder).append("/kfd/topology/").append(path), text);
    }
  }
  // The list of processes that use a GPU. Nothing keeps one.
  for (const std::string_view folder : kKfdFolders) {
    add(std::string(folder) + "/kfd/proc", Entry::Kind::folder);
  }
}

const Entry* FileTree::find(const std::string& path) const {
  const auto found = entries_.find(path);
  return found == entries_.end() ? nullptr : &found->second;
}

bool is_served(std::string_view path) {
  const auto within = [&](std::string_view root) {
    return path.starts_with(root) && (path.size() == root.size() || path[root.size()] == '/');
  };
  return within(kKfdFolders[0]) || within(kKfdFolders[1]) || within(kCardsFolder) ||
         within("/sys/class/drm") || within("/sys/module/amdgpu") || within("/dev/kfd") ||
         within("/dev/dri") || path.starts_with("/sys/dev/char/226:") ||
         (path == kCpuinfo && provider::names_the_cpu());
}

}  // namespace hsarr::sysfs
