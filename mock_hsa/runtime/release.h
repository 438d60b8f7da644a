// The ROCm release that the simulator presents. lifecycle/release_choice.h chooses it.
#pragma once

#include <hsarr/api/release.h>

#include <atomic>

namespace hsarr::mock {

using api::Quirk;

// What the choice goes by, and its outcome. All of it outlives reset().
struct Releases {
  using Optional = std::atomic<std::optional<api::Release>>;

  Optional of_callers_headers{std::nullopt};
  Optional of_log{std::nullopt};
  Optional presented{std::nullopt};  // none before the tables are first needed
  std::atomic<bool> is_named = false;
};
inline constinit Releases releases;

inline api::Release release() {
  return releases.presented.load(std::memory_order_acquire).value_or(api::kReleaseOfHeaders);
}

inline bool has(Quirk quirk) { return api::has(release(), quirk); }

}  // namespace hsarr::mock
