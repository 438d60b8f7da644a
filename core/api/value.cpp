#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hsarr/api/value.h>

namespace hsarr::api {
namespace {

using Form = Value::Form;

Value as_symbol(std::string text) { return {Form::symbol, std::move(text)}; }
Value hexadecimal(Word word) { return as_symbol(fmt::format("{:#x}", word)); }

Value decode_struct(const TypeInfo& type, std::string_view bytes, const Namer& namer) {
  Value record{Form::record};
  for (const Field& field : type.fields) {
    const size_t size = size_t{info(field.type).size} * field.count;
    if (field.offset + size > bytes.size()) break;
    const std::string_view raw = bytes.substr(field.offset, size);
    record.items.push_back(field.count == 1 ? decode(field.type, raw, namer)
                                            : decode_array(field.type, raw, namer));
    record.items.back().name = field.name;
  }
  return record;
}

// The length of the UTF-8 sequence that starts `text`, or 0 if it is invalid or a control.
size_t printable_length(std::string_view text) {
  const auto byte = [&](size_t at) { return static_cast<unsigned char>(text[at]); };
  if (byte(0) < 0x80) return byte(0) >= 0x20 && byte(0) != 0x7f ? 1 : 0;
  const size_t length = byte(0) >= 0xf0 ? 4 : byte(0) >= 0xe0 ? 3 : 2;
  if (byte(0) < 0xc2 || byte(0) > 0xf4 || length > text.size()) return 0;
  uint32_t code = byte(0) & (0x7fU >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte(i) & 0x3f);
  }
  constexpr uint32_t kLowest[] = {0, 0, 0xa0, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  // These reorder or break the text around them, so that a terminal shows what is not there.
  const bool is_control = code == 0x61c || code == 0x200e || code == 0x200f ||
                          (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return code >= kLowest[length] && code <= 0x10ffff && !surrogate && !is_control ? length : 0;
}

}  // namespace

Value decode(Type type, std::string_view bytes, const Namer& namer) {
  if (type == Type::packet) type = packet_layout(bytes);
  if (info(type).category == Category::structure) return decode_struct(info(type), bytes, namer);
  return decode_word(type, load<Word>(bytes.substr(0, info(type).size)), namer);
}

Value decode_array(Type type, std::string_view bytes, const Namer& namer) {
  const TypeInfo& element = info(type);
  if (element.category == Category::text) return {Form::text, std::string(bytes)};
  if (element.category == Category::bytes || element.size == 0) {
    const std::span raw(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    return as_symbol(fmt::format("{:02x}", fmt::join(raw, "")));
  }
  Value list{Form::list};
  for (size_t at = 0; at + element.size <= bytes.size(); at += element.size) {
    list.items.push_back(decode(type, bytes.substr(at, element.size), namer));
  }
  return list;
}

Value decode_word(Type type, Word word, const Namer& namer) {
  const TypeInfo& described = info(type);
  if (described.size == 0) return {};
  const bool narrow = described.size < sizeof word;
  if (narrow) word &= (Word{1} << 8 * described.size) - 1;
  if (type == Type::file) return decode_word(Type::i32, word);
  switch (described.category) {
    case Category::unsigned_number:
      return {Form::literal, fmt::to_string(word)};
    case Category::signed_number:
      return {Form::literal,
              fmt::to_string(narrow ? static_cast<int32_t>(word) : static_cast<int64_t>(word))};
    case Category::boolean:
      return {Form::literal, word ? "true" : "false"};
    case Category::enumeration:
      return as_symbol(enum_name(type, word));
    case Category::handle:
    case Category::address:
    case Category::opaque:
      if (word == 0) return {};
      if (namer && described.category != Category::opaque) {
        if (std::string name = namer(type, word); !name.empty()) return as_symbol(std::move(name));
      }
      return hexadecimal(word);
    default:
      return hexadecimal(word);
  }
}

Value decode_attribute(const AttributeInfo& attribute, std::string_view value, const Namer& namer) {
  const bool single = attribute.shape == Shape::elements && attribute.count == 1;
  return single ? decode(attribute.type, value, namer) : decode_array(attribute.type, value, namer);
}

std::string to_text(const Value& value) {
  switch (value.form) {
    case Form::null:
      return "null";
    case Form::literal:
    case Form::symbol:
      return printable(value.text);
    case Form::text:
      return '"' + printable(value.text) + '"';
    case Form::list:
    case Form::record:
      break;
  }
  const bool record = value.form == Form::record;
  std::string text(1, record ? '{' : '[');
  for (const Value& item : value.items) {
    if (text.size() > 1) text += ", ";
    if (record) text += printable(item.name) + '=';
    text += to_text(item);
  }
  return text + (record ? '}' : ']');
}

std::string enum_name(Type type, Word value) {
  for (const Enumerator& enumerator : info(type).enumerators) {
    if (enumerator.value == value) return fmt::format("{}{}", info(type).prefix, enumerator.name);
  }
  return fmt::format("{:#x}", value);
}

std::string attribute_name(Domain domain, uint32_t number) {
  const AttributeInfo* attribute = find_attribute(domain, number);
  return attribute ? std::string(attribute->name) : fmt::format("{:#x}", number);
}

std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    if (length > 0) {
      safe += text.substr(0, length);
    } else {
      safe += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    }
    text.remove_prefix(length > 0 ? length : 1);
  }
  return safe;
}

}  // namespace hsarr::api
