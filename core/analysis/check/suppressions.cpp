#include "core/analysis/check/suppressions.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cerrno>
#include <fstream>

#include "core/analysis/work/filter.h"
#include "core/base/text.h"

namespace hsarr::analysis {
namespace {

constexpr std::string_view kHipLeftovers =
#include "hip.supp.inc"
    ;

std::string read_suppressions(const std::string& path) {
  constexpr size_t kLargest = 1 << 20;
  std::ifstream file(path, std::ios::binary);
  std::string text(kLargest + 1, '\0');
  text.resize(file.read(text.data(), std::ssize(text)).gcount());
  if (!file.is_open() || file.bad()) {
    throw std::runtime_error(
        fmt::format("{}. Give a file, or `hip` for the built-in list", std::strerror(errno)));
  }
  if (text.size() > kLargest) throw std::runtime_error("it is larger than the limit of 1 MiB");
  if (text.find('\0') != std::string::npos) {
    throw std::runtime_error("it is binary or UTF-16. Save the text as UTF-8");
  }
  return text;
}

}  // namespace

void Suppressions::add(const std::string& source) {
  try {
    add_lines(lower_case(source) == "hip" ? std::string(kHipLeftovers) : read_suppressions(source));
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(
        fmt::format("cannot use the suppressions '{}': {}.", api::printable(source), error.what()));
  }
}

void Suppressions::add_lines(std::string_view text) {
  const char line_end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  for (size_t number = 1; !text.empty(); ++number) {
    std::string_view line = take_until(text, line_end);
    if (line.starts_with("\xef\xbb\xbf")) line.remove_prefix(3);
    line = trimmed(line);
    if (line.empty() || line.starts_with('#')) continue;
    std::string_view pattern = line;
    std::string kind = lower_case(trimmed(take_until(pattern, ':')));
    std::ranges::replace(kind, '_', '-');
    pattern = trimmed(pattern);
    if (pattern.empty() || std::ranges::count(Finding::kKindNames, kind) == 0) {
      throw std::runtime_error(
          fmt::format("line {} is {}. Write `KIND: PATTERN`, where KIND is one of {}, or begin a "
                      "comment with #",
                      number, in_quotes(line), fmt::join(Finding::kKindNames, ", ")));
    }
    rules_.push_back({std::move(kind), std::string(pattern)});
  }
}

bool Suppressions::cover(const Finding& finding) const {
  return std::ranges::any_of(rules_, [&](const Rule& rule) {
    if (rule.kind != finding.kind_name()) return false;
    return lower_case(rule.pattern) == "<hip-memory>" ? finding.is_hip_memory
                                                      : matches(rule.pattern, finding.text);
  });
}

}  // namespace hsarr::analysis
