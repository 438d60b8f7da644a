// Writes a finished log: one zstd frame, with a checksum, for each chunk.
#pragma once

#include <memory>

#include "core/log/message.h"

struct ZSTD_CCtx_s;

namespace hsarr::log {

// Every member throws Error, without the file's name.
class FrameWriter {
 public:
  // The file must not exist.
  explicit FrameWriter(const std::string& path);

  void add(std::span<const Word> message);
  void add(capnp::MessageBuilder& message) { add(flatten(message)); }

  // Returns once the file is on the disk.
  void sync();

 private:
  kj::AutoCloseFd file_;
  std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s*)> encoder_;
  std::vector<char> frame_;
};

}  // namespace hsarr::log
