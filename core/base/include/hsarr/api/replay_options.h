// How a log is replayed inside a test, by the kit or by <hsarr/replay.h>.
#pragma once

#include <string>

namespace hsarr {

// These add to what HSARR_STRICT and HSARR_SUPPRESSIONS say.
struct ReplayOptions {
  bool strict = false;  // every doubt about the results is a divergence, as with `replay --strict`
  std::string suppressions;  // the path of a file, as for `replay --suppress`
};

}  // namespace hsarr
