// How a simulated function turns down a call that misuses the API.
//
// It throws, and the bottom of the table turns that into the call's status and notes it for the
// test. A failure that is not the caller's fault (no memory left, no such symbol) is a plain
// return.
#pragma once

#include <hsarr/mock/control.h>

namespace hsarr::mock {

class Runtime;

// The innermost function that this thread is in at the bottom of the table, or Function::count.
extern constinit thread_local api::Function current_call [[gnu::tls_model("initial-exec")]];

struct Refusal {
  hsa_status_t status = HSA_STATUS_ERROR;
  std::string reason;
  Misuse::Kind kind = Misuse::Kind::refused;
  bool rocr_survives = true;  // provided that the function can return a status
};

[[noreturn]] void refuse(hsa_status_t status, std::string reason);

// `require(size != 0, "the size is 0")`
inline void require(bool condition, const char* reason_otherwise,
                    hsa_status_t status = HSA_STATUS_ERROR_INVALID_ARGUMENT) {
  if (!condition) refuse(status, reason_otherwise);
}

// Takes the lock. Called where the refusal is caught.
void note_refusal(api::Function function, const Refusal& refusal);

// Runs `body` as the bottom of a call to `function`. A refusal gives its status, or else zero.
template <class Body>
auto as_call(api::Function function, Body body) {
  using Result = decltype(body());
  const struct Restore {
    api::Function outer = current_call;
    ~Restore() { current_call = outer; }
  } restore;
  current_call = function;
  try {
    return body();
  } catch (const Refusal& refusal) {
    note_refusal(function, refusal);
    return api::from_word<Result>(std::is_same_v<Result, hsa_status_t> ? api::Word{refusal.status}
                                                                       : 0);
  }
}

// For misuse that comes to light outside a call, or in one that goes on. While the test collects
// misuse it is listed. Otherwise it is printed, and ends the process unless ROCr would survive it.
void note_misuse(Runtime& runtime, Misuse misuse, bool rocr_survives = false);

}  // namespace hsarr::mock
