// Small helpers for reading text that people wrote.
#pragma once

#include <hsarr/api/value.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>

namespace hsarr {

inline std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n\f\v";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kSpace)));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

// Of ASCII letters only, whatever locale the program has chosen.
inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

// Removes the text up to the first separator, and that separator, from `rest`.
inline std::string_view take_until(std::string_view& rest, char separator) {
  const std::string_view taken = rest.substr(0, rest.find(separator));
  rest.remove_prefix(std::min(rest.size(), taken.size() + 1));
  return taken;
}

// Somebody's text for a message, which stays short however long the text is.
inline std::string in_quotes(std::string_view text) {
  constexpr size_t kLongest = 80;
  return "'" + api::printable(text.substr(0, kLongest)) + (text.size() > kLongest ? "...'" : "'");
}

// All of `digits`, in decimal or after `0x`.
inline std::optional<uint64_t> parse_number(std::string_view digits) {
  const bool hexadecimal = digits.starts_with("0x") || digits.starts_with("0X");
  digits.remove_prefix(hexadecimal ? 2 : 0);
  uint64_t value = 0;
  const auto result = std::from_chars(digits.begin(), digits.end(), value, hexadecimal ? 16 : 10);
  if (result.ec != std::errc() || result.ptr != digits.end()) return std::nullopt;
  return value;
}

constexpr uint64_t largest_in(size_t bytes) { return UINT64_MAX >> (64 - 8 * bytes); }

}  // namespace hsarr
