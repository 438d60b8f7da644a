// The program may use a sanitizer even where the simulator was built without one.
#pragma once

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" __attribute__((weak, visibility("default"))) void __tsan_acquire(void*);

namespace hsarr::mock {

inline bool under_thread_sanitizer() { return &__tsan_acquire != nullptr; }

}  // namespace hsarr::mock
