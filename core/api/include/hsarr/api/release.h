// ROCm releases as data.
//
// One build serves them all, whichever headers it was compiled with. So code asks a Release which
// slots and quirks it has, and never tests a version macro.
#pragma once

#include <hsarr/api/catalog.h>
#include <hsarr/api/hsa.h>

#include <string>

namespace hsarr::api {

enum class Release : uint8_t {
#define HSARR_RELEASE(release, ...) release,
#define HSARR_QUIRK(...)
#include <hsarr/api/releases.def>
#undef HSARR_RELEASE
#undef HSARR_QUIRK
};

// A way in which the releases from some point on behave otherwise than those before.
enum class Quirk : uint8_t {
#define HSARR_RELEASE(...)
#define HSARR_QUIRK(quirk, since) quirk,
#include <hsarr/api/releases.def>
#undef HSARR_RELEASE
#undef HSARR_QUIRK
};

struct ReleaseInfo {
  Release release;
  std::string_view name;  // as logs and --rocm have it
  unsigned first, last;   // 64 is ROCm 6.4
  uint32_t root_major, root_step;
  uint32_t table_major;  // of the core, AMD, finalizer and image tables
  uint32_t amd_step, image_step;
  size_t amd_slots;
  uint16_t interface_minor;  // of AMD's extension, whose major version is 1
  int debugger_version;      // of _amdgpu_r_debug
};

constexpr ReleaseInfo kReleases[] = {
#define HSARR_RELEASE(release, ...) {Release::release, __VA_ARGS__},
#define HSARR_QUIRK(...)
#include <hsarr/api/releases.def>
#undef HSARR_RELEASE
#undef HSARR_QUIRK
};

constexpr const ReleaseInfo& info(Release release) {
  return kReleases[static_cast<size_t>(release)];
}

// The oldest with this major version of the root that has room for an AMD table of so many bytes,
// or else the newest with that version.
constexpr Release release_with(uint32_t root_major, size_t amd_table_bytes) {
  Release found = Release::next;
  for (const ReleaseInfo& candidate : kReleases) {
    if (candidate.root_major != root_major) continue;
    found = candidate.release;
    if (sizeof(ApiTableVersion) + candidate.amd_slots * sizeof(void*) >= amd_table_bytes) break;
  }
  return found;
}

// That of the HSA headers which this translation unit is compiled with.
constexpr Release kReleaseOfHeaders =
    release_with(HSA_API_TABLE_MAJOR_VERSION, sizeof(AmdExtTable));

// From "6.3", "6.3.3" or "next". Throws std::runtime_error, which lists the known ones.
Release parse_release(std::string_view text);
// "ROCm 6.3", or "ROCm 5.2 to 5.4".
std::string title_of(Release release);

bool has(Release release, Quirk quirk);
Release first_release_with(Function function);
inline bool has(Release release, Function function) {
  return release >= first_release_with(function);
}

// The function's position among the slots of its table.
std::optional<size_t> slot_of(Release release, Function function);

// Whether code that was compiled for one release finds its functions in the other's tables.
bool share_a_layout(Release one, Release other);

}  // namespace hsarr::api
