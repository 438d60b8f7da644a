// The requests that tools send to /dev/kfd and the render nodes. Each returns 0 or an errno.
#pragma once

#include "mock_hsa/system/tree.h"

namespace hsarr::system {

int kfd_request(const Tree& tree, uint32_t request, void* argument);
int render_request(const Tree& tree, unsigned minor, uint32_t request, void* argument);

// The file `amdgpu.ids`, in which libdrm looks up product names.
std::string product_names(const Tree& tree);

}  // namespace hsarr::system
