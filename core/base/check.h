// Invariants, checked in every build. A broken one is a fault in hsarr, never in its input, and
// going on could give a wrong result with status 0.
#pragma once

namespace hsarr {

// Names the invariant and ends the process with status 125.
[[noreturn]] void check_failed(const char* condition, const char* file, int line);

}  // namespace hsarr

#define HSARR_CHECK(condition)                       \
  (__builtin_expect(static_cast<bool>(condition), 1) \
       ? void()                                      \
       : ::hsarr::check_failed(#condition, __FILE__, __LINE__))
