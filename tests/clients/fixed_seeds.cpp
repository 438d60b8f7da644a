// Preloaded into programs that seed their input from std::random_device, so that it repeats.
#include <random>

// NOLINTNEXTLINE(readability-identifier-naming): libstdc++'s own name.
__attribute__((visibility("default"))) std::random_device::result_type
std::random_device::_M_getval() {
  thread_local std::minstd_rand seeds;
  return seeds();
}
