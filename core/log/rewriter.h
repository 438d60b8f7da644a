// Writes a finished log from records that have been read from another, or changed since.
//
// It gathers a stretch of time, and then writes one chunk for each thread that was busy in it. So
// the chunks stand in the order of their first records, as the reader needs them.
#pragma once

#include <map>
#include <set>

#include "core/log/header.h"

namespace hsarr::log {

class FrameWriter;

// A piece that a record is to have in place of its own.
struct ChangedPiece {
  Piece piece;
  std::string bytes;
};

// Every member throws Error, without the file's name.
class Rewriter {
 public:
  // The file must not exist. The log gets this build's entries, so it can hold only those.
  Rewriter(const std::string& path, const Header& header);
  ~Rewriter();

  // In the order of their starts. Returns false, and leaves it out, if this build lacks its entry.
  bool add(const Record& record, std::span<const ChangedPiece> changes = {});
  Hash add_blob(std::string_view bytes);
  void finish();

 private:
  struct Stretch {
    std::string lineage;
    uint64_t opened = 0;
    uint64_t latest_start = 0;
    size_t rank = 0;
    std::vector<RawRecord> records;
    std::vector<Word> words;
  };

  void flush();

  std::unique_ptr<FrameWriter> out_;
  std::map<uint32_t, Stretch> stretches_;  // by thread
  size_t held_bytes_ = 0;
  std::set<Hash> blobs_;
};

}  // namespace hsarr::log
