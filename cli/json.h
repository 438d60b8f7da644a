// The readers' JSON, which nlohmann/json writes. These convert what it does not know.
#pragma once

#include <hsarr/api/value.h>

#include <nlohmann/json_fwd.hpp>

namespace hsarr::cli {

using Json = nlohmann::ordered_json;

// For any text that is not ours. Control characters and invalid UTF-8 become the visible escapes
// of api::printable, so the JSON is valid and safe on a terminal.
Json json_text(std::string_view text);
Json json_value(const api::Value& value);

// Null for empty text, and for 0.
Json text_or_null(std::string_view text);
Json number_or_null(uint64_t number);

// On a line of its own.
void print_json(const Json& json);

}  // namespace hsarr::cli
