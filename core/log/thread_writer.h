// Appends one thread's records to a log.
//
// Between chunks this takes no lock, allocates nothing and makes no system call. A record is
// marked on entry, with its inputs, and completed in place when the call returns, so the log names
// the call that a process died in. Chunks start small and double, so that a short-lived thread
// costs little.
//
// A poll is written like any other call. If it turns out to repeat the record before it, and many
// have done so, that record counts it, and its own is taken back.
#pragma once

#include "core/log/log_file.h"

namespace hsarr::log {

class ThreadWriter {
  struct Chunk {
    OpenChunk open;
    size_t users = 1;  // its unfinished records, and the writer while it is the current chunk
  };

 public:
  // A record being written: arguments and input pieces, enter(), output pieces, then leave().
  struct Draft {
    RawRecord* record = nullptr;  // null if the log has stopped
    Word* next = nullptr;
    Word* end = nullptr;
    Chunk* chunk = nullptr;
    uint64_t start = 0;

    // Where a new piece's bytes go, or null if no room was set aside for it.
    char* add(Piece piece, size_t size) {
      if (words_for_piece(size) > static_cast<size_t>(end - next)) return nullptr;
      *next = Word{size} << 32 | static_cast<Word>(piece);
      auto* bytes = reinterpret_cast<char*>(next + 1);
      next += words_for_piece(size);
      return bytes;
    }
    bool add(Piece piece, std::string_view bytes) {
      char* to = add(piece, bytes.size());
      if (to) bytes.copy(to, bytes.size());
      return to != nullptr;
    }
  };

  ThreadWriter(LogFile& file, uint32_t thread, std::string lineage)
      : file_(file), thread_(thread), lineage_(std::move(lineage)) {}
  ~ThreadWriter() { release(chunk_); }
  ThreadWriter(const ThreadWriter&) = delete;
  ThreadWriter& operator=(const ThreadWriter&) = delete;

  LogFile& file() const { return file_; }

  uint64_t latest_start() const { return previous_start_; }

  // For a record of so many words, without a new chunk.
  bool has_room(size_t words) const {
    return record_ != records_end_ && words <= static_cast<size_t>(words_end_ - word_);
  }

  template <class Struct>
  bool has_room_for(const Struct& event) const {
    return has_room(event::arguments_of(event).size() + piece_words_of(event));
  }
  // Empty if the chunk has fewer so far.
  std::span<const Word> latest_words(size_t count) const {
    const bool has_them = chunk_ && count <= static_cast<size_t>(word_ - chunk_->open.words.data());
    return has_them ? std::span(word_ - count, count) : std::span<Word>();
  }

  bool can_add(size_t words) const { return !file_.stopped() && has_room(words); }

  Draft begin(uint16_t entry, std::span<const Word> args, size_t piece_words) {
    const size_t words = args.size() + piece_words;
    if (file_.stopped() || (!has_room(words) && !open_chunk(words))) return {};
    return begin_in_room(entry, args, piece_words);
  }
  // After can_add().
  Draft begin_in_room(uint16_t entry, std::span<const Word> args, size_t piece_words) {
    const size_t words = args.size() + piece_words;
    Draft draft{record_++, word_, word_ + words, chunk_};
    // The processor fetches ahead by itself only within a page.
    __builtin_prefetch(record_ + kRecordsAhead, 1);
    __builtin_prefetch(word_ + kWordsAhead, 1);
    ++chunk_->users;
    word_ += words;
    draft.record->entry = entry;
    draft.record->word_count = words;
    for (const Word arg : args) *draft.next++ = arg;
    return draft;
  }

  // No other record may begin between a record's begin() and its enter().
  void enter(Draft& draft, size_t depth, uint8_t owner_flags) {
    enter_at(file_.now(), draft, depth, owner_flags);
  }
  void enter_at(uint64_t time, Draft& draft, size_t depth, uint8_t owner_flags) {
    draft.start = std::max(time, previous_start_);
    draft.record->since_previous = draft.start - previous_start_;
    previous_start_ = draft.start;
    draft.record->depth = depth < UINT8_MAX ? depth : UINT8_MAX;
    set_flags(draft, RawRecord::kEntered | owner_flags);
  }

