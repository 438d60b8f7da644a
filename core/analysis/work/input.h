// A log that is being read from start to end: its records, and the blobs that they refer to.
#pragma once

#include <functional>

#include "core/log/blob_store.h"
#include "core/log/reader.h"

namespace hsarr::analysis {

using log::blobs_of_code;

// Told now and then how much of a log has been read, from 0 to 1.
using Progress = std::function<void(double fraction)>;

class Input {
 public:
  // Throws log::Error.
  explicit Input(const std::string& path, Progress progress = {})
      : path_(path), reader_(path), progress_(std::move(progress)) {}

  const std::string& path() const { return path_; }
  const log::Reader& reader() const { return reader_; }
  void include_calls_beneath_tools() { reader_.include_calls_beneath_tools(); }
  const log::Header& header() const { return reader_.header(); }

  const log::Record* next() {
    if (++records_ % 1024 == 0 && progress_) progress_(reader_.fraction_read());
    return reader_.next();
  }

  // For records that have been read.
  std::optional<std::string_view> blob(log::Hash hash) { return blobs().blob(hash); }
  std::optional<std::string> code(std::string_view piece) { return blobs().joined(piece); }
  log::BlobStore& blobs() {
    if (!blobs_) blobs_.emplace(path_, reader_.blobs());
    return *blobs_;
  }

 private:
  std::string path_;
  log::Reader reader_;
  Progress progress_;
  uint64_t records_ = 0;
  std::optional<log::BlobStore> blobs_;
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

}  // namespace hsarr::analysis
