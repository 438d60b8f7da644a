#include "core/analysis/work/filter.h"

#include <fmt/format.h>
#include <fnmatch.h>
#include <strings.h>

#include <algorithm>
#include <charconv>

namespace hsarr::analysis {
namespace {

// Leaves `number` alone if the text is empty.
bool read_bound(std::string_view text, uint64_t& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return text.empty() || (error == std::errc() && end == text.end());
}

}  // namespace

CallRange CallRange::parse(std::string_view text) {
  CallRange range;
  const size_t dash = text.find('-');
  if (read_bound(text.substr(0, dash), range.first) &&
      read_bound(dash == std::string_view::npos ? text : text.substr(dash + 1), range.last) &&
      range.first <= range.last) {
    return range;
  }
  throw std::runtime_error(fmt::format(
      "'{}' is not a range of calls. Write it as 7, 7-20, 7- or -20.", api::printable(text)));
}

bool Filter::takes_place_of(const log::Record& record) const {
  const auto is_its = [&](const std::string& thread) {
    return thread == record.lineage || thread == std::to_string(record.thread);
  };
  return range.holds(record) && (threads.empty() || std::ranges::any_of(threads, is_its));
}

bool Filter::takes_function(const log::Entry& entry) const {
  const auto fits = [&](const std::string& pattern) { return matches(pattern, entry.info.name); };
  return functions.empty() || std::ranges::any_of(functions, fits);
}

bool Filter::takes_object(std::string_view name) const {
  return std::ranges::any_of(objects, [&](const std::string& object) {
    return name.size() >= object.size() && !name.empty() &&
           strncasecmp(name.data(), object.data(), object.size()) == 0 &&
           (name.size() == object.size() || name[object.size()] == '.' ||
            name[object.size()] == '+');
  });
}

bool Filter::takes_object_in(const api::Value& value) const {
  return (value.form == api::Value::Form::symbol && takes_object(value.text)) ||
         std::ranges::any_of(value.items,
                             [&](const api::Value& item) { return takes_object_in(item); });
}

bool matches(std::string_view pattern, std::string_view text) {
  const bool is_at_start = pattern.starts_with('^');
  const bool is_at_end = pattern.ends_with('$');
  std::string glob = is_at_start ? "" : "*";
  for (const char letter : pattern.substr(is_at_start, pattern.size() - is_at_start - is_at_end)) {
    if (letter == '[' || letter == '?' || letter == '\\') glob += '\\';
    glob += letter;
  }
  if (!is_at_end) glob += '*';
  return fnmatch(glob.c_str(), std::string(text).c_str(), FNM_CASEFOLD) == 0;
}

}  // namespace hsarr::analysis
