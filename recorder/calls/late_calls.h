// Notes calls that come after the last hsa_shut_down, for `hsarr check`.
//
// ROCr resets its table as it closes, which removes every layer. So once that call has returned, a
// thin one goes in, which logs each function's first use and leaves again at the next hsa_init.
#pragma once

#include <hsarr/api/slots.h>

namespace hsarr::recorder {

// After the recorder's own layer has been installed.
void watch_for_late_calls(HsaApiTable& table);

// From OnUnload.
void expect_late_calls();

}  // namespace hsarr::recorder
