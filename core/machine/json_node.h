// A value in a JSON text that knows its path, so that every complaint says where it applies.
#pragma once

#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

namespace hsarr::machine {

class JsonNode {
 public:
  // A syntax error is reported with its line.
  static JsonNode parse(std::string_view text);

  // Throws std::runtime_error, as do the functions below when the value has another type.
  [[noreturn]] void fail(const std::string& message) const;

  const std::string& key() const { return key_; }  // as written, if it is an object's member
  bool is_null() const;
  bool is_text() const;
  bool is_object() const;

  bool boolean() const;
  std::string_view text() const;
  // A number, or a string of digits, that fits in so many bytes.
  uint64_t number(size_t bytes) const;
  std::vector<JsonNode> items(size_t limit) const;
  std::vector<JsonNode> members() const;
  std::optional<JsonNode> find(std::string_view key) const;  // in any letter case

 private:
  // An object keeps a key that is given twice, so that members() can complain of it.
  template <class Key, class Member, class... Unused>
  struct Members : std::multimap<Key, Member, std::less<>> {
    Member& operator[](const Key& key) { return this->emplace(key, nullptr)->second; }
  };
  using Value = nlohmann::basic_json<Members>;

  JsonNode(std::shared_ptr<const Value> value, std::string path, std::string key)
      : value_(std::move(value)), path_(std::move(path)), key_(std::move(key)) {}
  [[noreturn]] void fail_type(std::string_view expected) const;
  JsonNode member(const std::string& key, const Value& value) const;

  std::shared_ptr<const Value> value_;  // keeps the whole document alive
  std::string path_;
  std::string key_;
};

}  // namespace hsarr::machine
