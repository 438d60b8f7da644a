// Part of libhsarr-turns.so: makes HIP visit its streams in the same order in every run.
//
// HIP keeps them in a std::unordered_set of pointers, and takes their locks and waits for them in
// its order. That order follows from which addresses share a bucket, and the heap is never the same
// in a replay. In a table with one bucket it follows from the insertions alone, and the C++ library
// decides in one exported function when a table grows.
#include <dlfcn.h>
#include <link.h>

#include <cstring>
#include <span>

#define NEED_REHASH "_ZNKSt8__detail20_Prime_rehash_policy14_M_need_rehashEmmm"

namespace hsarr::threads {
namespace {

// A larger table would be slow to search.
constexpr size_t kMostInOneBucket = 256;

int is_in_hip(dl_phdr_info* library, size_t /*size*/, void* code) {
  if (!std::strstr(library->dlpi_name, "libamdhip64.so")) return 0;
  for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
    const uintptr_t offset =
        reinterpret_cast<uintptr_t>(code) - library->dlpi_addr - segment.p_vaddr;
    if (segment.p_type == PT_LOAD && offset < segment.p_memsz) return 1;
  }
  return 0;
}

// A program in C, such as Python, has the C++ library only among a plug-in's dependencies.
void* find_real() {
  void* const next = dlsym(RTLD_NEXT, NEED_REHASH);
  return next ? next : dlsym(dlopen("libstdc++.so.6", RTLD_LAZY), NEED_REHASH);
}

}  // namespace

struct Growth {
  bool is_needed;
  size_t buckets;
};

__attribute__((visibility("default"))) Growth need_rehash(const void* policy, size_t buckets,
                                                          size_t elements,
                                                          size_t added) __asm__(NEED_REHASH);

Growth need_rehash(const void* policy, size_t buckets, size_t elements, size_t added) {
  if (buckets == 1 && elements + added <= kMostInOneBucket &&
      dl_iterate_phdr(is_in_hip, __builtin_return_address(0)) != 0) {
    return {false, 0};
  }
  static const auto real = reinterpret_cast<decltype(&need_rehash)>(find_real());
  return real(policy, buckets, elements, added);
}

}  // namespace hsarr::threads
