#include <fmt/format.h>
#include <hsarr/api/release.h>
#include <hsarr/api/value.h>

#include <algorithm>
#include <initializer_list>
#include <stdexcept>

#include "core/base/text.h"

namespace hsarr::api {
namespace {

constexpr Release kFirstWithQuirk[] = {
#define HSARR_RELEASE(...)
#define HSARR_QUIRK(quirk, since) Release::since,
#include <hsarr/api/releases.def>
#undef HSARR_RELEASE
#undef HSARR_QUIRK
};

struct Layouts {
  struct Place {
    Release since = Release::rocm5_2;
    std::array<uint8_t, std::size(kReleases)> slots{};
  };

  constexpr void add(Table table, Release since, std::initializer_list<Function> functions) {
    for (const Function function : functions) {
      Place& place = places[index_of(function)];
      place.since = since;
      for (auto release = static_cast<size_t>(since); release < std::size(kReleases); ++release) {
        place.slots[release] = sizes[release][static_cast<size_t>(table)]++;
      }
    }
  }

  std::array<Place, kFunctionCount> places{};
  std::array<std::array<uint8_t, static_cast<size_t>(Table::callback)>, std::size(kReleases)>
      sizes{};
};

constexpr Layouts kLayouts = [] {
  using enum Function;
  Layouts layouts;
#define HSARR_SLOTS(table, since, ...) layouts.add(Table::table, Release::since, {__VA_ARGS__});
#include "core/api/tables.def"
#undef HSARR_SLOTS
  return layouts;
}();

static_assert(std::ranges::all_of(kReleases, [](const ReleaseInfo& release) {
  const auto& sizes = kLayouts.sizes[static_cast<size_t>(release.release)];
  return sizes[static_cast<size_t>(Table::amd)] == release.amd_slots;
}));

std::string dotted(unsigned number) { return fmt::format("{}.{}", number / 10, number % 10); }

}  // namespace

Release parse_release(std::string_view text) {
  const ReleaseInfo& newest = info(Release::next);
  if (lower_case(trimmed(text)) == newest.name) return newest.release;
  std::string_view patch = trimmed(text);
  const std::string_view major = take_until(patch, '.');
  const std::string wanted = fmt::format("{}.{}", major, take_until(patch, '.'));
  std::string known;
  for (const ReleaseInfo& release : std::span(std::begin(kReleases), &newest)) {
    for (unsigned number = release.first; number <= release.last; ++number) {
      if (dotted(number) == wanted && (patch.empty() || hsarr::parse_number(patch)))
        return release.release;
      known += dotted(number) + ", ";
    }
  }
  throw std::runtime_error(
      fmt::format("{} is no ROCm release that hsarr knows. It knows {}and '{}' for what is newer",
                  in_quotes(text), known, newest.name));
}

std::string title_of(Release release) {
  const ReleaseInfo& row = info(release);
  if (release == Release::next) return "a ROCm newer than " + dotted((&row - 1)->last);
  return "ROCm " + dotted(row.first) + (row.first == row.last ? "" : " to " + dotted(row.last));
}

bool has(Release release, Quirk quirk) {
  return release >= kFirstWithQuirk[static_cast<size_t>(quirk)];
}

Release first_release_with(Function function) { return kLayouts.places[index_of(function)].since; }

std::optional<size_t> slot_of(Release release, Function function) {
  if (!has(release, function) || info(function).table == Table::callback) return std::nullopt;
  return kLayouts.places[index_of(function)].slots[static_cast<size_t>(release)];
}

bool share_a_layout(Release one, Release other) {
  const auto has_moved = [&](const Layouts::Place& place) {
    return place.since <= std::min(one, other) &&
           place.slots[static_cast<size_t>(one)] != place.slots[static_cast<size_t>(other)];
  };
  return info(one).root_major == info(other).root_major &&
         std::ranges::none_of(kLayouts.places, has_moved);
}

}  // namespace hsarr::api
