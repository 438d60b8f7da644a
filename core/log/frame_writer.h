// Writes a finished log: one zstd frame, with a checksum, for each chunk. It begins with the
// header, and ends with the header again and an `end` chunk.
#pragma once

#include <memory>

#include "core/log/message.h"

struct ZSTD_CCtx_s;

namespace hsarr::log {

// Every member throws Error, without the file's name.
class FrameWriter {
 public:
  // The file must not exist. `header` is a header chunk, which this marks as finished.
  FrameWriter(const std::string& path, capnp::MessageBuilder& header);

  void add(std::span<const Word> message);
  void add_records(const ChunkLabel& label, std::span<const RawRecord> records,
                   std::span<const Word> words);

  // Returns once the file is whole, and on the disk.
  void finish();

 private:
  kj::AutoCloseFd file_;
  std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s*)> encoder_;
  std::vector<Word> header_;
  std::vector<char> frame_;
};

}  // namespace hsarr::log
