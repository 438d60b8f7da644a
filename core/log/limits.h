// What a reader accepts. Each is far above what a recorder writes, and low enough that a log which
// passes it is refused in well under a second. docs/log-format.md states them.
#pragma once

#include <cstddef>

namespace hsarr::log {

constexpr size_t kMaxChunkBytes = 64 << 20;
constexpr size_t kMaxHeldBytes = 512 << 20;  // of the chunks that threads have open at one time
constexpr size_t kMaxDamagedChunks = 100;

constexpr size_t kMaxWorksOfATime = 1 << 20;  // in one work_run

// Memory contents can compress without bound, so the first copy of each blob does not count.
constexpr size_t kFreeExpansionBytes = 128 << 20;
constexpr size_t kMaxExpansion = 1000;  // bytes for each byte of the file, beyond those

constexpr size_t kMaxHeaderBytes = 16 << 20;
constexpr size_t kMaxListLength = 4096;  // of any list in the header
constexpr size_t kMaxTextBytes = 4096;   // of a lineage, or of an entry's or parameter's name

}  // namespace hsarr::log
