// Chunks as flat arrays of words. Private to core/log, to keep Cap'n Proto out of its headers.
#pragma once

#include <capnp/any.h>
#include <capnp/serialize.h>
#include <hsarr.capnp.h>
#include <kj/debug.h>

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/log/record.h"

namespace hsarr::log {

class ChunkReader {
 public:
  explicit ChunkReader(std::span<const Word> message, size_t most_bytes_visited = SIZE_MAX)
      : reader_(kj::arrayPtr(reinterpret_cast<const capnp::word*>(message.data()), message.size()),
                // Pointers that overlap cannot make a small message stand for a large one.
                {.traversalLimitInWords =
                     std::min(4 * message.size(), most_bytes_visited / sizeof(Word))}) {}

  schema::Chunk::Reader root() { return reader_.getRoot<schema::Chunk>(); }

 private:
  capnp::FlatArrayMessageReader reader_;
};

inline std::vector<Word> flatten(capnp::MessageBuilder& message) {
  std::vector<Word> words(capnp::computeSerializedSizeInWords(message));
  kj::ArrayOutputStream stream(kj::arrayPtr(words.data(), words.size()).asBytes());
  capnp::writeMessage(stream, message);
  return words;
}

inline std::string_view view_of(kj::ArrayPtr<const kj::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.begin()), bytes.size()};
}
inline capnp::Data::Reader data_of(std::string_view bytes) {
  return {reinterpret_cast<const kj::byte*>(bytes.data()), bytes.size()};
}

inline std::vector<Word> encode_blob(Hash hash, std::string_view bytes) {
  capnp::MallocMessageBuilder message(bytes.size() / sizeof(Word) + 16);
  auto blob = message.initRoot<schema::Chunk>().initBlob();
  blob.setHashLow(hash.low);
  blob.setHashHigh(hash.high);
  blob.setBytes(data_of(bytes));
  return flatten(message);
}

// The two lists of a Records chunk, where they lie in its message.
struct RecordLists {
  explicit RecordLists(schema::Records::Reader chunk);

  const RawRecord& operator[](size_t index) const {
    return *reinterpret_cast<const RawRecord*>(records + index * stride);
  }

  // Then trimming would cost more than the few zeros do.
  static constexpr size_t kFewRecords = 1024;
  bool is_nearly_full() const {
    return count > kFewRecords && ((*this)[count / 8 * 7].flags & RawRecord::kEntered) != 0;
  }

  const char* records = nullptr;
  size_t stride = 0;  // a later format may have longer records
  size_t count = 0;
  std::span<const Word> words;
};

inline RecordLists::RecordLists(schema::Records::Reader chunk) {
  const auto record_list = chunk.getRecords();
  const auto word_bytes = capnp::AnyList::Reader(chunk.getWords()).getRawBytes();
  words = {reinterpret_cast<const Word*>(word_bytes.begin()), word_bytes.size() / sizeof(Word)};
  if (record_list.size() == 0) return;
  const auto bytes = capnp::AnyList::Reader(record_list).getRawBytes();
  records = reinterpret_cast<const char*>(bytes.begin());
  stride = bytes.size() / record_list.size();
  count = record_list.size();
  KJ_REQUIRE(stride >= sizeof(RawRecord), "records are too short");
}

// Whose records a chunk holds, and the time from which the first one counts.
struct ChunkLabel {
  uint32_t thread;
  std::string_view lineage;
  uint64_t opened;

  // At most how many words of a chunk come before its records.
  size_t front_words() const { return 16 + lineage.size() / sizeof(Word); }
};
constexpr size_t kWordsOfARecord = sizeof(RawRecord) / sizeof(Word);

// A Records chunk, laid out in the caller's memory with its two lists still to be filled.
struct BlankChunk {
  // `room` holds zeros. Without `word_count`, the words take all of it that is left.
  BlankChunk(std::span<Word> room, const ChunkLabel& label, size_t record_count,
             std::optional<size_t> word_count = {}) {
    // Word 0 is the segment table of a message with one segment.
    capnp::FlatMessageBuilder builder(
        kj::arrayPtr(reinterpret_cast<capnp::word*>(room.data() + 1), room.size() - 1));
    const auto used = [&] { return 1 + builder.getSegmentsForOutput()[0].size(); };
    auto chunk = builder.initRoot<schema::Chunk>().initRecords();
    chunk.setThread(label.thread);
    label.lineage.copy(chunk.initLineage(label.lineage.size()).begin(), label.lineage.size());
    chunk.setOpened(label.opened);
    chunk.initRecords(record_count);
    const size_t first_word = used();
    chunk.initWords(word_count.value_or(room.size() - first_word));
    message = room.first(used());
    message[0] = Word{message.size() - 1} << 32;
    words = message.subspan(first_word);
    records = {reinterpret_cast<RawRecord*>(words.data()) - record_count, record_count};
  }

  std::span<Word> message;
  std::span<RawRecord> records;
  std::span<Word> words;
};

}  // namespace hsarr::log
