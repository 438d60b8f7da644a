#include "core/machine/json_node.h"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <set>
#include <stdexcept>

#include "core/base/text.h"
#include "core/machine/json.h"

namespace hsarr::machine {

JsonNode JsonNode::parse(std::string_view text) {
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  try {
    return {std::make_shared<const Value>(Value::parse(text)), "", ""};
  } catch (const Value::parse_error& error) {
    const std::string_view before = text.substr(0, error.byte - 1);
    // The library's message is "WHERE - CAUSE; MORE", and the last part can be as long as the file.
    std::string_view cause = error.what();
    take_until(cause, '-');
    throw std::runtime_error(fmt::format(
        "line {}: {}", std::ranges::count(before, '\n') + 1,
        error.byte > text.size()
            ? "the JSON ends before its brackets or quotes are closed. Was it cut?"
            : fmt::format("this is not JSON in UTF-8 ({}). Look for a missing or extra comma, a "
                          "comment, or a name without double quotes",
                          trimmed(take_until(cause, ';')))));
  } catch (const Value::out_of_range&) {
    throw std::runtime_error("it has a number of more than 308 digits. Look for a stray exponent");
  }
}

void JsonNode::fail(const std::string& message) const {
  throw std::runtime_error(path_.empty() ? message : path_ + ": " + message);
}

void JsonNode::fail_type(std::string_view expected) const {
  const char* found = is_null()              ? "null"
                      : is_text()            ? "a string"
                      : is_object()          ? "an object"
                      : value_->is_array()   ? "a list"
                      : value_->is_boolean() ? "true or false"
                                             : "a number";
  fail(fmt::format("expected {}, but found {}", expected, found));
}

bool JsonNode::is_null() const { return value_->is_null(); }
bool JsonNode::is_text() const { return value_->is_string(); }
bool JsonNode::is_object() const { return value_->is_object(); }

bool JsonNode::boolean() const {
  if (!value_->is_boolean()) fail_type("true or false");
  return value_->get<bool>();
}

std::string_view JsonNode::text() const {
  if (!is_text()) fail_type("a string");
  return value_->get_ref<const std::string&>();
}

uint64_t JsonNode::number(size_t bytes) const {
  std::optional<uint64_t> whole;
  if (is_text()) {
    whole = parse_number(text());
  } else if (!value_->is_number()) {
    fail_type("a number");
  } else if (const auto real = value_->get<double>(); real >= 0 && real == std::floor(real)) {
    if (real < static_cast<double>(kFirstInexactNumber)) {
      whole = static_cast<uint64_t>(real);
    } else if (bytes == sizeof(uint64_t)) {
      fail("many programs round a JSON number this large; put its digits in quotes");
    }
  }
  if (!whole || *whole > largest_in(bytes)) {
    fail(fmt::format("expected a whole number from 0 to {}", largest_in(bytes)));
  }
  return *whole;
}

std::vector<JsonNode> JsonNode::items(size_t limit) const {
  if (!value_->is_array()) fail_type("a list");
  if (value_->size() > limit)
    fail(fmt::format("it has {} items, and the limit is {}", value_->size(), limit));
  std::vector<JsonNode> nodes;
  for (const Value& item : *value_)
    nodes.push_back({{value_, &item}, fmt::format("{}[{}]", path_, nodes.size()), ""});
  return nodes;
}

JsonNode JsonNode::member(const std::string& key, const Value& value) const {
  return {{value_, &value},
          fmt::format("{}{}{}", path_, path_.empty() ? "" : ".", key.substr(0, 80)),
          key};
}

std::vector<JsonNode> JsonNode::members() const {
  if (!is_object()) fail_type("an object");
  std::vector<JsonNode> nodes;
  std::set<std::string> seen;
  for (const auto& [key, value] : value_->get_ref<const Value::object_t&>()) {
    nodes.push_back(member(key, value));
    if (!seen.insert(lower_case(key)).second) nodes.back().fail("it is given twice");
  }
  return nodes;
}

std::optional<JsonNode> JsonNode::find(std::string_view key) const {
  if (!is_object()) fail_type("an object");
  const std::string wanted = lower_case(key);
  for (const auto& [name, value] : value_->get_ref<const Value::object_t&>()) {
    if (lower_case(name) == wanted) return member(name, value);
  }
  return std::nullopt;
}

}  // namespace hsarr::machine
