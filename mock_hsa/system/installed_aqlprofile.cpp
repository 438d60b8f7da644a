// Finds AMD's own aqlprofile, whose tables of counters are better than our description.
#include <dlfcn.h>
#include <fmt/format.h>
#include <hsarr/api/process.h>

#include "core/base/libraries.h"
#include "core/base/text.h"
#include "core/base/variables.h"
#include "mock_hsa/system/aqlprofile.h"

namespace hsarr::aqlprofile {
namespace {

// Null if it is ours, or too old to describe a GPU without the runtime's help.
void* open_library(const std::string& path) {
  // Our hook of dlopen would give this very library.
  void* const library = dlmopen(LM_ID_BASE, path.c_str(), RTLD_LAZY);
  if (!library) return nullptr;
  const void* const function = dlsym(library, "aqlprofile_register_agent");
  if (function &&
      library_holding(function) != library_holding(reinterpret_cast<void*>(open_library)))
    return library;
  dlclose(library);
  return nullptr;
}

void* find_library() {
  if (const std::string chosen(trimmed(variable(kAqlprofileVariable))); !chosen.empty()) {
    if (lower_case(chosen) == "none") return nullptr;
    if (void* const library = open_library(chosen)) return library;
    report_and_exit(kExitTrouble,
                    fmt::format("{} is {}, which is no aqlprofile of ROCm 6.2 or later that can be "
                                "loaded. Give the path of its library, or none.",
                                kAqlprofileVariable, in_quotes(chosen)));
  }
  const std::string folders =
      fmt::format("{}:{}/lib:/opt/rocm/lib:/usr/lib/x86_64-linux-gnu:/usr/lib64",
                  variable("LD_LIBRARY_PATH"), variable("ROCM_PATH"));
  for (std::string_view rest = folders; !rest.empty();) {
    const std::string folder(take_until(rest, ':'));
    if (void* const library = open_library(folder + "/libhsa-amd-aqlprofile64.so.1"))
      return library;
  }
  return nullptr;
}

}  // namespace

void* installed_function(const char* name) {
  static void* const kLibrary = find_library();
  return kLibrary ? dlsym(kLibrary, name) : nullptr;
}

}  // namespace hsarr::aqlprofile
