#include "core/log/finish.h"

#include <fcntl.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>

#include "core/log/message.h"
#include "core/log/reader.h"

namespace hsarr::log {
namespace {

class FrameWriter {
 public:
  explicit FrameWriter(const std::string& path)
      : file_(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) {
    if (file_.get() < 0) throw Error(std::strerror(errno));
    ZSTD_CCtx_setParameter(encoder_.get(), ZSTD_c_checksumFlag, 1);
  }

  void add(std::span<const Word> message) {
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
  void add(capnp::MessageBuilder& message) { add(flatten(message)); }

  void sync() {
    if (fdatasync(file_.get()) != 0) throw Error(std::strerror(errno));
  }

 private:
  kj::AutoCloseFd file_;
  std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> encoder_{ZSTD_createCCtx(), ZSTD_freeCCtx};
  std::vector<char> frame_;
};

void add_trimmed(schema::Records::Reader from, FrameWriter& out) {
  const RecordLists lists(from);
  size_t records = 0;
  size_t words = 0;
  while (records < lists.count && (lists[records].flags & RawRecord::kEntered) != 0 &&
         lists[records].word_count <= lists.words.size() - words) {
    words += lists[records++].word_count;
  }
  if (records == 0) return;

  capnp::MallocMessageBuilder message(from.totalSize().wordCount + 8);
  auto to = message.initRoot<schema::Chunk>().initRecords();
  to.setThread(from.getThread());
  to.setLineage(from.getLineage());
  to.setOpened(from.getOpened());
  to.initRecords(records);
  to.initWords(words);
  const RecordLists copy(to.asReader());
  for (size_t i = 0; i < records; ++i) const_cast<RawRecord&>(copy[i]) = lists[i];
  std::copy_n(lists.words.data(), words, const_cast<Word*>(copy.words.data()));
  out.add(message);
}

void copy_chunks(ChunkStream& in, FrameWriter& out) {
  Message message;
  read_header(in, message);
  capnp::MallocMessageBuilder header;
  header.setRoot(ChunkReader(message.words).root());
  header.getRoot<schema::Chunk>().getHeader().setFinished(true);
  out.add(header);

  // A chunk that the process died while appending was never mapped, so it holds nothing.
  while (in.next(message) == ChunkStream::Result::message && !message.is_cut()) {
    ChunkReader chunk(message.words);
    if (chunk.root().isRecords()) {
      add_trimmed(chunk.root().getRecords(), out);
    } else {
      out.add(message.words);
    }
  }
  capnp::MallocMessageBuilder end;
  end.initRoot<schema::Chunk>().setEnd();
  out.add(end);
}

}  // namespace

void finish(const std::string& raw_path, const std::string& finished_path) {
  ChunkStream in(raw_path);
  FrameWriter out(finished_path);
  try {
    copy_chunks(in, out);
  } catch (const kj::Exception& problem) {
    throw Error(problem.getDescription().cStr());
  }
  out.sync();
}

}  // namespace hsarr::log
