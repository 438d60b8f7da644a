// The ROCm release that the simulator presents. lifecycle/release_choice.h chooses it.
#pragma once

#include <hsarr/api/release.h>

#include <atomic>
#include <optional>

namespace hsarr::mock {

using api::Quirk;

// GCC 14 cannot make an std::atomic of an std::optional at compile time.
class AtomicRelease {
 public:
  void store(std::optional<api::Release> release) {
    value_ = release ? static_cast<int>(*release) : -1;
  }
  std::optional<api::Release> load() const {
    const int value = value_;
    return value < 0 ? std::nullopt : std::optional(static_cast<api::Release>(value));
  }

 private:
  std::atomic<int> value_ = -1;
};

// What the choice goes by, and its outcome. All of it outlives reset().
struct Releases {
  AtomicRelease of_callers_headers;
  AtomicRelease of_log;
  AtomicRelease presented;  // none before the tables are first needed
  std::atomic<bool> is_named = false;
};
inline constinit Releases releases;

inline api::Release release() { return releases.presented.load().value_or(api::kReleaseOfHeaders); }

inline bool has(Quirk quirk) { return api::has(release(), quirk); }

}  // namespace hsarr::mock
