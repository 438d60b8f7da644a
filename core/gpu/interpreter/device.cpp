#include "core/gpu/interpreter/device.h"

#include <cinttypes>
#include <cstdio>
#include <memory>

namespace hsarr::gpu {

Window mapping_at(uint64_t address) {
  const std::unique_ptr<FILE, int (*)(FILE*)> maps(std::fopen("/proc/self/maps", "re"),
                                                   std::fclose);
  uint64_t begin = 0;
  uint64_t end = 0;
  char rights[5] = {};
  while (maps &&
         std::fscanf(maps.get(), "%" SCNx64 "-%" SCNx64 " %4s%*[^\n]", &begin, &end, rights) == 3) {
    if (address < begin) break;
    if (address < end && rights[0] == 'r') return {begin, end - begin, begin, rights[1] == 'w'};
  }
  return {};
}

}  // namespace hsarr::gpu
