// How far the replay of each of a recording's logs has got, in memory that the launcher shares with
// every process of the program. So a process need do nothing as it ends: however it ends, the
// launcher sees what it left undone.
#pragma once

#include <atomic>
#include <span>
#include <string>

namespace hsarr::log {

// Names the file, which holds one of these for each log.
constexpr const char* kProgressVariable = "HSARR_PROGRESS_FILE";

struct ReplayProgress {
  uint64_t name = 0;  // from name_in_progress()
  std::atomic<uint64_t> is_claimed = 0;
  std::atomic<uint64_t> work_left = 1;  // until the process has read the log
  std::atomic<uint64_t> next_call = 0;  // that submitted the earliest of that work
  std::atomic<uint64_t> last_call = 0;  // if the log ends early
};

uint64_t name_in_progress(const std::string& log_path);

// What is said when a replay has gone past the last call of a log that ends early.
std::string early_end_text(uint64_t last_call);

// Stays mapped for good. Empty if the file cannot be opened.
std::span<ReplayProgress> map_progress(const char* path);

}  // namespace hsarr::log
