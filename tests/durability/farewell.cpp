// A library that calls HSA from its destructor, which runs after those of preloaded libraries.
#include <hsa/hsa.h>

namespace {

hsa_signal_t last_signal{};
hsa_signal_value_t last_value = 0;

[[gnu::destructor]] void store_last_value() {
  if (last_signal.handle != 0) hsa_signal_store_relaxed(last_signal, last_value);
}

}  // namespace

[[gnu::visibility("default")]] void store_at_unload(hsa_signal_t signal, hsa_signal_value_t value) {
  last_signal = signal;
  last_value = value;
}
