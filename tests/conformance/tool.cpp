// A tool that leaves what to do to the suite. Copies of it are told apart by their file names.
#include <dlfcn.h>

#include <cstdint>

extern "C" {

bool conformance_tool_loaded(const char* path, void* table, uint64_t version, uint64_t failed_count,
                             const char* const* failed_names);
void conformance_tool_unloaded(const char* path);

static const char* own_path() {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&own_path), &self);
  return self.dli_fname;
}

#pragma GCC visibility push(default)
#ifdef HSARR_PRIORITY
extern const uint32_t HSA_AMD_TOOL_PRIORITY = HSARR_PRIORITY;
#endif

bool OnLoad(void* table, uint64_t version, uint64_t failed_count, const char* const* failed_names) {
  return conformance_tool_loaded(own_path(), table, version, failed_count, failed_names);
}

void OnUnload() { conformance_tool_unloaded(own_path()); }
#pragma GCC visibility pop
}
