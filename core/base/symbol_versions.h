// glibc has two incompatible kinds of condition variable under the same names. Before glibc 2.36,
// dlsym(RTLD_NEXT) gives the old kind's functions, while programs link to the current kind's.
#pragma once

#include <dlfcn.h>

#include <string_view>

namespace hsarr {

// `found` is what dlsym gave for `name`. Anything but an old function stands, because it may be
// another library's wrapper, such as a sanitizer's, which dlvsym would pass over.
inline void* current_version(void* found, const char* name) {
  const bool has_two = std::string_view(name).starts_with("pthread_cond_");
  const bool is_old = has_two && found && found == dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5");
  return is_old ? dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2") : found;
}

}  // namespace hsarr
