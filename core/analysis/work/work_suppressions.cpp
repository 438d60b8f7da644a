#include "core/analysis/work/work_suppressions.h"

#include <fmt/format.h>

#include <cstring>
#include <fstream>

#include "core/analysis/work/filter.h"
#include "core/analysis/work/work_text.h"
#include "core/base/text.h"
#include "core/code/mangled_name.h"

namespace hsarr::analysis {
namespace {

std::string take_lower_word(std::string_view& rest) {
  const std::string_view word = rest.substr(0, rest.find_first_of(" \t"));
  rest = trimmed(rest.substr(word.size()));
  return lower_case(word);
}

bool any_matches(const std::vector<std::string>& patterns, std::string_view text) {
  return std::ranges::any_of(patterns, [&](const auto& pattern) { return matches(pattern, text); });
}

}  // namespace

void WorkSuppressions::add_file(const std::string& path) {
  // Comments take room in a file, and none in the environment.
  std::string text(16 * kMostBytes, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(text.data(), std::ssize(text));
  if (!file.eof()) {
    throw std::runtime_error(fmt::format(
        "cannot read the suppressions in '{}': {}. Give --suppress a text file of up to 1 MiB.",
        api::printable(path), file ? "it is too large" : std::strerror(errno)));
  }
  text.resize(file.gcount());
  add_text(text, path);
}

void WorkSuppressions::add_text(std::string_view text, std::string_view source) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (text.find('\0') != std::string_view::npos) {
    throw std::runtime_error(fmt::format(
        "'{}' is UTF-16, or not text. Save the suppressions as UTF-8.", api::printable(source)));
  }
  for (size_t number = 1; !text.empty(); ++number) {
    if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
    const char ending = text.find('\n') == std::string_view::npos ? '\r' : '\n';
    const std::string_view line = trimmed(take_until(text, ending));
    if (line.empty() || line.starts_with('#')) continue;
    if (!add_line(line)) {
      throw std::runtime_error(fmt::format(
          "{}, line {}: {} is no suppression. Write `argument N [bytes FIRST-LAST] of KERNEL`, "
          "`input WORK` or `gap REASON`, or begin the line with #.",
          api::printable(source), number, in_quotes(line)));
    }
    (text_ += line) += '\n';
    if (text_.size() <= kMostBytes) continue;
    throw std::runtime_error(
        fmt::format("{}: the suppressions come to more than 64 KiB. Cover many kernels with a *.",
                    api::printable(source)));
  }
}

bool WorkSuppressions::add_line(std::string_view line) {
  const std::string kind = take_lower_word(line);
  if (kind == "input" || kind == "gap") {
    (kind == "input" ? inputs_ : gaps_).emplace_back(line);
    return !line.empty();
  }
  ArgumentBytes bytes{parse_number(take_lower_word(line)).value_or(0)};
  std::string next = take_lower_word(line);
  if (next == "bytes" || next == "byte") {
    const std::string range = take_lower_word(line);
    const size_t dash = range.find('-');
    const std::optional<uint64_t> first = parse_number(range.substr(0, dash));
    const std::optional<uint64_t> last = parse_number(range.substr(dash + 1));
    if (!first || !last || *last < *first) return false;
    bytes = {bytes.number, *first, *last};
    next = take_lower_word(line);
  }
  arguments_.emplace_back(bytes, line);
  return kind == "argument" && bytes.number != 0 && next == "of" && !line.empty();
}

bool WorkSuppressions::covers(std::string_view kernel, size_t argument, uint64_t byte) const {
  return std::ranges::any_of(arguments_, [&](const auto& rule) {
    const auto& [bytes, pattern] = rule;
    return bytes.number == argument && byte >= bytes.first && byte <= bytes.last &&
           (matches(pattern, kernel_text(kernel)) || matches(pattern, code::demangled(kernel)));
  });
}

bool WorkSuppressions::covers_input(std::string_view work) const {
  return any_matches(inputs_, work);
}

bool WorkSuppressions::covers_gap(std::string_view reason) const {
  return any_matches(gaps_, reason);
}

std::string WorkSuppressions::line_for(std::string_view kernel, const ArgumentBytes& bytes) {
  return fmt::format("argument {} bytes {}-{} of ^{}$", bytes.number, bytes.first, bytes.last,
                     kernel_text(kernel));
}

}  // namespace hsarr::analysis
