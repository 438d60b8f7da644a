// For a replay in which the process that exported some memory is absent. Private to the project.
#pragma once

#include <hsarr/mock/seam.h>

namespace hsarr::mock {

// Does what hsa_amd_ipc_memory_attach does, with zeroed pages that nothing else maps.
HSARR_MOCK_API hsa_status_t attach_blank_memory(size_t size, uint32_t count,
                                                const hsa_agent_t* agents, void** result);

}  // namespace hsarr::mock
