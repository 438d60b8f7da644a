// For a library that has its own copy of the C++ library, and hands strings and functions to the
// program. Whoever frees those must do so as they were allocated, and AddressSanitizer checks that.
// So this makes the library use the program's operator new, where the program has one.
#include <dlfcn.h>

#include <cstdlib>
#include <new>

namespace {

struct Allocator {
  Allocator() {
    void* const programs_new = dlsym(RTLD_DEFAULT, "_Znwm");
    void* const programs_delete = dlsym(RTLD_DEFAULT, "_ZdlPv");
    dlerror();  // the program must not find our failure there
    if (!programs_new || !programs_delete) return;
    allocate = reinterpret_cast<decltype(allocate)>(programs_new);
    release = reinterpret_cast<decltype(release)>(programs_delete);
  }

  void* (*allocate)(size_t) = std::malloc;
  void (*release)(void*) = std::free;
};

const Allocator& allocator() {
  static const Allocator kAllocator;
  return kAllocator;
}

// Before the program runs, so that no later allocation takes the loader's lock.
[[gnu::constructor]] void find_allocator() { allocator(); }

}  // namespace

void* operator new(size_t size) {
  void* const memory = allocator().allocate(size);
  if (!memory) throw std::bad_alloc();
  return memory;
}

void operator delete(void* memory) noexcept { allocator().release(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { allocator().release(memory); }
