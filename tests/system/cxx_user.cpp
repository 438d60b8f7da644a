// A library that needs libstdc++, and a program that needs it only through that library, as a C
// program needs it through HIP. The program prints which file it got.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <exception>

extern "C" [[gnu::visibility("default")]] void* address_in_cxx_library();

#ifdef LIBRARY
void* address_in_cxx_library() { return reinterpret_cast<void*>(&std::terminate); }
#else
int main() {
  Dl_info found{};
  if (dladdr(address_in_cxx_library(), &found) == 0) return 1;
  char path[4096];
  std::puts(realpath(found.dli_fname, path));
}
#endif
