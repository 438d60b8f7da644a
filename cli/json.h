// JSON for decoded values. Cap'n Proto's codec holds numbers as doubles, so it only quotes strings
// here, and 64-bit integers stay exact.
#pragma once

#include <hsarr/api/value.h>

namespace hsarr::cli {

// Control characters and invalid UTF-8 become the visible escapes of api::printable.
std::string json_string(std::string_view text);
std::string to_json(const api::Value& value);

}  // namespace hsarr::cli
