#include "recorder/entry_points.h"

namespace {

bool has_attached = false;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): ROCr's names for them.

// It never fails, since ROCr would name it to the tools that load later.
HSARR_EXPORT bool OnLoad(HsaApiTable* table, uint64_t /*runtime_version*/,
                         uint64_t /*failed_count*/, const char* const* /*failed_names*/) {
  has_attached = hsarr_recorder_top(table);
  return true;
}

HSARR_EXPORT void OnUnload() {
  if (has_attached) hsarr_recorder_detach();
}

// NOLINTEND(readability-identifier-naming)
