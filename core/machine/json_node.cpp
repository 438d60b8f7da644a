#include "core/machine/json_node.h"

#include <capnp/compat/json.h>
#include <capnp/message.h>
#include <fmt/core.h>
#include <kj/encoding.h>

#include <cmath>
#include <set>
#include <stdexcept>

#include "core/base/text.h"
#include "core/machine/json.h"

namespace hsarr::machine {
namespace {

enum class Syntax : uint8_t { valid, unfinished, wrong };

// Cap'n Proto 0.9 misreads `\u` escapes past ASCII, which is how Python writes such letters.
std::string with_letters_unescaped(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    std::u16string units;
    while (text.starts_with("\\u") && text.size() >= 6) {
      const uint64_t unit = parse_number(fmt::format("0x{}", text.substr(2, 4))).value_or(0);
      if (unit < 0x80) break;
      units += static_cast<char16_t>(unit);
      text.remove_prefix(6);
    }
    const std::string_view as_it_is = text.substr(0, text.starts_with('\\') ? 2 : text.find('\\'));
    plain.append(kj::decodeUtf16(kj::arrayPtr(units.data(), units.size())).cStr()).append(as_it_is);
    text.remove_prefix(as_it_is.size());
  }
  return plain;
}

Syntax decode(std::string_view text, capnp::MessageBuilder& storage) {
  try {
    capnp::JsonCodec().decodeRaw(kj::arrayPtr(text.data(), text.size()),
                                 storage.initRoot<capnp::JsonValue>());
    return Syntax::valid;
  } catch (const kj::Exception& error) {
    const std::string_view why = error.getDescription().cStr();
    return why.find("ends prematurely") == std::string_view::npos ? Syntax::wrong
                                                                  : Syntax::unfinished;
  }
}

// The codec does not say where it stopped: that is the first line at whose end it is already wrong.
size_t first_wrong_line(std::string_view text) {
  std::vector<size_t> ends;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\n') ends.push_back(at + 1);
  }
  const auto sound = [&](size_t end) {
    capnp::MallocMessageBuilder scratch;
    return decode(text.substr(0, end), scratch) != Syntax::wrong;
  };
  return std::partition_point(ends.begin(), ends.end(), sound) - ends.begin() + 1;
}

std::string_view view(capnp::Text::Reader text) { return {text.begin(), text.size()}; }

}  // namespace

JsonNode JsonNode::parse(std::string_view text, capnp::MessageBuilder& storage) {
  const std::string plain =
      with_letters_unescaped(text.substr(0, text.find_last_not_of(" \t\r\n") + 1));
  text = plain;
  const Syntax syntax = decode(text, storage);
  if (syntax == Syntax::unfinished) {
    throw std::runtime_error(
        fmt::format("line {}: the JSON ends before its brackets or quotes are closed. Was it cut?",
                    std::count(text.begin(), text.end(), '\n') + 1));
  }
  if (syntax == Syntax::wrong) {
    throw std::runtime_error(
        fmt::format("line {}: this is not JSON. Look for a missing or extra comma, a comment, or a "
                    "name without double quotes",
                    first_wrong_line(text)));
  }
  return {storage.getRoot<capnp::JsonValue>().asReader(), "", ""};
}

void JsonNode::fail(const std::string& message) const {
  throw std::runtime_error(path_.empty() ? message : path_ + ": " + message);
}

void JsonNode::fail_type(std::string_view expected) const {
  constexpr std::string_view kTypes[] = {"null",   "true or false", "a number", "a string",
                                         "a list", "an object",     "a call"};
  fail(fmt::format("expected {}, but found {}", expected, kTypes[value_.which()]));
}

bool JsonNode::boolean() const {
  if (!value_.isBoolean()) fail_type("true or false");
  return value_.getBoolean();
}

std::string_view JsonNode::text() const {
  if (!is_text()) fail_type("a string");
  return view(value_.getString());
}

uint64_t JsonNode::number(size_t bytes) const {
  std::optional<uint64_t> whole;
  if (is_text()) {
    whole = parse_number(text());
  } else if (!value_.isNumber()) {
    fail_type("a number");
  } else if (const double real = value_.getNumber(); real >= 0 && real == std::floor(real)) {
    if (real < static_cast<double>(kFirstInexactNumber)) {
      whole = static_cast<uint64_t>(real);
    } else if (bytes == sizeof(uint64_t)) {
      fail("JSON rounds a number this large; put its digits in quotes");
    }
  }
  if (!whole || *whole > largest_in(bytes)) {
    fail(fmt::format("expected a whole number from 0 to {}", largest_in(bytes)));
  }
  return *whole;
}

std::vector<JsonNode> JsonNode::items(size_t limit) const {
  if (!value_.isArray()) fail_type("a list");
  const auto list = value_.getArray();
  if (list.size() > limit)
    fail(fmt::format("it has {} items, and the limit is {}", list.size(), limit));
  std::vector<JsonNode> nodes;
  for (const auto item : list)
    nodes.push_back({item, fmt::format("{}[{}]", path_, nodes.size()), ""});
  return nodes;
}

JsonNode JsonNode::member(capnp::json::Value::Field::Reader field) const {
  const std::string_view key = view(field.getName());
  return {field.getValue(),
          fmt::format("{}{}{}", path_, path_.empty() ? "" : ".", key.substr(0, 80)),
          std::string(key)};
}

std::vector<JsonNode> JsonNode::members() const {
  if (!is_object()) fail_type("an object");
  std::vector<JsonNode> nodes;
  std::set<std::string> seen;
  for (const auto field : value_.getObject()) {
    nodes.push_back(member(field));
    if (!seen.insert(lower_case(nodes.back().key())).second) nodes.back().fail("it is given twice");
  }
  return nodes;
}

std::optional<JsonNode> JsonNode::find(std::string_view key) const {
  if (!is_object()) fail_type("an object");
  const std::string wanted = lower_case(key);
  for (const auto field : value_.getObject()) {
    if (lower_case(view(field.getName())) == wanted) return member(field);
  }
  return std::nullopt;
}

}  // namespace hsarr::machine
