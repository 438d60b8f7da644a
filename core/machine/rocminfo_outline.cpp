#include <fmt/format.h>

#include <stdexcept>

#include "core/base/text.h"
#include "core/machine/check.h"
#include "core/machine/rocminfo.h"

namespace hsarr::machine {
namespace rocminfo {
namespace {

constexpr size_t kNone = std::string_view::npos;

// The length of the terminal code that starts `text`, or 0. Pastes spell its escape many ways.
size_t terminal_code_length(std::string_view text) {
  for (const std::string_view start :
       {"\x1b[", "^[[", "\\e[", "\\033[", "\\x1b[", "\u241b[", "\ufffd["}) {
    if (!text.starts_with(start)) continue;
    return std::min(text.size() - 1, text.find_first_not_of("0123456789;?", start.size())) + 1;
  }
  return 0;
}

std::string without_terminal_codes(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\u00a0";
  std::string plain;
  while (!text.empty()) {
    if (const size_t length = terminal_code_length(text)) {
      text.remove_prefix(length);
    } else if (text.starts_with(kNoBreakSpace)) {
      plain += ' ';
      text.remove_prefix(kNoBreakSpace.size());
    } else {
      plain += text[0];
      text.remove_prefix(1);
    }
  }
  return plain;
}

// In lower case with single spaces, and without the marks of markdown around it.
std::string normalized(std::string_view text) {
  constexpr std::string_view kMarks = " \t\r*#`\\";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kMarks)));
  std::string words = lower_case(text.substr(0, text.find_last_not_of(kMarks) + 1));
  std::replace(words.begin(), words.end(), '\t', ' ');
  const auto both_spaces = [](char a, char b) { return a == ' ' && b == ' '; };
  words.erase(std::unique(words.begin(), words.end(), both_spaces), words.end());
  return words;
}

// 2 for `agent 2`, if the word is `agent `.
std::optional<uint64_t> heading_number(std::string_view words, std::string_view word) {
  return words.starts_with(word) ? parse_number(words.substr(word.size())) : std::nullopt;
}

bool is_end(std::string_view line) {
  return normalized(line) == "done" || lower_case(line).starts_with("*** done ***");
}

// The text's lines, less the margin that a quotation or a log's timestamps put before each.
class Lines {
 public:
  explicit Lines(std::string_view text) : text_(without_terminal_codes(text)), rest_(text_) {
    if (text_.find('\n') == kNone) std::replace(text_.begin(), text_.end(), '\r', '\n');
    const std::string lower = lower_case(text_);
    const size_t sample = lower.find("float round mode:");
    if (sample != kNone) {
      const size_t start = lower.rfind('\n', sample) + 1;
      margin_ = std::string_view(lower).substr(start, sample - start).find_last_not_of(" \t") + 1;
    }
    has_header_ = lower.find("hsa system attributes") < sample;
  }

  std::optional<std::string_view> next() {
    if (rest_.empty()) return std::nullopt;
    ++number_;
    const std::string_view line = take_until(rest_, '\n');
    return trimmed(line.substr(std::min(line.size(), margin_)));
  }
  size_t number() const { return number_; }
  bool has_header() const { return has_header_; }

 private:
  std::string text_;
  std::string_view rest_;
  size_t margin_ = 0;
  size_t number_ = 0;
  bool has_header_ = false;
};

class Outliner {
 public:
  explicit Outliner(std::string_view text) : lines_(text) {}

  Outline run() && {
    bool started = !lines_.has_header();
    size_t last_known_line = 1;
    while (const auto line = lines_.next()) {
      if (line->empty()) continue;
      if (outline_.agents.empty()) note_driver_version(*line);
      started = started || lower_case(*line).find("hsa system attributes") != kNone;
      if (!started) continue;
      if (!outline_.agents.empty() && is_end(*line)) {
        refuse_second_output();
        return std::move(outline_);
      }
      last_known_line = lines_.number();
      if (!open_section(normalized(*line))) add_field(*line);
    }
    fail(last_known_line,
         fmt::format(
             "the text ends {} without rocminfo's last line, '*** Done ***'. It was cut: "
             "save all of the output",
             outline_.agents.empty() ? "before any agent," : "in " + outline_.agents.back().title));
  }

