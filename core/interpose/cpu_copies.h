// Catches the copies that HIP 5 makes with the CPU.
//
// With a large BAR, it serves a small hipMemcpy by a plain memcpy, with no HSA call. Seen here,
// that is a transfer like any other: it belongs to one thread, and its bytes are known exactly.
// Later releases of HIP make no such copies.
#pragma once

#include <cstddef>

namespace hsarr::interpose {

// `copy` is offered every memcpy of that library's, and says whether it has made it. Only a library
// that is loaded is affected, and it stays so.
void catch_cpu_copies(bool (*copy)(void* to, const void* from, size_t size));

}  // namespace hsarr::interpose
