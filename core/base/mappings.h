// The process's own mappings, as the kernel lists them.
#pragma once

#include <sys/sysmacros.h>
#include <sys/types.h>

#include <cinttypes>
#include <cstdio>
#include <memory>
#include <optional>

namespace hsarr {

struct Mapping {
  uint64_t begin = 0;
  uint64_t end = 0;
  bool is_readable = false;
  bool is_writable = false;
  bool is_shared = false;
  // Of the file behind it.
  dev_t device = 0;
  uint64_t inode = 0;
  uint64_t offset = 0;
};

class Mappings {
 public:
  // The next one that ends above this address.
  std::optional<Mapping> next_above(uint64_t address) {
    Mapping mapping;
    char rights[5] = {};
    unsigned major = 0;
    unsigned minor = 0;
    while (file_ && std::fscanf(file_.get(),
                                "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 "%*[^\n]",
                                &mapping.begin, &mapping.end, rights, &mapping.offset, &major,
                                &minor, &mapping.inode) == 7) {
      if (mapping.end <= address) continue;
      mapping.is_readable = rights[0] == 'r';
      mapping.is_writable = rights[1] == 'w';
      mapping.is_shared = rights[3] == 's';
      mapping.device = makedev(major, minor);
      return mapping;
    }
    return std::nullopt;
  }

 private:
  std::unique_ptr<FILE, int (*)(FILE*)> file_{std::fopen("/proc/self/maps", "re"), std::fclose};
};

}  // namespace hsarr
