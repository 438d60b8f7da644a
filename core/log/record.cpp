#include "core/log/record.h"

#include <xxhash.h>

namespace hsarr::log {

Hash hash_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.low64, hash.high64};
}

void append_piece(std::vector<Word>& words, Piece piece, std::string_view bytes) {
  const size_t tag = words.size();
  words.resize(tag + words_for_piece(bytes.size()));
  words[tag] = Word{bytes.size()} << 32 | static_cast<Word>(piece);
  bytes.copy(reinterpret_cast<char*>(words.data() + tag + 1), bytes.size());
}

std::optional<std::string_view> Record::find(Piece piece) const {
  for (std::span<const Word> rest = pieces; !rest.empty() && rest[0] != 0;) {
    const size_t length = rest[0] >> 32;
    if (words_for_piece(length) > rest.size()) break;
    if (static_cast<Piece>(rest[0]) == piece) {
      return std::string_view(reinterpret_cast<const char*>(rest.data() + 1), length);
    }
    rest = rest.subspan(words_for_piece(length));
  }
  return std::nullopt;
}

std::span<const model::RungPacket> Record::packets() const {
  const auto ring = as<event::PlainRing>();
  const std::optional<std::string_view> piece = ring ? ring->packets : find(Piece::packets);
  if (!piece) return {};
  return {reinterpret_cast<const model::RungPacket*>(piece->data()),
          piece->size() / sizeof(model::RungPacket)};
}

}  // namespace hsarr::log
