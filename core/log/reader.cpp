#include "core/log/reader.h"

#include <fmt/format.h>
#include <hsarr/api/value.h>

#include <algorithm>

#include "core/log/message.h"
#include "core/log/short_forms.h"

namespace hsarr::log {
namespace {

constexpr std::string_view kForeign =
    "it is not an hsarr log. Give the file that `hsarr record -o` wrote";

template <class Action>
auto naming_the_file(const std::string& name, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw Error(fmt::format("cannot read the log '{}': {}.", name, error.what()));
  }
}

// 0 if the record has no count, or is of no call that could be a poll.
Word repeat_of(const Record& folded) {
  for (const api::Param& param : folded.info().params()) {
    if (param.extent != api::Extent::value) return 0;
  }
  const std::string_view count = folded.bytes(Piece::repeat);
  return folded.is_call() && count.size() == sizeof(Word) ? api::load<Word>(count) : 0;
}

// A finished log repeats its header before its end. Leaves the stream at its start, so that the
// damage there is reported like any other.
std::optional<Header> read_spare_header(ChunkStream& stream) {
  Message message;
  for (const Position frame : stream.last_frames()) {
    stream.seek(frame);
    if (stream.next(message) != ChunkStream::Result::message || message.is_cut()) continue;
    if (std::optional<Header> header = decode_header(message.words)) {
      stream.seek({});
      return header;
    }
  }
  return std::nullopt;
}

}  // namespace

Header read_header(ChunkStream& stream, Message& message) {
  if (stream.file_size() == 0) throw Error("it is empty. Record it again with `hsarr record`");
  const ChunkStream::Result result = stream.next(message);
  const bool is_whole = result == ChunkStream::Result::message && !message.is_cut();
  std::optional<Header> header = is_whole ? decode_header(message.words) : std::nullopt;
  if (!header) header = read_spare_header(stream);
  if (header) return std::move(*header);
  const bool is_malformed =
      result == ChunkStream::Result::damaged || result == ChunkStream::Result::too_large;
  if (is_whole || (is_malformed && !stream.is_compressed())) {
    throw Error(std::string(kForeign));
  }
  throw Error(
      "it is not an hsarr log, or it is cut short or damaged within its header. Copy it again, or "
      "record again");
}

bool is_log(const std::string& path) {
  // Machine files and rocminfo output are text; a log begins with zstd's magic or a segment table.
  try {
    ChunkStream stream(path);
    Message message;
    return stream.is_compressed() || stream.next(message) == ChunkStream::Result::message;
  } catch (const Error&) {
    return false;
  }
}

std::optional<std::string_view> read_blob(ChunkStream& stream, Position position, Hash hash,
                                          Message& message) {
  stream.seek(position);
  if (stream.next(message) != ChunkStream::Result::message) return std::nullopt;
  try {
    ChunkReader chunk(message.words);
    if (!chunk.root().isBlob()) return std::nullopt;
    const std::string_view bytes = view_of(chunk.root().getBlob().getBytes());
    return hash_of(bytes) == hash ? std::optional(bytes) : std::nullopt;
  } catch (const kj::Exception&) {
    return std::nullopt;
  }
}

// A chunk, and the next of its records.
struct Reader::Cursor {
  Message message;
  std::optional<RecordLists> lists;
  const Word* first_word = nullptr;  // of the chunk's; `lists` has those that are left
  size_t index = 0;
  Record record;

  size_t bytes() const { return sizeof(Cursor) + message.words.capacity() * sizeof(Word); }
};

struct Reader::StartsLater {
  bool operator()(const std::unique_ptr<Cursor>& a, const std::unique_ptr<Cursor>& b) const {
    const auto order = [](const Cursor& cursor) {
      return std::tuple(cursor.record.start, cursor.message.position.offset,
                        cursor.message.position.skip);
    };
    return order(*a) > order(*b);
  }
};

Reader::Reader(const std::string& path)
    : name_(api::printable(path)),
      stream_(naming_the_file(name_, [&] { return ChunkStream(path); })) {
  Message message;
  header_ = naming_the_file(name_, [&] { return read_header(stream_, message); });
}

