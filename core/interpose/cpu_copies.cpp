#include "core/interpose/cpu_copies.h"

#include <atomic>
#include <cstring>

#include "core/base/libraries.h"
#include "core/interpose/owners.h"

namespace hsarr::interpose {
namespace {

std::atomic<bool (*)(void*, const void*, size_t)> make_copy;

void* hips_memcpy(void* to, const void* from, size_t size) {
  if (size != 0 && this_thread.owner == Owner::program && make_copy.load()(to, from, size))
    return to;
  return std::memcpy(to, from, size);
}

}  // namespace

void catch_cpu_copies(bool (*copy)(void*, const void*, size_t)) {
  make_copy = copy;
  redirect_import("libamdhip64.so.5", "memcpy", reinterpret_cast<void*>(hips_memcpy));
}

}  // namespace hsarr::interpose
