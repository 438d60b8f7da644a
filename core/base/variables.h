// The environment variables through which the command instructs its libraries.
// docs/variables.md documents each one.
#pragma once

#include <cstdlib>
#include <string_view>

namespace hsarr {

constexpr const char* kOutputVariable = "HSARR_OUTPUT";
constexpr const char* kPublishVariable = "HSARR_PUBLISH";
constexpr const char* kMemoryVariable = "HSARR_MEMORY";
constexpr const char* kExactVariable = "HSARR_EXACT";
constexpr const char* kLogVariable = "HSARR_LOG";
constexpr const char* kClaimsVariable = "HSARR_CLAIMS";
constexpr const char* kRocmVariable = "HSARR_ROCM";
constexpr const char* kSeededTurnsVariable = "HSARR_SEEDED_TURNS";
constexpr const char* kStrictVariable = "HSARR_STRICT";
constexpr const char* kSuppressionsVariable = "HSARR_SUPPRESSIONS";
constexpr const char* kAqlprofileVariable = "HSARR_AQLPROFILE";
constexpr const char* kCountersVariable = "HSARR_COUNTERS";

// Empty if it is not set.
inline std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

inline bool is_switched_on(const char* name) {
  const std::string_view value = variable(name);
  return !value.empty() && value != "0";
}

inline bool wants_turns() { return is_switched_on(kExactVariable); }

}  // namespace hsarr
