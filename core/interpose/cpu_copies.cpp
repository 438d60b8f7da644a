#include "core/interpose/cpu_copies.h"

#include <cstring>

#include "core/base/libraries.h"
#include "core/interpose/owners.h"

namespace hsarr::interpose {
namespace {

std::atomic<bool (*)(void*, const void*, size_t)> make_copy;

void* hips_memcpy(void* to, const void* from, size_t size) {
  if (size != 0 && this_thread.owner == Owner::program && make_copy.load()(to, from, size))
    return to;
  return std::memcpy(to, from, size);
}

}  // namespace

void catch_cpu_copies(bool (*copy)(void*, const void*, size_t)) {
  make_copy = copy;
  redirect_import("libamdhip64.so.5", "memcpy", reinterpret_cast<void*>(hips_memcpy));
}

void HostPages::note(const void* address, const DeviceMap& map) {
  const uint64_t page = api::to_word(address) / kPage;
  const RegionPtr& region = map.regions().find(page * kPage);
  if (!region || !region->is_in_device_memory)
    pages_[page % pages_.size()].store(page, std::memory_order_relaxed);
}

void HostPages::clear() {
  for (std::atomic<uint64_t>& page : pages_) page.store(0, std::memory_order_relaxed);
}

}  // namespace hsarr::interpose