  uint64_t end_of(const Draft& draft) const {
    return std::max(file_.clock().about_now(), draft.start);
  }

  // `how` is kReturned or kThrew.
  static void leave(const Draft& draft, uint64_t end, RawRecord::Flag how, Word result) {
    draft.record->duration = end - draft.start;
    draft.record->result = result;
    set_flags(draft, draft.record->flags | how);
    release(draft.chunk);
  }

  // In place of begin() and leave(), for a call that only looks at a value.
  Draft begin_poll(uint16_t entry, std::span<const Word> args) {
    return begin(entry, args, words_for_a_poll());
  }
  size_t words_for_a_poll() const {
    return repeats_ >= kRepeatsKeptApart ? words_for_piece(sizeof(Word)) : 0;
  }
  void leave_poll(Draft& draft, uint64_t end, Word result) {
    repeats_ = repeats_the_record_before(draft, result) ? repeats_ + 1 : 0;
    if (repeats_ <= kRepeatsKeptApart) return leave(draft, end, RawRecord::kReturned, result);
    fold(draft, end, result);
  }
  // Keeps the next poll out of the record before it.
  void end_run_of_polls() { repeats_ = 0; }

  template <class Struct>
  void add_event(const Struct& event) {
    add_event_at(file_.now(), event);
  }
  // For one that only says more about the record before it.
  template <class Struct>
  void add_detail(const Struct& event) {
    add_event_at(previous_start_, event);
  }
  template <class Struct>
  void add_event_at(uint64_t time, const Struct& event) {
    Draft draft =
        begin(entry_of(Struct::kLayout.event), event::arguments_of(event), piece_words_of(event));
    if (!draft.record) return;
    event::for_each_piece(event, [&](size_t position, std::string_view bytes) {
      draft.add(input_of(position), bytes);
    });
    enter_at(time, draft, 0, 0);
    leave(draft, draft.start, RawRecord::kReturned, 0);
  }

 private:
  static constexpr uint64_t kRepeatsKeptApart = 15;
  static constexpr size_t kRecordsAhead = 16;
  static constexpr size_t kWordsAhead = 64;

  template <class Struct>
  static size_t piece_words_of(const Struct& event) {
    size_t words = 0;
    event::for_each_piece(
        event, [&](size_t, std::string_view bytes) { words += words_for_piece(bytes.size()); });
    return words;
  }
  bool repeats_the_record_before(const Draft& draft, Word result) const {
    const RawRecord& poll = *draft.record;
    const bool is_latest = draft.chunk == chunk_ && draft.record + 1 == record_;
    if (!is_latest || draft.record == chunk_->open.records.data()) return false;
    const RawRecord& before = draft.record[-1];
    const Word* args = draft.end - poll.word_count;
    return before.entry == poll.entry && before.depth == poll.depth && before.result == result &&
           (before.flags & ~RawRecord::kFolded) == (poll.flags | RawRecord::kReturned) &&
           std::equal(args, static_cast<const Word*>(draft.next), args - before.word_count);
  }
  void fold(Draft& draft, uint64_t end, Word result);
  void take_back(const Draft& draft);
  static void set_flags(const Draft& draft, unsigned flags) {
    std::atomic_ref(draft.record->flags).store(flags, std::memory_order_release);
  }
  static void release(Chunk* chunk) {
    if (chunk && --chunk->users == 0) delete chunk;
  }
  bool open_chunk(size_t words_needed);

  LogFile& file_;
  RawRecord* record_ = nullptr;
  RawRecord* records_end_ = nullptr;
  Word* word_ = nullptr;
  Word* words_end_ = nullptr;
  uint64_t previous_start_ = 0;
  Chunk* chunk_ = nullptr;
  uint64_t repeats_ = 0;  // of the latest poll
  uint32_t thread_;
  std::string lineage_;
  size_t next_chunk_bytes_ = 2048;
};

}  // namespace hsarr::log
