#include "recorder/device/second_mapping.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <filesystem>
#include <optional>

#include "core/base/mappings.h"
#include "core/base/undisturbed.h"

namespace hsarr::recorder {
namespace {

struct MappedFile {
  dev_t device;
  ino_t inode;
  uint64_t offset;
};

// Protection splits a mapping into many. Nothing unless all are one shared run of one file.
std::optional<MappedFile> file_behind(ByteRange addresses) {
  Mappings mappings;
  std::optional<MappedFile> found;
  while (const std::optional<Mapping> piece = mappings.next_above(addresses.begin)) {
    const MappedFile own{piece->device, piece->inode,
                         piece->offset + (addresses.begin - piece->begin)};
    if (!piece->is_shared || (found && (own.inode != found->inode || own.offset != found->offset)))
      break;
    found = own;
    if (piece->end >= addresses.end) return found;
  }
  return std::nullopt;
}

}  // namespace

SecondMapping::SecondMapping(ByteRange addresses) : addresses_(addresses) {
  const Undisturbed undisturbed;
  const std::optional<MappedFile> file = file_behind(addresses);
  if (!file) return;
  std::error_code error;
  // A GPU's file may be open several times, and only the one that made the memory can map it.
  for (std::filesystem::directory_iterator entry("/proc/self/fd", error), end; entry != end;
       entry.increment(error)) {
    const int descriptor = std::atoi(entry->path().filename().c_str());
    struct stat status {};
    if (stat(entry->path().c_str(), &status) != 0 || status.st_dev != file->device ||
        status.st_ino != file->inode)
      continue;
    void* const pages = mmap(nullptr, addresses.size(), PROT_READ | PROT_WRITE, MAP_SHARED,
                             descriptor, static_cast<off_t>(file->offset));
    if (pages == MAP_FAILED) continue;
    madvise(pages, addresses.size(), MADV_DONTFORK);
    pages_ = static_cast<char*>(pages);
    return;
  }
}

SecondMapping::~SecondMapping() {
  if (pages_) munmap(pages_, addresses_.size());
}

char* SecondMapping::twin_of(ByteRange addresses) const {
  const bool has_them = pages_ && addresses.within(addresses_).size() == addresses.size();
  return has_them ? pages_ + (addresses.begin - addresses_.begin) : nullptr;
}

}  // namespace hsarr::recorder
