// One record, as the writer stores it and as the reader hands it out.
//
// A record's words are its arguments, one each, followed by *pieces*: the data behind pointers.
// A piece is a tag word and then its bytes, padded to a word. A tag of 0 ends the pieces early,
// since room for outputs is set aside on entry and need not all be used.
#pragma once

#include <array>
#include <stdexcept>
#include <string>

#include "core/api/args.h"
#include "core/log/entries.h"
#include "core/model/packet.h"

namespace hsarr::log {

using api::Word;

// A log that cannot be written or read. The message names the cause and the remedy.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The data section of the schema's Record. Both hot paths use it in place of the generated
// accessors; a test holds the two together.
struct RawRecord {
  enum Flag : uint8_t {
    kEntered = 1,
    kReturned = 2,
    kThrew = 4,
    kByTool = 8,
    kFolded = 16,
    kBeneathTools = 32
  };
  static constexpr uint8_t kThroughSavedPointer = kByTool | kBeneathTools;

  uint8_t flags;
  uint8_t depth;
  uint16_t entry;
  uint32_t word_count;
  uint64_t since_previous;
  uint64_t duration;
  uint64_t result;
};

// What a piece holds: the low 32 bits of its tag. The high 32 are its length in bytes.
enum class Piece : uint32_t {
  first_input = 1,      // plus a parameter's index
  first_output = 0x41,  // the same
  packets = 0x81,       // RungPackets, on a store to a doorbell
  doorbell = 0x82,      // the signal handle of each new queue
  repeat = 0x83,        // a word: how many identical polls a folded record stands for
};
constexpr uint64_t kMaxRepeat = 1 << 24;
constexpr Piece input_of(size_t param) {
  return static_cast<Piece>(static_cast<size_t>(Piece::first_input) + param);
}
constexpr Piece output_of(size_t param) {
  return static_cast<Piece>(static_cast<size_t>(Piece::first_output) + param);
}
constexpr size_t words_for_piece(size_t bytes) { return 1 + (bytes + 7) / 8; }

void append_piece(std::vector<Word>& words, Piece piece, std::string_view bytes);

// Large data is stored in blobs, and its piece holds its size and then each blob's hash.
struct Hash {
  uint64_t low = 0;
  uint64_t high = 0;

  auto operator<=>(const Hash&) const = default;
};
constexpr size_t kBlobBytes = 1 << 20;
Hash hash_of(std::string_view bytes);
constexpr size_t content_piece_bytes(size_t size) {
  return sizeof(uint64_t) + (size / kBlobBytes + 1) * sizeof(Hash);
}

// Where some of a write event's bytes go, counted from the event's offset.
struct Run {
  uint32_t offset;
  uint32_t size;
};
// The first byte of a write event's runs, and of its bytes. The data follows, or a blob's Hash.
constexpr char kInline = 0;
constexpr char kInBlob = 1;

inline std::string_view view_of(std::span<const Word> words) {
  return {reinterpret_cast<const char*>(words.data()), words.size_bytes()};
}

template <class T, class Allocator>
std::string_view bytes_of_all(const std::vector<T, Allocator>& items) {
  return {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(T)};
}

template <class T>
std::vector<T> items_of(std::string_view bytes) {
  std::vector<T> items(bytes.size() / sizeof(T));
  bytes.copy(reinterpret_cast<char*>(items.data()), items.size() * sizeof(T));
  return items;
}

// A record that has been read. Its views last until the reader moves on.
struct Record {
  const Entry* entry = nullptr;
  uint64_t number = 0;  // calls count from 1; anything else has the latest call's number
  // A run of identical polls is one record, from the first one's start to the last one's end. It
  // has the first one's number, and the next call's number is higher by this much.
  uint32_t repeat = 1;
  uint32_t thread = 0;
  std::string_view lineage;
  uint8_t flags = 0;
  uint8_t depth = 0;
  uint64_t start = 0;
  uint64_t end = 0;
  Word result = 0;
  std::span<const Word> args;
  std::span<const Word> pieces;

  const api::FunctionInfo& info() const { return entry->info; }
  bool is_call() const { return entry->kind == EntryKind::call; }
  bool returned() const { return (flags & RawRecord::kReturned) != 0; }
  bool threw() const { return (flags & RawRecord::kThrew) != 0; }
  bool by_tool() const { return (flags & RawRecord::kByTool) != 0; }
  bool is_beneath_tools() const { return (flags & RawRecord::kBeneathTools) != 0; }
  bool succeeded() const { return returned() && info().succeeded(result); }

  std::optional<std::string_view> find(Piece piece) const;
  // Empty if the piece is absent.
  std::string_view bytes(Piece piece) const { return find(piece).value_or(""); }
  std::span<const model::RungPacket> packets() const;

  // Of a call or callback, by the name of a parameter that it has. Absent data is empty.
  Word arg(std::string_view name) const { return args[api::position_of(info(), name)]; }
  // The first argument, which is the object that the call is about. A damaged log may lack it.
  Word subject() const { return args.empty() ? 0 : args.front(); }
  std::string_view input(std::string_view name) const {
    return bytes(input_of(api::position_of(info(), name)));
  }
  std::string_view output(std::string_view name) const {
    return bytes(output_of(api::position_of(info(), name)));
  }

  // The event, if this is one of that type.
  template <class Struct>
  std::optional<Struct> as() const {
    if (entry->event != Struct::kLayout.event) return std::nullopt;
    Struct event{};
    event::for_each_field<Struct>([&](size_t position, const auto& field) {
      auto& value = event.*field.member;
      if constexpr (std::decay_t<decltype(field)>::kIsPiece) {
        value = bytes(input_of(position));
      } else {
        value = static_cast<std::decay_t<decltype(value)>>(args[position]);
      }
    });
    return event;
  }
};

}  // namespace hsarr::log
