#include "cli/json.h"

#include <capnp/compat/json.h>

namespace hsarr::cli {

std::string json_string(std::string_view text) {
  const std::string safe = api::printable(text);
  if (safe.find_first_of("\"\\") == std::string::npos) return '"' + safe + '"';
  static const capnp::JsonCodec codec;
  return codec.encode(capnp::Text::Reader(safe), capnp::Type(capnp::schema::Type::TEXT)).cStr();
}

std::string to_json(const api::Value& value) {
  using Form = api::Value::Form;
  if (value.form == Form::null) return "null";
  if (value.form == Form::literal) return value.text;
  if (value.form == Form::symbol || value.form == Form::text) return json_string(value.text);
  const bool is_record = value.form == Form::record;
  std::string json(1, is_record ? '{' : '[');
  for (const api::Value& item : value.items) {
    if (json.size() > 1) json += ',';
    if (is_record) json += json_string(item.name) + ':';
    json += to_json(item);
  }
  return json + (is_record ? '}' : ']');
}

JsonObject& JsonObject::json(std::string_view key, std::string_view value) {
  members_.append(members_.empty() ? "\"" : ",\"").append(key).append("\":").append(value);
  return *this;
}

}  // namespace hsarr::cli
