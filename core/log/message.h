// Chunks as flat arrays of words. Private to core/log, to keep Cap'n Proto out of its headers.
#pragma once

#include <capnp/any.h>
#include <capnp/serialize.h>
#include <hsarr.capnp.h>
#include <kj/debug.h>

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
inline std::string_view view_of(std::span<const Word> words) {
  return {reinterpret_cast<const char*>(words.data()), words.size_bytes()};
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

}  // namespace hsarr::log
