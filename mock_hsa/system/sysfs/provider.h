// What a library that serves the driver's files defines.
#pragma once

#include "mock_hsa/system/sysfs/cards.h"

namespace hsarr::sysfs::provider {

// What these return never changes and is never destroyed.
const FileTree& tree();
// Whether the tree has /proc/cpuinfo.
bool names_the_cpu();
std::span<const Card> cards();

// Answers an ioctl to /dev/kfd with 0 or an errno.
int kfd_request(int descriptor, uint32_t request, void* argument);

// A descriptor, or -1, for a device that the library backs with a file of its own. It is asked
// about every absolute path, so it must be quick, and safe in a signal handler.
std::optional<int> open_own(std::string_view path, int flags);
// The path in the tree of such a descriptor.
std::optional<std::string> path_of_own(int descriptor);

}  // namespace hsarr::sysfs::provider
