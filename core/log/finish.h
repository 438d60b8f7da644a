// Turns a raw log into a finished one: chunks trimmed to what was used, and each compressed into a
// zstd frame with a checksum.
#pragma once

#include <string>

namespace hsarr::log {

class EarlyFrames;

// Writes a new file, and syncs it so that it can be renamed over the raw one. Throws Error.
void finish(const std::string& raw_path, const std::string& finished_path,
            const EarlyFrames* early = nullptr);

}  // namespace hsarr::log
