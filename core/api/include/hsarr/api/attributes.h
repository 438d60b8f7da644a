// The attributes of the get_info functions, as data (attributes.def).
//
// An attribute's *value*, as logs and machines keep it, is the bytes that the runtime wrote; for
// text it is the characters alone, however the runtime hands them over.
#pragma once

#include <hsarr/api/types.h>

#include <string>

namespace hsarr::api {

// Whose attributes: one for each get_info function.
enum class Domain : uint8_t {
  none,
  system,
  agent,
  cache,
  region,
  pool,
  agent_pool,
  isa,
  wavefront,
  executable,
  symbol,
  code_object,
  code_symbol,
  program,
  queue,
  loaded_code_object,
};

enum class Shape : uint8_t {
  elements,         // `count` values of `type`
  padded_text,      // text, then zeros up to `count` bytes
  terminated_text,  // text and one NUL
  pointed_text,     // a pointer to text that the runtime owns
  counted_text,     // text with no NUL, as long as attribute number `count` says
};

struct AttributeInfo {
  Domain domain;
  std::string_view name;  // as in the headers
  uint32_t number;
  Shape shape;
  Type type;
  uint32_t count;

  // The size of a value whose shape is `elements`.
  size_t size() const { return size_t{info(type).size} * count; }
};

std::span<const AttributeInfo> attributes(Domain domain);
const AttributeInfo* find_attribute(Domain domain, uint32_t number);

// The value in a buffer that the runtime has just filled. `counted_length` is for counted text.
std::string_view read_attribute(const AttributeInfo& attribute, const void* buffer,
                                size_t counted_length = 0);

// Fills a caller's buffer as the runtime would, and never past the attribute's size. The caller of
// a pointed-text query keeps a pointer into `value`.
void write_attribute(const AttributeInfo& attribute, const std::string& value, void* buffer);

}  // namespace hsarr::api
