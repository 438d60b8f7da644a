// The layer that writes a record for every call and callback.
//
// Most calls pass only values. Those take the short path, which has no lock, no allocation and no
// look-up: arguments, a clock read, the call, a clock read.
#pragma once

#include <hsarr/api/hsa.h>

namespace hsarr::recorder {

// Before any call is recorded, above the tools or beneath them.
void plan_calls();

void record_calls_through(HsaApiTable& table);

}  // namespace hsarr::recorder
