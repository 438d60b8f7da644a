// What a kernel sees beyond its own waves. The simulator and the driver stand-in each have one.
#pragma once

#include <algorithm>
#include <cstdint>

namespace hsarr::gpu {

// Where flat addresses lead to a workgroup's LDS and to a work-item's scratch memory. Each aperture
// is 4 GiB long, and they lie where AMD's driver puts them.
constexpr uint64_t kLdsAperture = uint64_t{1} << 48;
constexpr uint64_t kScratchAperture = uint64_t{2} << 48;

// A GPU's addresses that lie side by side on the host too.
struct Window {
  bool holds(uint64_t address, uint64_t count) const {
    return count <= size && address - begin <= size - count;
  }
  uint64_t host_address(uint64_t address) const { return address - begin + on_host; }
  Window within(uint64_t first, uint64_t end) const {
    first = std::max(first, begin);
    end = std::min(end, begin + size);
    return first < end ? Window{first, end - first, host_address(first), is_writable} : Window{};
  }

  uint64_t begin = 0;
  uint64_t size = 0;
  uint64_t on_host = 0;
  bool is_writable = true;
};

// Several threads call it at once.
class Device {
 public:
  virtual ~Device() = default;

  // Empty if the GPU has no memory there.
  virtual Window window_at(uint64_t address) = 0;
  // These surround each slice of execution. No window may be unmapped in between.
  virtual void lock() {}
  virtual void unlock() {}
  // A wave has changed a signal, and gives the low bits of its event's number.
  virtual void interrupt(uint32_t /*event*/) {}
};

// For a GPU that reaches ordinary memory: the process's readable mapping at an address.
Window mapping_at(uint64_t address);

}  // namespace hsarr::gpu
