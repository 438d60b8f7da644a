#include <hsarr/api/attributes.h>

#include <algorithm>
#include <array>

namespace hsarr::api {
namespace {

using enum Type;

struct Layout {
  Shape shape;
  Type type = character;
  uint32_t count = 0;
};

constexpr Layout one(Type type) { return {Shape::elements, type, 1}; }
constexpr Layout array(Type type, uint32_t count) { return {Shape::elements, type, count}; }
constexpr Layout padded_text(uint32_t bytes) { return {Shape::padded_text, character, bytes}; }
constexpr Layout terminated_text() { return {Shape::terminated_text}; }
constexpr Layout pointed_text() { return {Shape::pointed_text}; }
constexpr Layout counted_text(uint32_t length) { return {Shape::counted_text, character, length}; }

// Grouped by domain, in the order of that enumeration.
constexpr AttributeInfo kAttributes[] = {
#define HSARR_ATTRIBUTE(domain, name, number, layout) \
  {Domain::domain, #name, number, (layout).shape, (layout).type, (layout).count},
#include <hsarr/api/attributes.def>
};
constexpr bool precedes(const AttributeInfo& a, const AttributeInfo& b) {
  return a.domain < b.domain;
}
static_assert(std::is_sorted(std::begin(kAttributes), std::end(kAttributes), precedes));

constexpr size_t kDomainCount = static_cast<size_t>(Domain::loaded_code_object) + 1;

// Queries are most of a typical program's calls, so finding an attribute is one table look-up.
// Attribute numbers come in a few short runs (0, 0x200, 0x3000, 0xa000, 0xa100).
constexpr size_t kBuckets = 256;
constexpr size_t bucket_of(uint32_t number) {
  return (number + (number >> 8 & 3) * 32 + (number >> 12) * 16) % kBuckets;
}

constexpr auto kPositions = [] {
  std::array<std::array<uint16_t, kBuckets>, kDomainCount> positions{};
  for (size_t i = 0; i < std::size(kAttributes); ++i) {
    auto& buckets = positions[static_cast<size_t>(kAttributes[i].domain)];
    size_t bucket = bucket_of(kAttributes[i].number);
    while (buckets[bucket] != 0) bucket = (bucket + 1) % kBuckets;
    buckets[bucket] = i + 1;
  }
  return positions;
}();

}  // namespace

std::span<const AttributeInfo> attributes(Domain domain) {
  const auto [first, last] = std::equal_range(std::begin(kAttributes), std::end(kAttributes),
                                              AttributeInfo{domain}, precedes);
  return {first, last};
}

const AttributeInfo* find_attribute(Domain domain, uint32_t number) {
  const auto& buckets = kPositions[static_cast<size_t>(domain)];
  for (size_t at = bucket_of(number); buckets[at] != 0; at = (at + 1) % kBuckets) {
    if (kAttributes[buckets[at] - 1].number == number) return &kAttributes[buckets[at] - 1];
  }
  return nullptr;
}

std::string_view read_attribute(const AttributeInfo& attribute, const void* buffer,
                                size_t counted_length) {
  const auto* bytes = static_cast<const char*>(buffer);
  switch (attribute.shape) {
    case Shape::elements:
      return {bytes, attribute.size()};
    case Shape::padded_text:
      return {bytes, strnlen(bytes, attribute.count)};
    case Shape::terminated_text:
      return bytes;
    case Shape::pointed_text: {
      const auto* text = load<const char*>({bytes, sizeof(const char*)});
      return text ? text : "";
    }
    case Shape::counted_text:
      return {bytes, counted_length};
  }
  return {};
}

void write_attribute(const AttributeInfo& attribute, const std::string& value, void* buffer) {
  auto* bytes = static_cast<char*>(buffer);
  switch (attribute.shape) {
    case Shape::elements:
      value.copy(bytes, attribute.size());
      break;
    case Shape::padded_text: {
      constexpr size_t kLongestName = 63;  // callers provide 64 bytes
      std::memset(bytes, 0, attribute.count);
      bytes[value.copy(bytes, kLongestName)] = '\0';
      break;
    }
    case Shape::terminated_text:
      bytes[value.copy(bytes, value.size())] = '\0';
      break;
    case Shape::pointed_text:
      bytes_of(value.c_str()).copy(bytes, sizeof(const char*));
      break;
    case Shape::counted_text:
      value.copy(bytes, value.size());
      break;
  }
}

}  // namespace hsarr::api
