// JSON for decoded values. Cap'n Proto's codec holds numbers as doubles, so it only quotes strings
// here, and 64-bit integers stay exact.
#pragma once

#include <hsarr/api/value.h>

namespace hsarr::cli {

// Control characters and invalid UTF-8 become the visible escapes of api::printable.
std::string json_string(std::string_view text);
std::string to_json(const api::Value& value);

// Its keys are ours, and need no escapes.
class JsonObject {
 public:
  JsonObject& json(std::string_view key, std::string_view value);
  JsonObject& text(std::string_view key, std::string_view value) {
    return json(key, json_string(value));
  }
  JsonObject& number(std::string_view key, uint64_t value) {
    return json(key, std::to_string(value));
  }
  // Empty text, or 0, is null.
  JsonObject& text_or_null(std::string_view key, std::string_view value) {
    return value.empty() ? json(key, "null") : text(key, value);
  }
  JsonObject& number_or_null(std::string_view key, uint64_t value) {
    return value == 0 ? json(key, "null") : number(key, value);
  }
  JsonObject& flag(std::string_view key, bool value) { return json(key, value ? "true" : "false"); }

  std::string str() const { return '{' + members_ + '}'; }

 private:
  std::string members_;
};

template <class Items, class ToJson>
std::string json_list(const Items& items, const ToJson& item_to_json) {
  std::string json = "[";
  for (const auto& item : items) json += (json.size() > 1 ? "," : "") + item_to_json(item);
  return json + ']';
}

}  // namespace hsarr::cli