Reader::~Reader() = default;

const Record* Reader::next() {
  while (true) {
    const Record* const record = next_of_all();
    if (!record || includes_all_ || !record->is_beneath_tools()) return record;
  }
}

inline const Record* Reader::next_of_all() {
  if (current_ && !step(*current_)) {
    held_bytes_ -= current_->bytes();
    spare_ = std::move(current_);
  }
  // No record starts before its chunk was opened. So once the chunk ahead was opened later than
  // some record in hand starts, nothing that is still in the file can come before that record.
  const StartsLater later;
  while (true) {
    if (current_ && !waiting_.empty() && later(current_, waiting_.front())) {
      waiting_.push_back(std::move(current_));
      std::push_heap(waiting_.begin(), waiting_.end(), later);
    }
    if (!current_ && !waiting_.empty()) {
      std::pop_heap(waiting_.begin(), waiting_.end(), later);
      current_ = std::move(waiting_.back());
      waiting_.pop_back();
    }
    if (!ahead_ && !at_end_) ahead_ = read_records();
    if (!ahead_ || (current_ && current_->record.start <= ahead_->record.start)) break;
    if (step(*ahead_)) {
      waiting_.push_back(std::move(ahead_));
      std::push_heap(waiting_.begin(), waiting_.end(), later);
    } else {
      held_bytes_ -= ahead_->bytes();
      spare_ = std::move(ahead_);
    }
  }
  if (!current_) return nullptr;
  Record& record = current_->record;
  if (is_short_form(record)) lengthen_current();
  record.number = calls_;
  if (record.is_call() && !record.is_beneath_tools()) {
    ++record.number;
    calls_ += record.repeat;
  }
  return &record;
}

// Only now, so that one record at a time needs room.
void Reader::lengthen_current() {
  Record& record = current_->record;
  if (!lengthen(record, {current_->first_word, record.args.data()}, header_.entries, long_form_))
    return note_damage(current_->message.position);
  lengthened_bytes_ += long_form_.size() * sizeof(Word);
  check_expansion();
}

// Moves to the chunk's next whole record.
bool Reader::step(Cursor& cursor) {
  RecordLists& lists = *cursor.lists;
  if (cursor.index == lists.count) return false;
  const RawRecord& raw = lists[cursor.index++];
  if ((raw.flags & RawRecord::kEntered) == 0) return false;
  const bool is_valid = raw.entry < header_.entries.size() &&
                        raw.word_count <= lists.words.size() &&
                        raw.word_count >= header_.entries[raw.entry].info.param_count;
  if (!is_valid) {
    if (!cursor.message.is_cut()) note_damage(cursor.message.position);
    return false;
  }
  Record& record = cursor.record;
  record.entry = &header_.entries[raw.entry];
  record.flags = raw.flags;
  record.depth = raw.depth;
  record.start += raw.since_previous;
  record.end = record.start + raw.duration;
  record.result = raw.result;
  const size_t params = record.info().param_count;
  record.args = lists.words.first(params);
  record.pieces = lists.words.subspan(params, raw.word_count - params);
  lists.words = lists.words.subspan(raw.word_count);
  const Word repeat = (raw.flags & RawRecord::kFolded) == 0 ? 1 : repeat_of(record);
  if (repeat == 0 || repeat > kMaxRepeat) {
    note_damage(cursor.message.position);
    return false;
  }
  record.repeat = repeat;
  return true;
}

