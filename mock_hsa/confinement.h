// Keeps addresses that come from a log, and not from a program, away from the rest of the process.
//
// While the simulator is confined, HIP's own kernels and the image functions touch only its
// allocations and one range of other memory. Plain copies and fills stay free, since tools make
// them to their own buffers; the player checks the log's before it issues them.
#pragma once

#include <hsarr/mock/seam.h>

#include <functional>

namespace hsarr::mock {

// The defaults end the confinement.
HSARR_MOCK_API void confine_to(uint64_t address = 0, uint64_t size = UINT64_MAX);

// Takes no lock.
HSARR_MOCK_API bool is_in_confinement(uint64_t address, uint64_t size);

// If all these bytes are in allocations or in the range, gives `use` their address for the CPU, and
// keeps them from being freed meanwhile.
HSARR_MOCK_API bool with_own_memory(uint64_t address, uint64_t size,
                                    const std::function<void(char*)>& use);

}  // namespace hsarr::mock
