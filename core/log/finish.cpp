#include "core/log/finish.h"

#include <algorithm>

#include "core/log/frame_writer.h"
#include "core/log/reader.h"

namespace hsarr::log {
namespace {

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
  if (read_header(in, message).finished) throw Error("it is finished already");
  capnp::MallocMessageBuilder header;
  header.setRoot(ChunkReader(message.words).root());
  header.getRoot<schema::Chunk>().getHeader().setFinished(true);
  out.add(header);

  // A chunk that the process died while appending was never mapped, so it holds nothing.
  using Result = ChunkStream::Result;
  for (Result result{}; (result = in.next(message)) != Result::end && result != Result::cut;) {
    if (result != Result::message) throw Error("it is damaged");
    if (message.is_cut()) break;
    ChunkReader chunk(message.words);
    if (chunk.root().isRecords()) {
      add_trimmed(chunk.root().getRecords(), out);
    } else {
      out.add(message.words);
    }
  }
  out.add(header);  // without which damage to the first would cost every chunk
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
