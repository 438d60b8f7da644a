// A tool that knows only its own headers. It prints the table's version and size, and then does to
// the AMD table what RELEASE_TOOL says: `wrap` a function, or `overrun` its end.
#include <hsarr/api/hsa.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

// NOLINTNEXTLINE(readability-identifier-naming): ROCr's name for it.
extern "C" [[gnu::visibility("default")]] bool OnLoad(HsaApiTable* table, uint64_t version,
                                                      uint64_t, const char* const*) {
  AmdExtTable& amd = *table->amd_ext_;
  const size_t slots = (amd.version.minor_id - sizeof amd.version) / sizeof(void*);
  std::printf("%lu.%u with %zu\n", version, table->version.step_id, slots);
  const char* action = std::getenv("RELEASE_TOOL");
  if (!action) return true;
  amd.hsa_amd_memory_unlock_fn = [](void*) { return HSA_STATUS_SUCCESS; };
  if (action == std::string_view("overrun"))
    reinterpret_cast<void**>(&amd.version + 1)[slots] = nullptr;
  return true;
}
