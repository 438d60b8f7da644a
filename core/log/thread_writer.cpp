#include "core/log/thread_writer.h"

#include <algorithm>

namespace hsarr::log {
namespace {

constexpr size_t kLargestChunkWords = (256 << 10) / sizeof(Word);
constexpr size_t kRecordWords = sizeof(RawRecord) / sizeof(Word);

}  // namespace

bool ThreadWriter::open_chunk(size_t words_needed) {
  // The two lists share the chunk as the thread's latest records did.
  size_t words_per_record = 4;
  if (chunk_ && record_ != chunk_->open.records.data()) {
    const size_t records_used = record_ - chunk_->open.records.data();
    const size_t words_used = word_ - chunk_->open.words.data();
    words_per_record = std::min<size_t>((words_used + records_used - 1) / records_used, 32);
  }
  const size_t records = next_chunk_words_ / (kRecordWords + words_per_record);
  const size_t words = records * words_per_record + words_needed;
  next_chunk_words_ = std::min(2 * next_chunk_words_, kLargestChunkWords);

  OpenChunk open = file_.open_chunk(thread_, lineage_, records, words);
  if (!open.mapping) return false;
  release(chunk_);
  chunk_ = new Chunk{std::move(open)};
  record_ = chunk_->open.records.data();
  records_end_ = record_ + records;
  word_ = chunk_->open.words.data();
  words_end_ = word_ + words;
  previous_start_ = chunk_->open.opened;
  return true;
}

void ThreadWriter::add_event(Event event, std::initializer_list<Word> args,
                             std::initializer_list<std::string_view> texts) {
  size_t piece_words = 0;
  for (const std::string_view text : texts) piece_words += words_for_piece(text.size());
  const std::span<const api::Param> params = info(event).params();
  std::array<Word, api::kMaxParams> words{};
  std::copy(args.begin(), args.end(), words.begin());
  Draft draft = begin(entry_of(event), {words.data(), params.size()}, piece_words);
  if (!draft.record) return;
  size_t param = args.size();
  for (const std::string_view text : texts) draft.add(input_of(param++), text);
  enter(draft, 0, false);
  leave(draft, draft.start, RawRecord::kReturned, 0);
}

}  // namespace hsarr::log
