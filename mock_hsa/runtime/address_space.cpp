#include "mock_hsa/runtime/address_space.h"

#include <hsarr/api/process.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <tuple>
#include <utility>

#include "core/base/sanitizer.h"

namespace hsarr::mock {
namespace {

constexpr size_t kGiB = size_t{1} << 30;
constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

void* pointer(uintptr_t address) { return reinterpret_cast<void*>(address); }

// Pages at `wanted` if possible. 0 if there is no room.
uintptr_t map_near(uintptr_t wanted, size_t size, size_t alignment, int access, int flags = 0) {
  void* base = mmap(pointer(wanted), size, access, kFlags | flags, -1, 0);
  if (base == MAP_FAILED) return 0;
  if (const auto given = reinterpret_cast<uintptr_t>(base); given % alignment == 0) return given;
  munmap(base, size);
  base = mmap(nullptr, size + alignment, access, kFlags, -1, 0);
  if (base == MAP_FAILED) return 0;
  const auto start = reinterpret_cast<uintptr_t>(base);
  const uintptr_t aligned = round_up(start, alignment);
  if (aligned != start) munmap(base, aligned - start);
  munmap(pointer(aligned + size), start + alignment - aligned);
  return aligned;
}

}  // namespace

bool try_read(uint64_t address, void* to, size_t size) {
  const iovec local{to, size};
  const iovec remote{pointer(address), size};
  return process_vm_readv(getpid(), &local, 1, &remote, 1, 0) == static_cast<ssize_t>(size);
}

void AddressSpace::choose_range() {
  if (signals_) return;
  // Between AddressSanitizer's shadow and its heap, or in ThreadSanitizer's low range for programs.
  const uintptr_t start = under_thread_sanitizer() ? 64 * kGiB : 0x2000'0000'0000;
  next_ = begin_ = start + kSignalBytes;
  end_ = start + (under_thread_sanitizer() ? 448 : 32768) * kGiB;
  signals_ = static_cast<std::byte*>(pointer(map_near(start, kSignalBytes, kPageSize, PROT_NONE)));
  if (!signals_) {
    report_and_exit(kExitTrouble, "the simulator needs 1 GiB of address space; raise `ulimit -v`");
  }
}

std::byte* AddressSpace::signal_area() {
  choose_range();
  return signals_;
}

uintptr_t AddressSpace::find_gap(uintptr_t from, size_t size, size_t alignment) const {
  uintptr_t at = round_up(from, alignment);
  for (auto used = used_.lower_bound(from); used != used_.end() && used->first < at + size;
       ++used) {
    at = std::max(at, round_up(used->first + used->second.size, alignment));
  }
  return at + size <= end_ ? at : 0;
}

// Unless they are all that is wanted, kept pages make way. One request to the system opens the rest
// of their piece too, since the next allocations will likely want it.
bool AddressSpace::reuse_kept(uintptr_t at, Used wanted) {
  const ByteRange pages{at, at + wanted.size};
  bool is_reused = wanted.is_dense && kept_.count(pages) == wanted.size;
  if (is_reused && opened_.count(pages) != wanted.size) {
    kept_.for_each({at, end_}, [&](ByteRange piece) {
      if (piece.begin != at) return;
      is_reused = mprotect(pointer(at), piece.size(), PROT_READ | PROT_WRITE) == 0;
      opened_.add(piece);
    });
  }
  if (is_reused) {
    std::memset(pointer(at), 0, wanted.size);
  } else {
    kept_.for_each(pages, [](ByteRange kept) { munmap(pointer(kept.begin), kept.size()); });
  }
  kept_.remove(pages);
  opened_.remove(pages);
  return is_reused;
}

void AddressSpace::unmap(uintptr_t base, Used used) {
  constexpr size_t kMostKept = 2 << 20;
  if (used.is_dense && base >= begin_ && base < end_ &&
      kept_.count(kAllBytes) + used.size <= kMostKept &&
      mprotect(pointer(base), used.size, PROT_NONE) == 0) {
    kept_.add({base, base + used.size});
  } else {
    munmap(pointer(base), used.size);
  }
}

void AddressSpace::note_mapped_over(uintptr_t base) {
  if (const auto used = used_.find(base); used != used_.end()) used->second.is_dense = false;
}

void AddressSpace::keep_first_pages() {
  constexpr size_t kForTwoQueues = 160 << 10;
  const auto base = reinterpret_cast<uintptr_t>(allocate_dense(kForTwoQueues));
  if (base == begin_) {
    used_.erase(base);
    kept_.add({base, base + kForTwoQueues});
    opened_.add({base, base + kForTwoQueues});
  } else {
    release(pointer(base));
  }
  next_ = begin_;
}

void* AddressSpace::map(size_t size, size_t alignment, int access, bool is_dense) {
  choose_range();
  if (size == 0 || size > end_ - begin_ || alignment > end_ - begin_) return nullptr;
  size = round_up(size, kPageSize);
  alignment = std::max(alignment, kPageSize);
  uintptr_t at = find_gap(next_, size, alignment);
  if (!at) at = find_gap(begin_, size, alignment);
  if (!at) return nullptr;
  const uintptr_t base = reuse_kept(at, {size, is_dense})
                             ? at
                             : map_near(at, size, alignment, access, is_dense ? MAP_POPULATE : 0);
  if (!base) return nullptr;
  used_[base] = {size, is_dense};
  next_ = at + size;
  return pointer(base);
}

void* AddressSpace::reserve(size_t size, size_t alignment) {
  return map(size, alignment, PROT_NONE);
}

void* AddressSpace::allocate(size_t size, size_t alignment) {
  return map(size, alignment, PROT_READ | PROT_WRITE);
}

void* AddressSpace::allocate_dense(size_t size, size_t alignment) {
  return map(size, alignment, PROT_READ | PROT_WRITE, true);
}

void* AddressSpace::allocate_at(uintptr_t address, size_t size) {
  choose_range();
  size = round_up(size, kPageSize);
  if (address < end_ && address + size > begin_) return nullptr;
  void* base = mmap(pointer(address), size, PROT_READ | PROT_WRITE, kFlags, -1, 0);
  if (base != pointer(address)) {
    if (base != MAP_FAILED) munmap(base, size);
    return nullptr;
  }
  used_[address] = {size};
  return base;
}

void AddressSpace::discard(void* pages, size_t size) {
  std::ignore = mmap(pages, size, PROT_NONE, kFlags | MAP_FIXED, -1, 0);
}

void AddressSpace::release(void* base) {
  const auto found = used_.find(reinterpret_cast<uintptr_t>(base));
  if (found == used_.end()) return;
  unmap(found->first, found->second);
  used_.erase(found);
}

void AddressSpace::release_all() {
  for (const auto& [base, used] : used_) unmap(base, used);
  used_.clear();
  std::exchange(opened_, {}).for_each(kAllBytes, [](ByteRange piece) {
    mprotect(pointer(piece.begin), piece.size(), PROT_NONE);
  });
  next_ = begin_;
}

}  // namespace hsarr::mock
