// The environment variables through which the command instructs the recorder and the replayer.
// docs/commands.md documents each one.
#pragma once

namespace hsarr::capture {

constexpr const char* kOutputVariable = "HSARR_OUTPUT";
constexpr const char* kPublishVariable = "HSARR_PUBLISH";
constexpr const char* kMemoryVariable = "HSARR_MEMORY";
constexpr const char* kLogVariable = "HSARR_LOG";
constexpr const char* kClaimsVariable = "HSARR_CLAIMS";

}  // namespace hsarr::capture
