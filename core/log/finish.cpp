#include "core/log/finish.h"

#include <algorithm>
#include <thread>

#include "core/log/early_frames.h"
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

void finish(const std::string& raw_path, const std::string& finished_path,
            const EarlyFrames* early) try {
  ChunkStream in(raw_path);
  Message message;
  if (read_header(in, message).finished) throw Error("it is finished already");
  capnp::MallocMessageBuilder header;
  header.setRoot(ChunkReader(message.words).root());
  // The user waits for this after the program has ended.
  FrameWriter out(finished_path, header, std::clamp(std::thread::hardware_concurrency(), 1U, 4U));

  std::vector<RawRecord> records;
  while (true) {
    if (const auto frame = early ? early->find(in.offset()) : std::nullopt) {
      out.add_frame(view_of(frame->bytes));
      in.seek({frame->chunk_end});
      continue;
    }
    using Result = ChunkStream::Result;
    const Result result = in.next(message);
    // A chunk that the process died while appending was never mapped, so it holds nothing.
    if (result == Result::end || result == Result::cut) break;
    if (result != Result::message) throw Error("it is damaged");
    if (message.is_cut()) break;
    ChunkReader chunk(message.words);
    if (!chunk.root().isRecords()) {
      out.add(message.words);
    } else if (RecordLists(chunk.root().getRecords()).is_nearly_full()) {
      out.take_records(message.words);
    } else {
      add_trimmed(chunk.root().getRecords(), records, out);
    }
  }
  out.finish();
} catch (const kj::Exception& problem) {
  throw Error(problem.getDescription().cStr());
}

}  // namespace hsarr::log
