#include "mock_hsa/lifecycle/built_for.h"

#include <dlfcn.h>

#include <filesystem>
#include <utility>

#include "core/base/libraries.h"
#include "core/base/text.h"
#include "core/code/shared_object.h"
#include "mock_hsa/runtime/settings.h"

namespace hsarr::mock {
namespace {

namespace fs = std::filesystem;
using api::Release;
using code::SharedObject;
using Names = std::vector<std::string>;

constexpr std::string_view kRocrName = "libhsa-runtime64.so";

// Every release has added to the AMD table.
std::optional<Release> oldest_with_all(const Names& names) {
  std::optional<Release> oldest;
  for (const std::string& name : names) {
    const auto function = name.starts_with("hsa_amd_") ? api::find_function(name) : std::nullopt;
    if (!function || api::info(*function).table != api::Table::amd) continue;
    oldest = std::max(oldest, std::optional(api::first_release_with(*function)));
  }
  return oldest;
}

std::optional<Release> release_in(const Names& folders) {
  for (const fs::path folder : folders) {
    // Python's wheels leave the version off.
    for (const char* version : {".1", ""}) {
      const SharedObject rocr(folder / std::string(kRocrName).append(version));
      const Names needed = rocr.dynamic_strings(DT_NEEDED);
      if (std::ranges::count(needed, "libhsarr-simulator.so") != 0) continue;
      if (const auto release = oldest_with_all(rocr.symbols(SharedObject::exported)))
        return release;
    }
  }
  return std::nullopt;
}

// The loader does not list the folders of its cache, where AMD's packages put theirs.
Names search_path_of(const std::string& library) {
  Names folders;
  if (void* handle = dlopen(library.empty() ? nullptr : library.c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
    Dl_serinfo sizes{};
    dlinfo(handle, RTLD_DI_SERINFOSIZE, &sizes);
    std::vector<Dl_serinfo> room(sizes.dls_size / sizeof sizes + 1, sizes);
    dlinfo(handle, RTLD_DI_SERINFO, room.data());
    for (const Dl_serpath& one : std::span(+room.front().dls_serpath, sizes.dls_cnt)) {
      folders.emplace_back(one.dls_name);
    }
    dlclose(handle);
  }
  if (!variable("ROCM_PATH").empty()) folders.push_back(fs::path(variable("ROCM_PATH")) / "lib");
  folders.emplace_back("/opt/rocm/lib");
  return folders;
}

std::string own_path() { return library_holding(reinterpret_cast<void*>(own_path)); }

// From libamdhip64.so.6.3.42134, for example.
std::optional<Release> release_of_hip(const std::string& library) try {
  constexpr std::string_view kStem = "libamdhip64.so.";
  const std::string name = fs::canonical(library).filename();
  if (!name.starts_with(kStem)) return std::nullopt;
  std::string_view rest = std::string_view(name).substr(kStem.size());
  const std::string major(take_until(rest, '.'));
  return api::parse_release(major + '.' + std::string(take_until(rest, '.')));
} catch (const std::runtime_error&) {
  return std::nullopt;
}

}  // namespace

std::optional<Release> release_of_tool(const std::string& path) {
  const SharedObject tool(path);
  Names members;
  for (std::string_view rest = tool.section(".debug_str"); !rest.empty();) {
    const std::string_view name = take_until(rest, '\0');
    if (name.ends_with("_fn")) members.emplace_back(name.substr(0, name.size() - 3));
  }
  // Fewer are the names of the tool's own variables.
  const auto is_amds = [](const std::string& name) { return name.starts_with("hsa_amd_"); };
  if (std::cmp_greater_equal(std::ranges::count_if(members, is_amds),
                             api::kReleases[0].amd_slots)) {
    return oldest_with_all(members);
  }

  Names folders;
  for (const int tag : {DT_RPATH, DT_RUNPATH}) {
    for (const std::string& list : tool.dynamic_strings(tag)) {
      for (std::string_view rest = list; !rest.empty();) {
        std::string& folder = folders.emplace_back(take_until(rest, ':'));
        for (const std::string_view origin : {"$ORIGIN", "${ORIGIN}"}) {
          if (folder.starts_with(origin))
            folder.replace(0, origin.size(), fs::path(path).parent_path());
        }
      }
    }
  }
  return release_in(folders);
}

std::optional<Release> release_of_program() {
  // An installed library is loaded by way of "..".
  const std::string own_folder = fs::path(own_path()).lexically_normal().remove_filename();
  const Names clients = loaded_libraries([&](const dl_phdr_info& library) {
    const std::string path = fs::path(library.dlpi_name).lexically_normal();
    // Some builds of HIP open ROCr themselves.
    return !path.starts_with(own_folder) &&
           (needs(library, kRocrName) || path.find("/libamdhip64.so") != std::string::npos);
  });
  for (const std::string& client : clients) {
    if (const auto release = release_in(search_path_of(client))) return release;
  }
  std::optional<Release> oldest;
  for (const std::string& client : clients) {
    if (const auto release = release_of_hip(client)) return release;
    const SharedObject file(client.empty() ? "/proc/self/exe" : client);
    oldest = std::max(oldest, oldest_with_all(file.symbols(SharedObject::imported)));
  }
  // Imports only show that the build's own release is too old.
  return oldest > api::kReleaseOfHeaders ? oldest : std::nullopt;
}

std::optional<Release> release_of_this_system() { return release_in(search_path_of(own_path())); }

}  // namespace hsarr::mock
