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

FrameWriter::FrameWriter(const std::string& path, capnp::MessageBuilder& header, size_t threads)
    : file_(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)), frames_(threads) {
  if (file_.get() < 0) throw Error(std::strerror(errno));
  header.getRoot<schema::Chunk>().getHeader().setFinished(true);
  header_ = flatten(header);
  add(header_);
}

FrameWriter::Frame& FrameWriter::next_frame() {
  Frame& frame = frames_[frame_count_++ % frames_.size()];
  if (!frame.size.valid()) return frame;
  const size_t size = frame.size.get();
  if (ZSTD_isError(size) != 0) throw Error(ZSTD_getErrorName(size));
  for (size_t done = 0; done < size;) {
    const ssize_t written = write(file_.get(), frame.bytes.begin() + done, size - done);
    if (written < 0 && errno != EINTR) throw Error(std::strerror(errno));
    if (written > 0) done += written;
  }
  return frame;
}

void FrameWriter::compress(Frame& frame, int level) const {
  if (!frame.encoder) frame.encoder = {ZSTD_createCCtx(), ZSTD_freeCCtx};
  ZSTD_CCtx_setParameter(frame.encoder.get(), ZSTD_c_checksumFlag, 1);
  ZSTD_CCtx_setParameter(frame.encoder.get(), ZSTD_c_compressionLevel, level);
  ZSTD_CCtx_setParameter(frame.encoder.get(), ZSTD_c_hashLog,
                         level == kLevelOfRecords ? kHashLogOfRecords : 0);
  const size_t size = frame.message.size() * sizeof(Word);
  if (frame.bytes.size() < ZSTD_compressBound(size))
    frame.bytes = kj::heapArray<char>(ZSTD_compressBound(size));
  const std::launch how = frames_.size() == 1 || frame.message.size() < kWordsWorthAThread
                              ? std::launch::deferred
                              : std::launch::async | std::launch::deferred;
  frame.size = std::async(how, ZSTD_compress2, frame.encoder.get(), frame.bytes.begin(),
                          frame.bytes.size(), frame.message.data(), size);
}

void FrameWriter::add(std::span<const Word> message) {
  Frame& frame = next_frame();
  frame.message.assign(message.begin(), message.end());
  compress(frame, ZSTD_CLEVEL_DEFAULT);
}

void FrameWriter::add_records(const ChunkLabel& label, std::span<const RawRecord> records,
                              std::span<const Word> words) {
  Frame& frame = next_frame();
  frame.message.assign(label.front_words() + records.size() * kWordsOfARecord + words.size(), 0);
  const BlankChunk chunk(frame.message, label, records.size(), words.size());
  std::ranges::copy(records, chunk.records.begin());
  std::ranges::copy(words, chunk.words.begin());
  frame.message.resize(chunk.message.size());
  compress(frame, kLevelOfRecords);
}

void FrameWriter::take_records(MessageWords& message) {
  Frame& frame = next_frame();
  frame.message.swap(message);
  compress(frame, kLevelOfRecords);
}

void FrameWriter::finish() {
  add(header_);  // without which damage to the first would cost every chunk
  capnp::MallocMessageBuilder end;
  end.initRoot<schema::Chunk>().setEnd();
  add(flatten(end));
  for (size_t left = frames_.size(); left > 0; --left) next_frame();
  if (fdatasync(file_.get()) != 0) throw Error(std::strerror(errno));
}

}  // namespace hsarr::log
