// A system call that neither the C library nor a sanitizer sees.
#pragma once

namespace hsarr::chooser {

// Leaves errno alone.
inline long raw_call(long number, long first, long second, long third, const void* fourth = {}) {
  long result = number;
  // NOLINTNEXTLINE(misc-const-correctness)
  register const void* r10 asm("r10") = fourth;
  asm volatile("syscall"
               : "+a"(result)
               : "D"(first), "S"(second), "d"(third), "r"(r10)
               : "rcx", "r11", "memory");
  return result;
}

}  // namespace hsarr::chooser
