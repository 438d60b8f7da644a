// Tells a spin loop from work, in the handler of a signal that another thread keeps sending: a
// thread whose registers and stack keep repeating is spinning. It may then be stopped anywhere in
// the loop, since every round is like the last.
#pragma once

#include <ucontext.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace hsarr::inspect {

// Call it before the three below, and not from a signal handler.
void find_unstoppable_code();
// False in code that might hold a lock that hsarr itself needs, such as malloc's.
bool can_stop_at(uintptr_t code);
// In a library that has replaced malloc, other than a sanitizer.
bool is_in_allocator(uintptr_t code);
bool is_in_sanitizer(uintptr_t code);

class SpinProbe {
 public:
  void reset() { samples_ = 0; }

  // A loop that takes and drops a lock is stopped outside it.
  bool is_spinning(const mcontext_t& context, int64_t locks_held = 0);

 private:
  std::array<uint64_t, 16> states_{};
  size_t samples_ = 0;
  int64_t fewest_locks_ = 0;
};

}  // namespace hsarr::inspect
