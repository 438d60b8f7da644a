// The one function that ROCr exports without giving it a slot.
#pragma once

#include <hsarr/mock/seam.h>

namespace hsarr::mock {

HSARR_MOCK_API hsa_status_t image_max_dim(hsa_agent_t agent, hsa_agent_info_t attribute,
                                          void* value);

}  // namespace hsarr::mock
