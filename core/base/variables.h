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

inline bool is_switched_on(const char* variable) {
  const char* value = std::getenv(variable);
  return value && *value != '\0' && std::string_view(value) != "0";
}

inline bool wants_turns() { return is_switched_on(kExactVariable); }

}  // namespace hsarr
