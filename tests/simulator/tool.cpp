// A tool that writes what happens to it to standard error.
#include <hsarr/api/hsa.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

decltype(hsa_signal_create)* below = nullptr;

hsa_status_t create_signal(hsa_signal_value_t value, uint32_t count, const hsa_agent_t* consumers,
                           hsa_signal_t* signal) {
  std::fputs(TOOL_NAME ":call ", stderr);
  return below(value, count, consumers, signal);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the runtime looks these names up.
#pragma GCC visibility push(default)
extern "C" {

bool OnLoad(HsaApiTable* table, uint64_t, uint64_t failed_count, const char* const*) {
  std::fprintf(stderr, TOOL_NAME ":load(%lu) ", failed_count);
  const char* refuser = std::getenv("REFUSING_TOOL");
  if (refuser && std::strcmp(refuser, TOOL_NAME) == 0) return false;
  below = table->core_->hsa_signal_create_fn;
  table->core_->hsa_signal_create_fn = create_signal;
  return true;
}

void OnUnload() { std::fputs(TOOL_NAME ":unload ", stderr); }

#ifdef TOOL_IS_ranked
extern const uint32_t HSA_AMD_TOOL_PRIORITY = 50;
#endif

#ifdef TOOL_IS_profiler
int rocprofiler_set_api_table(const char* name, uint64_t, uint64_t instance, void** tables,
                              uint64_t count) {
  const bool usable = count == 1 && static_cast<HsaApiTable*>(*tables)->core_->hsa_init_fn;
  std::fprintf(stderr, "profiler:%s(%lu) ", usable ? name : "unusable", instance);
  return 0;
}
#endif
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
