// Where the simulator's memory lives: a fixed range of addresses that the kernel would not choose,
// handed out in a fixed order, so that addresses repeat in every run. Only what is handed out is
// mapped, so a program under `ulimit -v` or Valgrind pays only for what it uses. Where an address
// cannot be had, as under Valgrind, the kernel's choice takes its place.
//
// The range is 32 TiB, or 448 GiB under ThreadSanitizer, which leaves programs no larger gap.
// Addresses are not used again until the end has been reached, so a stale pointer faults and keeps
// its name.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>

#include "core/base/byte_ranges.h"

namespace hsarr::mock {

constexpr size_t kPageSize = 4096;

constexpr uint64_t round_up(uint64_t value, uint64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

// Copies from an address that may not be readable, and says whether it was.
bool try_read(uint64_t address, void* to, size_t size);

class AddressSpace {
 public:
  // The head of the range is set aside for signals, and outlives every runtime.
  static constexpr size_t kSignalBytes = size_t{1} << 30;
  std::byte* signal_area();

  // Whole pages that cannot be accessed, or null if there is no room. The caller may mprotect them,
  // or map something over them with MAP_FIXED.
  void* reserve(size_t size, size_t alignment = kPageSize);
  // The same, readable, writable and zero.
  void* allocate(size_t size, size_t alignment = kPageSize);
  // The same at an address outside the range, or null if something is there.
  void* allocate_at(uintptr_t address, size_t size);
  // As allocate(), for a little memory that will all be touched. Its pages are kept when it is
  // released, since the next runtime will likely ask for the same, unless others have replaced
  // them.
  void* allocate_dense(size_t size, size_t alignment = kPageSize);
  void note_mapped_over(uintptr_t base);
  // Has some ready for the first of those.
  void keep_first_pages();
  // Takes back what one of those returned, whatever has been mapped there since.
  void release(void* base);
  void release_all();

  // Makes pages as reserve() left them, dropping their contents.
  static void discard(void* pages, size_t size);

 private:
  void choose_range();
  struct Used {
    size_t size = 0;
    bool is_dense = false;
  };

  void* map(size_t size, size_t alignment, int access, bool is_dense = false);
  bool reuse_kept(uintptr_t at, Used wanted);
  void unmap(uintptr_t base, Used used);
  uintptr_t find_gap(uintptr_t from, size_t size, size_t alignment) const;

  std::byte* signals_ = nullptr;
  uintptr_t begin_ = 0;  // after the signals
  uintptr_t end_ = 0;
  uintptr_t next_ = 0;
  std::map<uintptr_t, Used> used_;
  ByteSet kept_;    // which cannot be accessed meanwhile, but for:
  ByteSet opened_;  // those that lie just ahead of the latest allocation
};

}  // namespace hsarr::mock
