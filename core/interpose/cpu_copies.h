// Catches the copies that HIP 5 makes with the CPU.
//
// With a large BAR, it serves a small hipMemcpy by a plain memcpy, with no HSA call. Seen here,
// that is a transfer like any other: it belongs to one thread, and its bytes are known exactly.
// Later releases of HIP make no such copies.
#pragma once

#include <array>
#include <atomic>

#include "core/interpose/device_map.h"

namespace hsarr::interpose {

// Some pages that are known to hold no device memory. Only has() may be called beside the others.
class HostPages {
 public:
  bool has(const void* address) const {
    const uint64_t page = api::to_word(address) / kPage;
    return pages_[place_of(page)].load(std::memory_order_relaxed) == page;
  }
  // If it is one.
  void note(const void* address, const DeviceMap& map);
  // Before the program hears of new device memory.
  void clear();

 private:
  static constexpr uint64_t kPage = 4096;

  static uint8_t place_of(uint64_t page) { return page ^ page >> 8; }

  std::array<std::atomic<uint64_t>, 256> pages_{};
};
// HIP makes several copies of its own for each launch.
inline constinit HostPages host_pages;

// `copy` is offered every memcpy of that library's, but those between host_pages, and says whether
// it has made it. Only a library that is loaded is affected, and it stays so.
void catch_cpu_copies(bool (*copy)(void* to, const void* from, size_t size));

}  // namespace hsarr::interpose
