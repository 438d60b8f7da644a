// A log that is being read from start to end: its records, and the blobs that they refer to.
#pragma once

#include <functional>

#include "core/log/reader.h"

namespace hsarr::analysis {

// Told now and then how much of a log has been read, from 0 to 1.
using Progress = std::function<void(double fraction)>;

class Input {
 public:
  // Throws log::Error.
  explicit Input(const std::string& path, Progress progress = {})
      : path_(path), reader_(path), progress_(std::move(progress)) {}

  const std::string& path() const { return path_; }
  const log::Reader& reader() const { return reader_; }
  const log::Header& header() const { return reader_.header(); }

  const log::Record* next() {
    if (++records_ % 1024 == 0 && progress_) progress_(reader_.fraction_read());
    return reader_.next();
  }

  // For records that have been read. Each gives nothing if the log lacks the bytes.
  std::optional<std::string> blob(log::Hash hash);
  std::optional<std::string> code(std::string_view piece);
  std::optional<std::string> written(std::string_view inline_or_hash);

 private:
  std::string path_;
  log::Reader reader_;
  Progress progress_;
  uint64_t records_ = 0;
  std::optional<log::ChunkStream> blob_stream_;
  log::Message blob_message_;
};

// Whether a call or callback gave an error status or threw. A wait that timed out has not failed.
inline bool has_failed(const log::Record& record) {
  return record.threw() || (record.result != 0 && record.info().result == api::Type::status &&
                            record.returned() && !record.succeeded());
}

// Whether a call looks up one of the kernels that HIP loads for itself.
bool shows_hip(const log::Record& call);

// Which piece of a function's records stands for a code object, if one does.
std::optional<log::Piece> piece_with_code(const api::FunctionInfo& function);
std::vector<log::Hash> blobs_of_code(std::string_view piece);

}  // namespace hsarr::analysis
