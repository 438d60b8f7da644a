#include "core/log/frame_writer.h"

#include <fcntl.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>

namespace hsarr::log {

FrameWriter::FrameWriter(const std::string& path, capnp::MessageBuilder& header)
    : file_(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)),
      encoder_(nullptr, ZSTD_freeCCtx) {
  if (file_.get() < 0) throw Error(std::strerror(errno));
  encoder_.reset(ZSTD_createCCtx());
  ZSTD_CCtx_setParameter(encoder_.get(), ZSTD_c_checksumFlag, 1);
  header.getRoot<schema::Chunk>().getHeader().setFinished(true);
  header_ = flatten(header);
  add(header_);
}

void FrameWriter::add(std::span<const Word> message) {
  frame_.resize(ZSTD_compressBound(message.size_bytes()));
  const size_t size = ZSTD_compress2(encoder_.get(), frame_.data(), frame_.size(), message.data(),
                                     message.size_bytes());
  if (ZSTD_isError(size) != 0) throw Error(ZSTD_getErrorName(size));
  for (size_t done = 0; done < size;) {
    const ssize_t written = write(file_.get(), frame_.data() + done, size - done);
    if (written < 0 && errno != EINTR) throw Error(std::strerror(errno));
    if (written > 0) done += written;
  }
}

void FrameWriter::add_records(const ChunkLabel& label, std::span<const RawRecord> records,
                              std::span<const Word> words) {
  std::vector<Word> room(label.front_words() + records.size() * kWordsOfARecord + words.size());
  const BlankChunk chunk(room, label, records.size(), words.size());
  std::ranges::copy(records, chunk.records.begin());
  std::ranges::copy(words, chunk.words.begin());
  add(chunk.message);
}

void FrameWriter::finish() {
  add(header_);  // without which damage to the first would cost every chunk
  capnp::MallocMessageBuilder end;
  end.initRoot<schema::Chunk>().setEnd();
  add(flatten(end));
  if (fdatasync(file_.get()) != 0) throw Error(std::strerror(errno));
}

}  // namespace hsarr::log
