#include "recorder/process_header.h"

#include <fmt/format.h>
#include <link.h>

#include <filesystem>

#include "core/base/libraries.h"
#include "core/log/process_identity.h"
#include "core/log/rocm_variables.h"
#include "recorder/snapshot/snapshot_process.h"

namespace hsarr::recorder {

log::Header describe_process(const HsaApiTable& table, const interpose::FunctionTable& unpatched,
                             const std::string& output, std::string& snapshot_failure) {
  const std::string runtime = path_of_rocr(unpatched[api::Function::hsa_init]);
  std::error_code ignored;
  const log::ProcessIdentity identity = log::this_process();

  log::Header header;
  header.runtime = fmt::format("{}, API table {}.{}",
                               std::filesystem::canonical(runtime, ignored).filename().string(),
                               table.version.major_id, table.version.step_id);
  header.release = api::release_of(table);
  header.program = identity.program;
  header.command_hash = identity.command_hash;
  header.rank = identity.rank;
  header.recording = log::hash_of(output).low;
  header.environment = log::rocm_variables();
  const auto is_standin = [](const dl_phdr_info& library) {
    return std::string_view(library.dlpi_name).ends_with("libhsarr-standin.so");
  };
  header.emulated = !loaded_libraries(is_standin).empty();
  try {
    header.machine = snapshot_in_another_process(runtime);
  } catch (const log::Error& error) {
    snapshot_failure = fmt::format("the machine could not be described ({})", error.what());
  }
  return header;
}

}  // namespace hsarr::recorder
