#include "cli/json.h"

#include <nlohmann/json.hpp>

#include "cli/output.h"
#include "core/base/text.h"

namespace hsarr::cli {

Json json_text(std::string_view text) { return api::printable(text); }

Json json_value(const api::Value& value) {
  using Form = api::Value::Form;
  if (value.form == Form::null) return nullptr;
  if (value.form == Form::symbol || value.form == Form::text) return json_text(value.text);
  if (value.form == Form::literal) {
    // Most are plain numbers, for which the parser is slow to start.
    const std::optional<uint64_t> number = parse_number(value.text);
    return number ? Json(*number) : Json::parse(value.text);
  }
  if (value.form == Form::list) {
    Json list = Json::array();
    for (const api::Value& item : value.items) list.push_back(json_value(item));
    return list;
  }
  // An object that grows copies its members, with all that they hold.
  Json::object_t members;
  members.reserve(value.items.size());
  for (const api::Value& item : value.items) members[api::printable(item.name)] = json_value(item);
  return members;
}

Json text_or_null(std::string_view text) { return text.empty() ? Json() : json_text(text); }

Json number_or_null(uint64_t number) { return number == 0 ? Json() : Json(number); }

void print_json(const Json& json) { print(json.dump() + '\n'); }

}  // namespace hsarr::cli