// Takes in a chunk. Returns whether it holds records; `record.start` is then its opening time.
bool Reader::open_cursor(Cursor& cursor) {
  const Message& message = cursor.message;
  ChunkReader reader(message.words);
  const schema::Chunk::Reader chunk = reader.root();
  if (chunk.isEnd()) saw_end_chunk_ = true;
  if (chunk.isBlob() && !message.is_cut()) {
    const auto blob = chunk.getBlob();
    KJ_REQUIRE(blob.getBytes().size() <= kBlobBytes);
    if (blobs_.emplace(Hash{blob.getHashLow(), blob.getHashHigh()}, message.position).second) {
      blob_bytes_ += blob.getBytes().size();
    }
  }
  if (!chunk.isRecords()) return false;

  const auto records = chunk.getRecords();
  const auto lineage = records.getLineage();
  KJ_REQUIRE(lineage.size() <= kMaxTextBytes);
  RecordLists& lists = cursor.lists.emplace(records);
  if (message.is_cut()) {
    // Records come before their words, so a record whose words are there is whole.
    const Word* end = message.words.data() + message.whole_words;
    if (lists.words.empty() || lists.words.data() >= end) return false;
    lists.words = lists.words.first(std::min<size_t>(lists.words.size(), end - lists.words.data()));
  }
  cursor.first_word = lists.words.data();
  cursor.index = 0;
  cursor.record = {.thread = records.getThread(),
                   .lineage = {lineage.begin(), lineage.size()},
                   .start = records.getOpened()};
  return true;
}

std::unique_ptr<Reader::Cursor> Reader::read_records() {
  std::unique_ptr<Cursor> cursor = spare_ ? std::move(spare_) : std::make_unique<Cursor>();
  while (!at_end_) {
    check_expansion();
    const ChunkStream::Result result = stream_.next(cursor->message);
    if (result == ChunkStream::Result::damaged) {
      note_damage(cursor->message.position);
    } else if (result == ChunkStream::Result::too_large) {
      note_damage(cursor->message.position,
                  fmt::format(" It claims more than the limit of {} MiB.", kMaxChunkBytes >> 20));
    } else if (result != ChunkStream::Result::message) {
      cut_ |= result == ChunkStream::Result::cut;
      note_end();
    } else {
      cut_ |= cursor->message.is_cut();
      try {
        if (!open_cursor(*cursor)) continue;
      } catch (const kj::Exception&) {
        if (!cursor->message.is_cut()) note_damage(cursor->message.position);
        continue;
      }
      held_bytes_ += cursor->bytes();
      if (held_bytes_ <= kMaxHeldBytes) return cursor;
      throw Error(fmt::format(
          "cannot read the log '{}': its threads' open chunks exceed the limit of {} MiB.", name_,
          kMaxHeldBytes >> 20));
    }
  }
  return nullptr;
}

void Reader::check_expansion() const {
  const uint64_t allowed = kFreeExpansionBytes + blob_bytes_ + kMaxExpansion * stream_.offset();
  if (stream_.decompressed_bytes() + lengthened_bytes_ <= allowed) return;
  throw Error(fmt::format(
      "cannot read the log '{}': it expands past the limit of {} times its size, as no recording "
      "does. Copy it again, or record again.",
      name_, kMaxExpansion));
}

void Reader::note_damage(Position position, std::string_view detail) {
  damaged_ = true;
  problems_.push_back(
      fmt::format("the log '{}' is damaged in the chunk at byte {}, whose records are lost.{}",
                  name_, position.offset, detail));
  if (problems_.size() > kMaxDamagedChunks) {
    throw Error(fmt::format(
        "cannot read the log '{}': more than {} of its chunks are damaged. Copy it again.", name_,
        kMaxDamagedChunks));
  }
}

void Reader::note_end() {
  at_end_ = true;
  const bool lacks_chunks = header_.finished
                                ? !saw_end_chunk_
                                : !stream_.is_compressed() && stream_.file_size() < header_.length;
  // A chunk that the process died while appending held nothing yet.
  const bool died_appending = !header_.finished && !stream_.is_compressed() && !lacks_chunks;
  if ((cut_ && !died_appending) || lacks_chunks) {
    problems_.push_back(fmt::format(
        "the log '{}' is truncated at byte {}; its whole records up to there were read.", name_,
        stream_.file_size()));
  }
  if (header_.write_error != 0) {
    problems_.push_back(fmt::format("the log '{}' is truncated: its recording stopped early ({}).",
                                    name_, std::strerror(header_.write_error)));
  }
}

}  // namespace hsarr::log
