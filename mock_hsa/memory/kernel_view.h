// The memory that executing kernels reach. They run without the runtime's lock, so they have this
// list of their own, and whatever changes it waits for the slices that are under way.
#pragma once

#include <shared_mutex>

#include "core/base/address_map.h"
#include "core/base/byte_ranges.h"
#include "core/gpu/interpreter/device.h"
#include "mock_hsa/runtime/runtime.h"

namespace hsarr::mock {

class KernelView : public Part {
 public:
  // These need the runtime's lock. Memory is removed before it is unmapped.
  void add(uint64_t address, uint64_t size, uint64_t on_host);
  void remove(uint64_t address);
  // The program's own memory, whose pages are counted each time that they are opened or closed.
  void open_pages(uint64_t address, uint64_t size, int by);

  // These do not.
  void begin_slice();
  void end_slice() { slices_.unlock_shared(); }
  gpu::Window window_at(uint64_t address) const;

 private:
  std::unique_lock<std::shared_mutex> change();
  void forked() override;

  std::mutex turnstile_;  // so that slices which overlap cannot keep a change out for ever
  std::shared_mutex slices_;
  AddressMap<uint64_t> windows_;
  ByteMap<int> opened_;
  int64_t openings_ = 0;
};

}  // namespace hsarr::mock
