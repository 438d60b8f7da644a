#include "core/interpose/signal_handlers.h"

#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

#include <csignal>

namespace hsarr::interpose {
namespace {

// A handler runs with its signal blocked, so under a mask that has been seen outside one, none
// runs.
[[gnu::tls_model("initial-exec")]] constinit thread_local uint64_t usual_mask = 0;

_Unwind_Reason_Code look_for_interruption(_Unwind_Context* frame, void* was_interrupted) {
  _Unwind_GetIPInfo(frame, static_cast<int*>(was_interrupted));
  return *static_cast<int*>(was_interrupted) != 0 ? _URC_END_OF_STACK : _URC_NO_REASON;
}

// Linux starts each handler with the x87 unit reset. So a thread that is outside one leaves a mark
// in that unit's condition codes, which any call may change: the class of an empty register, which
// no comparison gives.
void leave_mark() { asm volatile("fxam" ::: "fpsr"); }

bool has_mark() {
  constexpr uint16_t kClassBits = 0x4500;
  constexpr uint16_t kEmpty = 0x4100;
  uint16_t status = 0;
  asm volatile("fnstsw %0" : "=a"(status));
  return (status & kClassBits) == kEmpty;
}

bool was_interrupted_by_a_signal() {
  uint64_t mask = 0;
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &mask, sizeof mask);
  if (mask == 0 || mask == usual_mask) return false;
  int was_interrupted = 0;
  _Unwind_Backtrace(look_for_interruption, &was_interrupted);
  if (was_interrupted == 0) usual_mask = mask;
  return was_interrupted != 0;
}

}  // namespace

bool is_in_signal_handler() {
  if (has_mark()) return false;
  if (was_interrupted_by_a_signal()) return true;
  leave_mark();
  return false;
}

}  // namespace hsarr::interpose
