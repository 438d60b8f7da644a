#include "core/code/message_pack.h"

#include "core/code/parts.h"

namespace hsarr::code {

std::string_view MessagePack::take(uint64_t size) {
  require(size <= rest_.size(), "its kernel metadata is cut short");
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

uint64_t MessagePack::big_endian(uint64_t size) {
  uint64_t value = 0;
  for (const char byte : take(size)) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

MessagePack::Head MessagePack::head() {
  const uint64_t tag = big_endian(1);
  // Tags come in runs, in which each has a field twice as wide as the one before.
  const auto width = [tag](uint64_t first_tag, uint64_t first) {
    return first << (tag - first_tag);
  };
  if (tag <= 0x7f) return {Kind::number, tag};
  if (tag <= 0x8f) return {Kind::map, tag & 0xf};
  if (tag <= 0x9f) return {Kind::array, tag & 0xf};
  if (tag <= 0xbf) return {Kind::text, tag & 0x1f};
  require(tag != 0xc1, "its kernel metadata is not MessagePack");
  if (tag == 0xc0) return {Kind::other, 0};  // nil
  if (tag <= 0xc3) return {Kind::boolean, tag & 1};
  if (tag <= 0xc6) return {Kind::other, big_endian(width(0xc4, 1))};      // binary
  if (tag <= 0xc9) return {Kind::other, big_endian(width(0xc7, 1)) + 1};  // extension
  if (tag <= 0xcb) return {Kind::other, width(0xca, 4)};                  // floating point
  if (tag <= 0xcf) return {Kind::number, big_endian(width(0xcc, 1))};
  if (tag <= 0xd3) return {Kind::other, width(0xd0, 1)};      // signed
  if (tag <= 0xd8) return {Kind::other, width(0xd4, 1) + 1};  // extension of a fixed size
  if (tag <= 0xdb) return {Kind::text, big_endian(width(0xd9, 1))};
  if (tag <= 0xdd) return {Kind::array, big_endian(width(0xdc, 2))};
  if (tag <= 0xdf) return {Kind::map, big_endian(width(0xde, 2))};
  return {Kind::other, 0};  // small and negative
}

uint64_t MessagePack::expect(Kind kind) {
  const Head found = head();
  require(found.kind == kind, "a value in its kernel metadata has the wrong type");
  return found.value;
}

void MessagePack::skip() {
  for (uint64_t pending = 1; pending > 0; --pending) {
    require(pending <= rest_.size(), "its kernel metadata is cut short");
    const Head found = head();
    if (found.kind == Kind::map) pending += 2 * found.value;
    if (found.kind == Kind::array) pending += found.value;
    if (found.kind == Kind::text || found.kind == Kind::other) take(found.value);
  }
}

}  // namespace hsarr::code
