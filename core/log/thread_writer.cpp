#include "core/log/thread_writer.h"

#include <algorithm>

namespace hsarr::log {
namespace {

// The kernel charges least for whole huge pages. But a reader holds a chunk of every thread, so
// only the first few may have them.
size_t largest_chunk_bytes(uint32_t thread) { return thread < 8 ? 2 << 20 : 512 << 10; }

}  // namespace

bool ThreadWriter::open_chunk(size_t words_needed) {
  // The two lists share the chunk as the thread's latest records did.
  size_t words_per_record = 4;
  if (chunk_ && record_ != chunk_->open.records.data()) {
    const size_t records_used = record_ - chunk_->open.records.data();
    const size_t words_used = word_ - chunk_->open.words.data();
    words_per_record = std::min<size_t>((words_used + records_used - 1) / records_used, 32);
  }
  OpenChunk open =
      file_.open_chunk(thread_, lineage_, {next_chunk_bytes_, words_per_record, words_needed});
  next_chunk_bytes_ = std::min(2 * next_chunk_bytes_, largest_chunk_bytes(thread_));
  if (!open.mapping) return false;
  release(chunk_);
  chunk_ = new Chunk{std::move(open)};
  record_ = chunk_->open.records.data();
  records_end_ = record_ + chunk_->open.records.size();
  word_ = chunk_->open.words.data();
  words_end_ = word_ + chunk_->open.words.size();
  previous_start_ = chunk_->open.opened;
  return true;
}

void ThreadWriter::take_back(const Draft& draft) {
  set_flags(draft, 0);
  previous_start_ -= draft.record->since_previous;
  word_ -= draft.record->word_count;
  std::fill(word_, draft.next, 0);
  --record_;
  release(draft.chunk);
}

void ThreadWriter::fold(Draft& draft, uint64_t end, Word result) {
  RawRecord& before = draft.record[-1];
  Word& count = *(draft.end - draft.record->word_count - 1);
  if ((before.flags & RawRecord::kFolded) != 0 && count < kMaxRepeat) {
    // Should the process die in between, the poll is counted and also shown as in progress.
    before.duration = draft.record->since_previous + (end - draft.start);
    ++count;
    return take_back(draft);
  }
  draft.add(Piece::repeat, api::bytes_of(Word{1}));
  set_flags(draft, draft.record->flags | RawRecord::kFolded);
  leave(draft, end, RawRecord::kReturned, result);
}

}  // namespace hsarr::log
