#include "recorder/entry_points.h"

// NOLINTNEXTLINE(readability-identifier-naming): ROCr's name for it.
HSARR_EXPORT bool OnLoad(HsaApiTable* table, uint64_t /*runtime_version*/,
                         uint64_t /*failed_count*/, const char* const* /*failed_names*/) {
  hsarr_recorder_tap(table);
  return true;
}