 private:
  void note_driver_version(std::string_view line) {
    constexpr std::string_view kBefore = "rock module version ";
    const size_t at = lower_case(line).find(kBefore);
    if (at == kNone) return;
    line.remove_prefix(at + kBefore.size());
    outline_.driver_version = api::printable(take_until(line, ' ').substr(0, kLongestName));
  }

  void refuse_second_output() {
    size_t start = 0;
    while (const auto line = lines_.next()) {
      if (start == 0 && heading_number(normalized(*line), "agent ")) start = lines_.number();
      if (start != 0 && line->find("*** Done ***") != kNone) {
        fail(start, "here begin the agents of a second output of rocminfo; keep only one");
      }
    }
  }

  template <class T>
  void open(std::vector<T>& list, std::string_view kind, uint64_t number, size_t limit,
            const std::string& of) {
    const std::string title = fmt::format("{} {}{}", kind, number, of);
    if (number != list.size() + 1) {
      fail(lines_.number(),
           fmt::format("found {} where {} {} should be. Part of the output is missing or repeated",
                       title, kind, list.size() + 1));
    }
    if (number > limit)
      fail(lines_.number(), fmt::format("{} is past the limit of {}", title, limit));
    section_ = &list.emplace_back();
    section_->line = lines_.number();
    section_->title = title;
  }

  bool open_section(const std::string& words) {
    if (const auto number = heading_number(words, "agent ")) {
      open(outline_.agents, "Agent", *number, kMaxAgents, "");
      return true;
    }
    if (outline_.agents.empty()) return false;
    AgentOutline& agent = outline_.agents.back();
    if (const auto pool = heading_number(words, "pool ")) {
      open(agent.pools, "Pool", *pool, kMaxPools, " of " + agent.title);
    } else if (const auto isa = heading_number(words, "isa ")) {
      open(agent.isas, "ISA", *isa, kMaxIsas, " of " + agent.title);
    } else if (heading_number(words, "cache l")) {
      section_ = &ignored_;  // a build of rocminfo that lists each cache, with a name and a size
    } else {
      if (words == "pool info:" || words == "isa info:") section_ = &agent;
      return false;
    }
    return true;
  }

  void add_field(std::string_view line) {
    const std::string axis = lower_case(line.substr(0, line.find_first_of(" \t:")));
    const bool is_axis = axis == "x" || axis == "y" || axis == "z";
    const size_t end = is_axis ? 1 : line.find(':');
    if (end == kNone) return;
    std::string label = is_axis ? heading_ + "/" + axis : normalized(line.substr(0, end));
    const std::string_view value =
        trimmed(line.substr(std::min(line.size(), line.find_first_not_of(':', end))));
    if (!is_axis && value.empty()) heading_ = label.substr(0, kLongestName);
    section_->fields.push_back({lines_.number(), std::move(label), std::string(value)});
  }

  Lines lines_;
  Outline outline_;
  Section* section_ = &outline_.system;
  Section ignored_;
  std::string heading_;
};

}  // namespace

void fail(size_t line, const std::string& message) {
  throw std::runtime_error(fmt::format("line {}: {}", line, message));
}

Outline outline_of(std::string_view text) { return Outliner(text).run(); }

}  // namespace rocminfo

bool is_rocminfo(std::string_view text) {
  rocminfo::Lines lines(text);
  while (const auto line = lines.next()) {
    const std::string words = rocminfo::normalized(*line);
    if (words == "hsa system attributes" || rocminfo::heading_number(words, "agent ")) return true;
  }
  return false;
}

}  // namespace hsarr::machine
