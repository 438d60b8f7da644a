// Turns raw arguments into values that people can read: enumerators by name, objects by stable
// name, structs by field.
#pragma once

#include <hsarr/api/catalog.h>

#include <functional>
#include <string>
#include <vector>

namespace hsarr::api {

struct Value {
  enum class Form : uint8_t {
    null,
    literal,  // a number, true or false
    symbol,   // an enumerator, an object's name or hexadecimal digits
    text,     // somebody's string, as raw bytes
    list,
    record,
  };

  Form form = Form::null;
  std::string text;
  std::vector<Value> items;
  std::string_view name;  // set on the items of a record

  bool operator==(const Value&) const = default;
};

// Names a handle (`gpu0`, `signal#7`) or an address (`alloc#3+0x40`); empty if it is not known.
using Namer = std::function<std::string(Type type, Word value)>;

// One element. A struct that is cut short loses its last fields.
Value decode(Type type, std::string_view bytes, const Namer& namer = {});
Value decode_array(Type type, std::string_view bytes, const Namer& namer = {});
Value decode_word(Type type, Word word, const Namer& namer = {});
Value decode_attribute(const AttributeInfo& attribute, std::string_view value,
                       const Namer& namer = {});

// One line, safe to print on a terminal.
std::string to_text(const Value& value);

// `HSA_STATUS_ERROR_INVALID_AGENT`, or the number if the type has no such enumerator.
std::string enum_name(Type type, Word value);
std::string attribute_name(Domain domain, uint32_t number);

// Text from a log, a file or a user, with control characters and invalid UTF-8 written as escapes.
std::string printable(std::string_view text);

}  // namespace hsarr::api
