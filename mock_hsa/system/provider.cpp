// The served files are those of the simulated machine, and its devices need no memory behind them.
#include "mock_hsa/system/sysfs/provider.h"

#include "mock_hsa/system/kfd.h"

namespace hsarr::sysfs::provider {

const FileTree& tree() { return system::Tree::current().files(); }

bool names_the_cpu() { return true; }
std::span<const Card> cards() { return system::Tree::current().cards(); }

int kfd_request(int /*descriptor*/, uint32_t request, void* argument) {
  return system::kfd_request(system::Tree::current(), request, argument);
}

std::optional<int> open_own(std::string_view /*path*/, int /*flags*/) { return std::nullopt; }

std::optional<std::string> path_of_own(int /*descriptor*/) { return std::nullopt; }

}  // namespace hsarr::sysfs::provider
