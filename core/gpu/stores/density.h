// How much of its range a store fills.
#pragma once

#include "core/gpu/stores/bounds.h"

namespace hsarr::gpu {

struct Fill {
  Wide bytes = 0;   // that are written
  Wide period = 0;  // of its widest gaps, or 0
};

// By all the work-items within those bounds, each storing `size` bytes.
Fill fill_of(const Sum& address, int size, const Bounds& bounds);

}  // namespace hsarr::gpu
