#include "core/log/finish.h"

#include "core/log/frame_writer.h"
#include "core/log/reader.h"

namespace hsarr::log {
namespace {

// `records` is kept for its capacity.
void add_trimmed(schema::Records::Reader from, std::vector<RawRecord>& records, FrameWriter& out) {
  const RecordLists lists(from);
  records.clear();
  size_t words = 0;
  for (size_t i = 0; i < lists.count; ++i) {
    const RawRecord& record = lists[i];
    if ((record.flags & RawRecord::kEntered) == 0 || record.word_count > lists.words.size() - words)
      break;
    records.push_back(record);
    words += record.word_count;
  }
  if (records.empty()) return;
  out.add_records({from.getThread(), view_of(from.getLineage().asBytes()), from.getOpened()},
                  records, lists.words.first(words));
}

}  // namespace

void finish(const std::string& raw_path, const std::string& finished_path) try {
  ChunkStream in(raw_path);
  Message message;
  if (read_header(in, message).finished) throw Error("it is finished already");
  capnp::MallocMessageBuilder header;
  header.setRoot(ChunkReader(message.words).root());
  constexpr size_t kThreads = 4;  // the user waits for this after the program has ended
  FrameWriter out(finished_path, header, kThreads);

  // A chunk that the process died while appending was never mapped, so it holds nothing.
  std::vector<RawRecord> records;
  using Result = ChunkStream::Result;
  for (Result result{}; (result = in.next(message)) != Result::end && result != Result::cut;) {
    if (result != Result::message) throw Error("it is damaged");
    if (message.is_cut()) break;
    ChunkReader chunk(message.words);
    if (chunk.root().isRecords()) {
      add_trimmed(chunk.root().getRecords(), records, out);
    } else {
      out.add(message.words);
    }
  }
  out.finish();
} catch (const kj::Exception& problem) {
  throw Error(problem.getDescription().cStr());
}

}  // namespace hsarr::log
