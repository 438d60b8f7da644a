#include "core/interpose/cpu_copies.h"

#include <cstring>

#include "core/base/libraries.h"
#include "core/interpose/owners.h"

namespace hsarr::interpose {
namespace {

std::atomic<bool (*)(void*, const void*, size_t)> make_copy;

[[gnu::noinline]] void* offer_copy(void* to, const void* from, size_t size) {
  if (this_thread.owner == Owner::program && make_copy.load()(to, from, size)) return to;
  return std::memcpy(to, from, size);
}

void* hips_memcpy(void* to, const void* from, size_t size) {
  const bool is_plain = size == 0 || (host_pages.has(to) && host_pages.has(from));
  return is_plain ? std::memcpy(to, from, size) : offer_copy(to, from, size);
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
    pages_[place_of(page)].store(page, std::memory_order_relaxed);
}

void HostPages::clear() {
  for (std::atomic<uint64_t>& page : pages_) page.store(0, std::memory_order_relaxed);
}

}  // namespace hsarr::interpose
