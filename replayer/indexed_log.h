// What a replay needs of a log, gathered before the program starts. Its size follows the number of
// different requests and of dispatches and copies, not the number of calls.
#pragma once

#include <set>

#include "core/log/blob_store.h"
#include "core/log/reader.h"
#include "replayer/answers/answers.h"
#include "replayer/answers/failures.h"
#include "replayer/device/recorded_samples.h"
#include "replayer/device/recorded_work.h"

namespace hsarr::replayer {

struct IndexedLog {
  // Throws log::Error.
  explicit IndexedLog(const std::string& log_path);

  // Whether the log's machine says anything, even a failure, about an attribute.
  bool describes(api::Domain domain, uint32_t attribute) const;

  // For a report: some lines that show a call and its thread's calls before and after it.
  std::string records_around(uint64_t call) const;
  // A line to end a report with, if the log ends early.
  std::string note_on_early_end() const;

  std::string path;
  log::Header header;
  Answers answers;
  Failures failures;
  std::map<log::Hash, log::Position> blob_positions;
  log::BlobStore blobs{path, blob_positions};
  DeviceLog device{DeviceLog::History::kept,
                   [this](std::string_view piece) { return blobs.joined(piece); }};
  RecordedSamples samples;
  std::vector<std::string> gaps;
  std::vector<std::string> problems;  // of the file
  uint64_t calls = 0;
  bool ends_early = false;  // the process died, or the log lacks its end

 private:
  std::set<std::pair<api::Domain, uint32_t>> described_;
};

}  // namespace hsarr::replayer
