#include "recorder/process_header.h"

#include <fmt/core.h>
#include <link.h>

#include <filesystem>

#include "core/log/process_identity.h"
#include "recorder/snapshot/snapshot_process.h"

namespace hsarr::recorder {
namespace {

// The only variables that a log stores. They change what ROCr and HIP do, and hold no secrets.
constexpr const char* kStoredVariables[] = {
    "AMD_DIRECT_DISPATCH",      "GPU_MAX_HW_QUEUES", "HIP_VISIBLE_DEVICES",
    "HSA_ENABLE_INTERRUPT",     "HSA_ENABLE_SDMA",   "HSA_FORCE_FINE_GRAIN_PCIE",
    "HSA_OVERRIDE_GFX_VERSION", "HSA_XNACK",         "ROCR_VISIBLE_DEVICES"};

std::string runtime_path() {
  std::string path;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t /*size*/, void* found) {
        if (!std::strstr(library->dlpi_name, "libhsa-runtime64.so")) return 0;
        *static_cast<std::string*>(found) = library->dlpi_name;
        return 1;
      },
      &path);
  return path;
}

}  // namespace

log::Header describe_process(const HsaApiTable& table, const std::string& output,
                             std::string& snapshot_failure) {
  const std::string runtime = runtime_path();
  std::error_code ignored;
  const log::ProcessIdentity identity = log::this_process();

  log::Header header;
  header.runtime = fmt::format("{}, API table {}.{}",
                               std::filesystem::canonical(runtime, ignored).filename().string(),
                               table.version.major_id, table.version.step_id);
  header.program = identity.program;
  header.command_hash = identity.command_hash;
  header.rank = identity.rank;
  header.recording = log::hash_of(output).low;
  for (const char* name : kStoredVariables) {
    if (const char* value = std::getenv(name)) {
      header.environment.push_back(fmt::format("{}={}", name, value));
    }
  }
  try {
    header.machine = snapshot_in_another_process(runtime);
  } catch (const log::Error& error) {
    snapshot_failure = fmt::format("the machine could not be described ({})", error.what());
  }
  return header;
}

}  // namespace hsarr::recorder
