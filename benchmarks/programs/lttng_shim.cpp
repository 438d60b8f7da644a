// A preloaded library that gives one HSA function the entry and exit events that an LTTng-based
// tracer would.
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include <dlfcn.h>
#include <hsa/hsa.h>

#include "benchmarks/programs/lttng_events.h"

[[gnu::visibility("default")]] void hsa_signal_store_relaxed(hsa_signal_t signal,
                                                             hsa_signal_value_t value) {
  static const auto kReal =
      reinterpret_cast<decltype(&hsa_signal_store_relaxed)>(dlsym(RTLD_NEXT, __func__));
  lttng_ust_tracepoint(hsa, store_entry, signal.handle, value);
  kReal(signal, value);
  lttng_ust_tracepoint(hsa, store_exit);
}
