// The requests that tools send to /dev/kfd.
#pragma once

#include "mock_hsa/system/tree.h"

namespace hsarr::system {

// Returns 0 or an errno.
int kfd_request(const Tree& tree, uint32_t request, void* argument);

}  // namespace hsarr::system
