#include "core/log/frame_writer.h"

#include <fcntl.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>

namespace hsarr::log {
namespace {

// Records repeat at short range, and come out as small this way as they do at the default level.
constexpr int kLevelOfRecords = 1;
constexpr int kHashLogOfRecords = 11;
constexpr size_t kWordsWorthAThread = 16 << 10;

}  // namespace

std::string_view FrameEncoder::encode(std::span<const Word> message, Contents contents) {
  if (!context_) context_ = {ZSTD_createCCtx(), ZSTD_freeCCtx};
  const bool are_records = contents == Contents::records;
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel,
                         are_records ? kLevelOfRecords : ZSTD_CLEVEL_DEFAULT);
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_hashLog, are_records ? kHashLogOfRecords : 0);
  if (const size_t bound = ZSTD_compressBound(message.size_bytes()); bytes_.size() < bound)
    bytes_ = kj::heapArray<char>(bound);
  const size_t size = ZSTD_compress2(context_.get(), bytes_.begin(), bytes_.size(), message.data(),
                                     message.size_bytes());
  if (ZSTD_isError(size) != 0) throw Error(ZSTD_getErrorName(size));
  return {bytes_.begin(), size};
}

FrameWriter::FrameWriter(const std::string& path, capnp::MessageBuilder& header, size_t threads)
    : file_(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)), frames_(threads) {
  if (file_.get() < 0) throw Error(std::strerror(errno));
  header.getRoot<schema::Chunk>().getHeader().setFinished(true);
  header_frame_ = frames_[0].encoder.encode(flatten(header), FrameEncoder::Contents::other);
  add_frame(header_frame_);
}

void FrameWriter::write_all(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = write(file_.get(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) throw Error(std::strerror(errno));
    if (written > 0) bytes.remove_prefix(written);
  }
}

FrameWriter::Frame& FrameWriter::next_frame() {
  Frame& frame = frames_[frame_count_++ % frames_.size()];
  if (frame.bytes.valid()) write_all(frame.bytes.get());
  return frame;
}

void FrameWriter::write_pending() {
  for (size_t left = frames_.size(); left > 0; --left) next_frame();
}

void FrameWriter::compress(Frame& frame, FrameEncoder::Contents contents) const {
  const std::launch how = frames_.size() == 1 || frame.message.size() < kWordsWorthAThread
                              ? std::launch::deferred
                              : std::launch::async | std::launch::deferred;
  frame.bytes =
      std::async(how, [&frame, contents] { return frame.encoder.encode(frame.message, contents); });
}

void FrameWriter::add(std::span<const Word> message) {
  Frame& frame = next_frame();
  frame.message.assign(message.begin(), message.end());
  compress(frame, FrameEncoder::Contents::other);
}

void FrameWriter::add_records(const ChunkLabel& label, std::span<const RawRecord> records,
                              std::span<const Word> words) {
  Frame& frame = next_frame();
  frame.message.assign(label.front_words() + records.size() * kWordsOfARecord + words.size(), 0);
  const BlankChunk chunk(frame.message, label, records.size(), words.size());
  std::ranges::copy(records, chunk.records.begin());
  std::ranges::copy(words, chunk.words.begin());
  frame.message.resize(chunk.message.size());
  compress(frame, FrameEncoder::Contents::records);
}

void FrameWriter::take_records(MessageWords& message) {
  Frame& frame = next_frame();
  frame.message.swap(message);
  compress(frame, FrameEncoder::Contents::records);
}

void FrameWriter::add_frame(std::string_view bytes) {
  write_pending();
  write_all(bytes);
}

void FrameWriter::finish() {
  add_frame(header_frame_);  // without which damage to the first would cost every chunk
  capnp::MallocMessageBuilder end;
  end.initRoot<schema::Chunk>().setEnd();
  add(flatten(end));
  write_pending();
  if (fdatasync(file_.get()) != 0) throw Error(std::strerror(errno));
}

}  // namespace hsarr::log
