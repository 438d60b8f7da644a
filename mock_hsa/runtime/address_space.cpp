#include "mock_hsa/runtime/address_space.h"

#include <hsarr/api/process.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>

#include "mock_hsa/runtime/sanitizer.h"

namespace hsarr::mock {
namespace {

constexpr size_t kGiB = size_t{1} << 30;
constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

void* pointer(uintptr_t address) { return reinterpret_cast<void*>(address); }

}  // namespace

bool try_read(uint64_t address, void* to, size_t size) {
  const iovec local{to, size};
  const iovec remote{pointer(address), size};
  return process_vm_readv(getpid(), &local, 1, &remote, 1, 0) == static_cast<ssize_t>(size);
}

void AddressSpace::claim_from_kernel() {
  if (begin_) return;
  // Between AddressSanitizer's shadow and its heap, or in ThreadSanitizer's low range for programs.
  const uintptr_t wanted = under_thread_sanitizer() ? 64 * kGiB : 0x2000'0000'0000;
  for (size_t size = (under_thread_sanitizer() ? 448 : 32768) * kGiB; size > kSignalBytes;
       size /= 2) {
    void* base = mmap(pointer(wanted), size, PROT_NONE, kFlags, -1, 0);
    if (base == MAP_FAILED) continue;
    next_ = begin_ = reinterpret_cast<uintptr_t>(base) + kSignalBytes;
    end_ = reinterpret_cast<uintptr_t>(base) + size;
    return;
  }
  report_and_exit(kExitTrouble, "the simulator needs 2 GiB of address space; raise `ulimit -v`");
}

std::byte* AddressSpace::signal_area() {
  claim_from_kernel();
  return static_cast<std::byte*>(pointer(begin_ - kSignalBytes));
}

uintptr_t AddressSpace::find_gap(uintptr_t from, size_t size, size_t alignment) const {
  uintptr_t at = round_up(from, alignment);
  for (auto used = used_.lower_bound(from); used != used_.end() && used->first < at + size;
       ++used) {
    at = std::max(at, round_up(used->first + used->second, alignment));
  }
  return at + size <= end_ ? at : 0;
}

void* AddressSpace::reserve(size_t size, size_t alignment) {
  claim_from_kernel();
  if (size == 0 || size > end_ - begin_ || alignment > end_ - begin_) return nullptr;
  size = round_up(size, kPageSize);
  alignment = std::max(alignment, kPageSize);
  uintptr_t at = find_gap(next_, size, alignment);
  if (!at) at = find_gap(begin_, size, alignment);
  if (!at) return nullptr;
  used_[at] = size;
  next_ = at + size;
  return pointer(at);
}

void* AddressSpace::allocate(size_t size, size_t alignment) {
  void* base = reserve(size, alignment);
  if (base && mprotect(base, size, PROT_READ | PROT_WRITE) != 0) {
    release(base);
    return nullptr;
  }
  return base;
}

void* AddressSpace::allocate_at(uintptr_t address, size_t size) {
  claim_from_kernel();
  size = round_up(size, kPageSize);
  void* base = mmap(pointer(address), size, PROT_READ | PROT_WRITE, kFlags, -1, 0);
  if (base != pointer(address)) {
    if (base != MAP_FAILED) munmap(base, size);
    return nullptr;
  }
  used_[address] = size;
  return base;
}

void AddressSpace::give_back(uintptr_t base, size_t size) const {
  if (base >= begin_ && base < end_) return discard(pointer(base), size);
  munmap(pointer(base), size);
}

void AddressSpace::discard(void* pages, size_t size) {
  std::ignore = mmap(pages, size, PROT_NONE, kFlags | MAP_FIXED, -1, 0);
}

void AddressSpace::release(void* base) {
  const auto found = used_.find(reinterpret_cast<uintptr_t>(base));
  if (found == used_.end()) return;
  give_back(found->first, found->second);
  used_.erase(found);
}

void AddressSpace::release_all() {
  for (const auto& [base, size] : used_) give_back(base, size);
  used_.clear();
  next_ = begin_;
}

}  // namespace hsarr::mock
