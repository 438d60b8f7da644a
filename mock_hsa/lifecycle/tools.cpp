#include "mock_hsa/lifecycle/tools.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <hsarr/api/process.h>
#include <hsarr/api/value.h>
#include <link.h>

#include <algorithm>
#include <map>

#include "core/base/libraries.h"
#include "mock_hsa/runtime/runtime.h"

namespace hsarr::mock {
namespace {

// Spaces separate, double quotes group, and a backslash escapes. ROCr's empty names are left out.
std::vector<std::string> split_tool_names(std::string_view list) {
  std::vector<std::string> names(1);
  bool quoted = false;
  for (size_t at = 0; at < list.size(); ++at) {
    const char letter = list[at];
    if (letter == '\\' && at + 1 < list.size()) {
      names.back() += list[++at];
    } else if (letter == '"') {
      if (quoted) names.emplace_back();
      quoted = !quoted;
    } else if (letter == ' ' && !quoted) {
      names.emplace_back();
    } else {
      names.back() += letter;
    }
  }
  std::erase(names, "");
  return names;
}

// dlsym also searches the library's dependencies, whose symbols do not count.
void* own_symbol(void* library, const char* name) {
  void* symbol = dlsym(library, name);
  link_map* map = nullptr;
  void* owner = nullptr;
  Dl_info unused;
  const bool found = symbol && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 &&
                     dladdr1(symbol, &unused, &owner, RTLD_DL_LINKMAP) != 0;
  return found && owner == map ? symbol : nullptr;
}

std::string path_of(void* library) {
  const link_map* map = nullptr;
  return library && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "";
}

std::string why_not_loaded(const std::string& name) {
  const char* error = dlerror();
  return fmt::format("cannot load the tool '{}': {}", api::printable(name),
                     api::printable(error ? error : "unknown error"));
}

// Does rocprofiler-register's job, and says whether a profiler took the table.
bool hand_over_to_profiler(uint64_t& instance) {
  if (variable("HSA_TOOLS_DISABLE_REGISTER") == "1") return false;
  const std::string library(variable("ROCPROFILER_REGISTER_LIBRARY"));
  const std::string_view force = variable("ROCPROFILER_REGISTER_FORCE_LOAD");
  const bool wanted = !library.empty() || !variable("ROCP_TOOL_LIBRARIES").empty() ||
                      (!force.empty() && means_yes(force)) ||
                      dlsym(RTLD_DEFAULT, "rocprofiler_configure");
  if (!wanted) return false;

  constexpr const char* kEntry = "rocprofiler_set_api_table";
  void* entry = dlsym(RTLD_DEFAULT, kEntry);
  if (!entry) {
    const std::string name = library.empty() ? "librocprofiler-sdk.so" : library;
    void* profiler = dlopen(name.c_str(), RTLD_LAZY | RTLD_GLOBAL);
    entry = profiler ? dlsym(profiler, kEntry) : nullptr;
    if (!entry) {
      report(why_not_loaded(name));
      return false;
    }
  }
  using SetApiTable = int(const char* name, uint64_t version, uint64_t instance, void** tables,
                          uint64_t table_count);
  const uint64_t version = 10000 + 100 * api::info(release()).interface_minor;
  void* table = &live_table();
  return reinterpret_cast<SetApiTable*>(entry)("hsa", version, instance++, &table, 1) == 0;
}

bool classic_tools_wanted_too() {
  const char* value = std::getenv("HSA_TOOLS_ROCPROFILER_V1_TOOLS");
  return value && means_yes(value);
}

constexpr const char* kPriority = "HSA_AMD_TOOL_PRIORITY";

// A test opens the runtime thousands of times. The lifecycle's lock guards this.
const std::vector<std::string>& libraries_with_priorities() {
  struct Known {
    uint64_t changes = 0;
    std::vector<std::string> paths;
  };
  Known& known = immortal<Known>();
  const uint64_t changes = count_library_changes();
  if (std::exchange(known.changes, changes) == changes) return known.paths;
  // The executable has no name here, and is never a tool.
  known.paths =
      loaded_libraries([](const dl_phdr_info& library) { return *library.dlpi_name != '\0'; });
  std::erase_if(known.paths, [](const std::string& path) {
    void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    const bool has_priority = library && own_symbol(library, kPriority);
    if (library) dlclose(library);
    return !has_priority;
  });
  return known.paths;
}

}  // namespace

Tools::Tool Tools::from_library(std::string name, void* library) {
  using Load = bool(HsaApiTable*, uint64_t, uint64_t, const char* const*);
  return {std::move(name), library, reinterpret_cast<Load*>(own_symbol(library, "OnLoad")),
          reinterpret_cast<void (*)()>(own_symbol(library, "OnUnload"))};
}

std::vector<Tools::Tool> Tools::by_priority() {
  std::multimap<uint32_t, Tool> ranked;
  for (const std::string& path : libraries_with_priorities()) {
    if (void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
      ranked.emplace(*static_cast<const uint32_t*>(own_symbol(library, kPriority)),
                     from_library(path, library));
    }
  }
  std::vector<Tool> tools;
  tools.reserve(ranked.size());
  for (auto& [priority, tool] : ranked) tools.push_back(std::move(tool));
  return tools;
}

void Tools::look_ahead() { libraries_with_priorities(); }

std::vector<std::string> Tools::paths(const std::vector<AddedTool>& added) {
  std::vector<std::string> found = split_tool_names(variable("HSA_TOOLS_LIB"));
  for (const AddedTool& tool : added) {
    if (!tool.on_load) found.push_back(tool.name);
  }
  std::erase_if(found, [](const std::string& name) { return name.find('/') == std::string::npos; });
  for (const Tool& tool : by_priority()) {
    found.push_back(tool.name);
    dlclose(tool.library);
  }
  return found;
}

bool Tools::load(const std::vector<AddedTool>& added, const ReleaseChoice& choice) {
  const bool has_profiler = hand_over_to_profiler(hand_overs_);
  const bool classic = !has_profiler || classic_tools_wanted_too();
  if (!classic && !split_tool_names(variable("HSA_TOOLS_LIB")).empty()) {
    report(
        "a profiler has registered, so HSA_TOOLS_LIB is ignored, as in ROCr. To load those tools "
        "too, set HSA_TOOLS_ROCPROFILER_V1_TOOLS=1.");
  }
  // As in ROCr, a library that only a listed tool brings in is not searched for a priority.
  std::vector<Tool> ranked = classic ? by_priority() : std::vector<Tool>();
  std::vector<std::string> failed;
  std::vector<Tool> candidates;
  const auto consider = [&](Tool tool) {
    const bool repeated = std::any_of(candidates.begin(), candidates.end(), [&](const Tool& other) {
      return tool.library && other.library == tool.library;
    });
    if (repeated) {
      dlclose(tool.library);
    } else {
      candidates.push_back(std::move(tool));
    }
  };

  for (const std::string& name : split_tool_names(classic ? variable("HSA_TOOLS_LIB") : "")) {
    if (void* library = dlopen(name.c_str(), RTLD_LAZY)) {
      if (!own_symbol(library, "OnLoad")) {
        report("the tool '" + api::printable(name) +
               "' exports no OnLoad, so it is not given the API table. Declare OnLoad extern "
               "\"C\", with default visibility.");
      }
      consider(from_library(name, library));
    } else {
      report(why_not_loaded(name));
      if (has(Quirk::lists_tools_that_did_not_open)) failed.push_back(name);
    }
  }
  for (const AddedTool& tool : added) {
    if (tool.on_load) {
      consider({tool.name, nullptr, tool.on_load, tool.on_unload});
    } else if (void* library = dlopen(tool.name.c_str(), RTLD_LAZY)) {
      consider(from_library(tool.name, library));
    } else {
      report_and_exit(kExitTrouble, why_not_loaded(tool.name));
    }
  }
  for (Tool& tool : ranked) consider(std::move(tool));

  for (Tool& tool : candidates) {
    std::vector<const char*> names;
    names.reserve(failed.size());
    for (const std::string& name : failed) names.push_back(name.c_str());
    const auto on_load = [&] {
      return tool.on_load(&live_table(), api::info(release()).root_major, names.size(),
                          names.data());
    };
    const bool accepted = tool.on_load ? choice.load_checked(path_of(tool.library), on_load)
                                       : !has(Quirk::drops_tools_without_on_load);
    if (accepted) {
      loaded_.push_back(std::move(tool));
    } else {
      failed.push_back(tool.name);
      if (tool.library) dlclose(tool.library);
    }
  }
  return has_profiler || !loaded_.empty();
}

void Tools::unload() {
  for (auto tool = loaded_.rbegin(); tool != loaded_.rend(); ++tool) {
    if (tool->on_unload) tool->on_unload();
  }
}

void Tools::close() {
  for (const Tool& tool : loaded_) {
    if (tool.library) dlclose(tool.library);
  }
  loaded_.clear();
}

}  // namespace hsarr::mock
