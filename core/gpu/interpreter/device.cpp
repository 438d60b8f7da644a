#include "core/gpu/interpreter/device.h"

#include "core/base/mappings.h"

namespace hsarr::gpu {

Window mapping_at(uint64_t address) {
  const std::optional<Mapping> found = Mappings().next_above(address);
  if (!found || address < found->begin || !found->is_readable) return {};
  return {found->begin, found->end - found->begin, found->begin, found->is_writable};
}

}  // namespace hsarr::gpu
