// As much of MessagePack as kernel metadata needs: a cursor that the caller steers, so that it
// builds no tree, never recurses, and throws Malformed instead of passing the end.
#pragma once

#include <cstdint>
#include <string_view>

namespace hsarr::code {

class MessagePack {
 public:
  explicit MessagePack(std::string_view bytes) : rest_(bytes) {}

  // These two return how many pairs or elements follow.
  uint64_t map() { return expect(Kind::map); }
  uint64_t array() { return expect(Kind::array); }

  std::string_view text() { return take(expect(Kind::text)); }
  uint64_t number() { return expect(Kind::number); }
  bool boolean() { return expect(Kind::boolean) != 0; }

  // Passes one value, with all that it contains.
  void skip();

 private:
  enum class Kind : uint8_t { map, array, text, number, boolean, other };
  struct Head {
    Kind kind;
    uint64_t value;  // for text and other kinds, how many bytes follow
  };

  Head head();
  uint64_t expect(Kind kind);
  std::string_view take(uint64_t size);
  uint64_t big_endian(uint64_t size);

  std::string_view rest_;
};

}  // namespace hsarr::code
