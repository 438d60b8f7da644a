// Writes a finished log: one zstd frame, with a checksum, for each chunk. It begins with the
// header, and ends with the header again and an `end` chunk. It compresses up to `threads`
// large chunks side by side, and needs memory for each.
#pragma once

#include <future>
#include <memory>

#include "core/log/chunk_stream.h"
#include "core/log/message.h"

struct ZSTD_CCtx_s;

namespace hsarr::log {

class FrameEncoder {
 public:
  enum class Contents : uint8_t { records, other };

  // The view lasts until the next call. Throws Error.
  std::string_view encode(std::span<const Word> message, Contents contents);

 private:
  std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s*)> context_{nullptr, nullptr};
  kj::Array<char> bytes_;  // mostly never touched
};

// Every member throws Error, without the file's name.
class FrameWriter {
 public:
  // The file must not exist. `header` is a header chunk, which this marks as finished.
  FrameWriter(const std::string& path, capnp::MessageBuilder& header, size_t threads = 1);

  void add(std::span<const Word> message);
  void add_records(const ChunkLabel& label, std::span<const RawRecord> records,
                   std::span<const Word> words);
  // A whole chunk of records, without a copy. `message` gets other memory in exchange.
  void take_records(MessageWords& message);
  // What a FrameEncoder has made.
  void add_frame(std::string_view bytes);

  // Returns once the file is whole, and on the disk.
  void finish();

 private:
  struct Frame {
    FrameEncoder encoder;
    MessageWords message;
    std::future<std::string_view> bytes;  // valid until they are written
  };

  // Writes the oldest frame, if there is one, and gives its place to the next.
  Frame& next_frame();
  void compress(Frame& frame, FrameEncoder::Contents contents) const;
  void write_pending();
  void write_all(std::string_view bytes) const;

  kj::AutoCloseFd file_;
  std::string header_frame_;
  std::vector<Frame> frames_;
  size_t frame_count_ = 0;
};

}  // namespace hsarr::log
