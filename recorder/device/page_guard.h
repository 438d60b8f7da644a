// Catches the CPU's first touch of a page of device memory.
//
// Reading such memory means uncached reads over the bus, and few programs ever do it. So the
// recorder protects the CPU's mapping, and compares only the pages that the program has touched.
// Host memory is never protected: when its mapping changes, the driver stops the process's queues.
//
// The program keeps SIGSEGV for itself as far as it can tell. Its sigaction and its signal masks
// pass through here, and every fault that is not ours goes to its handler.
#pragma once

#include <functional>

#include "core/base/byte_ranges.h"

namespace hsarr::recorder {

enum class Access : uint8_t { none, read, all };

// `addresses` are whole pages. False if the system refuses.
bool allow(ByteRange addresses, Access access);

// Runs `access` with all protected pages open to this thread alone, by their protection key. False
// where there is none.
bool use_key(const std::function<void()>& access);

// From now on, `open` is asked about every touch of a protected page. It runs on a stack of its
// own, one thread at a time, and says whether the page was ours and is now open.
void catch_faults(bool (*open)(uint64_t address));

}  // namespace hsarr::recorder
