// The program may use ThreadSanitizer even where hsarr was built without it.
#pragma once

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
#define HSARR_IF_LOADED extern "C" __attribute__((weak, visibility("default")))
HSARR_IF_LOADED void __tsan_acquire(void*);
HSARR_IF_LOADED void __tsan_release(void*);
HSARR_IF_LOADED void AnnotateIgnoreReadsBegin(const char*, int);
HSARR_IF_LOADED void AnnotateIgnoreReadsEnd(const char*, int);
HSARR_IF_LOADED void AnnotateIgnoreSyncBegin(const char*, int);
HSARR_IF_LOADED void AnnotateIgnoreSyncEnd(const char*, int);
#undef HSARR_IF_LOADED
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace hsarr {

inline bool under_thread_sanitizer() { return &__tsan_acquire != nullptr; }

// What came before a release is ordered before what follows an acquire of the same address.
inline void release_for_sanitizer(void* address) {
  if (under_thread_sanitizer()) __tsan_release(address);
}
inline void acquire_for_sanitizer(void* address) {
  if (under_thread_sanitizer()) __tsan_acquire(address);
}

// Each holds for this thread, and nests. The first covers writes too.
inline void hide_accesses_from_sanitizer(bool hide) {
  if (under_thread_sanitizer()) (hide ? AnnotateIgnoreReadsBegin : AnnotateIgnoreReadsEnd)("", 0);
}
inline void hide_locks_from_sanitizer(bool hide) {
  if (under_thread_sanitizer()) (hide ? AnnotateIgnoreSyncBegin : AnnotateIgnoreSyncEnd)("", 0);
}

// For work that a GPU would do, and that the sanitizer would then not see. It intercepts memcpy
// even in code that is built without it.
struct UnseenBySanitizer {
  UnseenBySanitizer() { hide_accesses_from_sanitizer(true); }
  ~UnseenBySanitizer() { hide_accesses_from_sanitizer(false); }
  UnseenBySanitizer(const UnseenBySanitizer&) = delete;
  UnseenBySanitizer& operator=(const UnseenBySanitizer&) = delete;
};

}  // namespace hsarr
