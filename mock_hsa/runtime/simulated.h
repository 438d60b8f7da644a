// The simulator's functions. To implement one, define it in any source file of the library:
//
//   hsa_status_t simulated::hsa_signal_destroy(hsa_signal_t handle) {
//     const Locked runtime;                                  // NOT_INITIALIZED unless it is open
//     Signal& signal = runtime->objects.get<Signal>(handle);  // refuses a bad handle
//     runtime->objects.destroy(signal);
//     return HSA_STATUS_SUCCESS;
//   }
//
// The compiler holds the definition to the function's type. The declarations are weak, so the table
// needs no registration at start-up, and a function that nobody defines fails by name when called.
// A definition may call another as `simulated::name`, without the lock; it never calls an export.
#pragma once

#include "mock_hsa/runtime/runtime.h"
#include "mock_hsa/runtime/signatures.h"

namespace hsarr::mock::simulated {

#define HSARR_FUNCTION(name, ...) \
  __attribute__((weak, visibility("hidden"))) OwnSignature<api::Function::name> name;
#include <hsarr/api/functions.def>
#undef HSARR_FUNCTION

}  // namespace hsarr::mock::simulated
