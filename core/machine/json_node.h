// A value in a JSON text that knows its path, so that every complaint says where it applies.
#pragma once

#include <capnp/compat/json.capnp.h>

#include <optional>
#include <string>
#include <vector>

namespace hsarr::machine {

class JsonNode {
 public:
  // The node lives as long as `storage`. A syntax error is reported with its line.
  static JsonNode parse(std::string_view text, capnp::MessageBuilder& storage);

  // Throws std::runtime_error, as do the functions below when the value has another type.
  [[noreturn]] void fail(const std::string& message) const;

  const std::string& key() const { return key_; }  // as written, if it is an object's member
  bool is_null() const { return value_.isNull(); }
  bool is_text() const { return value_.isString(); }
  bool is_object() const { return value_.isObject(); }

  bool boolean() const;
  std::string_view text() const;
  // A number, or a string of digits, that fits in so many bytes.
  uint64_t number(size_t bytes) const;
  std::vector<JsonNode> items(size_t limit) const;
  std::vector<JsonNode> members() const;
  std::optional<JsonNode> find(std::string_view key) const;  // in any letter case

 private:
  JsonNode(capnp::json::Value::Reader value, std::string path, std::string key)
      : value_(value), path_(std::move(path)), key_(std::move(key)) {}
  [[noreturn]] void fail_type(std::string_view expected) const;
  JsonNode member(capnp::json::Value::Field::Reader field) const;

  capnp::json::Value::Reader value_;
  std::string path_;
  std::string key_;
};

}  // namespace hsarr::machine
