#include <fmt/format.h>
#include <hsarr/api/faults.h>
#include <hsarr/api/slots.h>

#include <algorithm>
#include <charconv>
#include <numeric>
#include <stdexcept>

namespace hsarr::api {
namespace {

using Range = Faults::Range;
using Meanings = std::vector<std::pair<std::string, Word>>;

constexpr Word kSignBit = Word{1} << 63;
constexpr size_t kLongestFault = 1000;

[[noreturn]] void refuse(const std::string& why) { throw std::invalid_argument(why); }

std::string lower(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lowered;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const size_t length = std::min(text.find_first_of(separators), text.size());
    if (length > 0) parts.push_back(text.substr(0, length));
    text.remove_prefix(std::min(length + 1, text.size()));
  }
  return parts;
}

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

// With `shortened`, a name may lose its first words. The shortest name that fits is meant, so NAME
// is HSA_AGENT_INFO_NAME and not HSA_AGENT_INFO_VENDOR_NAME.
Word look_up(std::string_view word, const Meanings& meanings, const std::string& what,
             bool shortened) {
  const std::string wanted = lower(word);
  const Meanings::value_type* best = nullptr;
  std::vector<std::string> spellings;
  for (const auto& meaning : meanings) {
    std::string_view spelling = meaning.first;
    while (true) {
      spellings.emplace_back(spelling);
      if (lower(spelling) == wanted && (!best || meaning.first.size() < best->first.size())) {
        best = &meaning;
      }
      const size_t gap = spelling.find('_');
      if (!shortened || gap == std::string_view::npos) break;
      spelling.remove_prefix(gap + 1);
    }
  }
  if (best) return best->second;
  refuse(fmt::format("'{}' is not {}; did you mean '{}'?", printable(word), what,
                     nearest_name(word, spellings)));
}

Meanings enumerators_of(Type type) {
  Meanings meanings;
  for (const Enumerator& enumerator : info(type).enumerators) {
    meanings.emplace_back(std::string(info(type).prefix).append(enumerator.name), enumerator.value);
  }
  return meanings;
}

bool is_numeric(std::string_view text) { return text.find_first_of("0123456789-.") == 0; }
bool is_signed(Type type) { return info(type).category == Category::signed_number; }

Word parse_number(std::string_view text, bool is_signed_type) {
  std::string_view digits = text;
  const bool negative = is_signed_type && digits.starts_with('-');
  if (negative) digits.remove_prefix(1);
  const bool hexadecimal = lower(digits).starts_with("0x");
  if (hexadecimal) digits.remove_prefix(2);
  Word number = 0;
  const char* end = digits.data() + digits.size();
  const auto parsed = std::from_chars(digits.data(), end, number, hexadecimal ? 16 : 10);
  if (parsed.ec != std::errc() || parsed.ptr != end ||
      (is_signed_type && number > kSignBit - (negative ? 0 : 1))) {
    refuse(fmt::format("'{}' is not a number that fits here; write 3, 0x40, 2..5 or 3..",
                       printable(text)));
  }
  if (!is_signed_type) return number;
  return negative ? kSignBit - number : kSignBit + number;
}

Range parse_range(std::string_view text, bool is_signed_type) {
  const size_t dots = text.find("..");
  if (dots == std::string_view::npos) {
    const Word number = parse_number(text, is_signed_type);
    return {number, number};
  }
  Range range;
  if (dots > 0) range.first = parse_number(text.substr(0, dots), is_signed_type);
  if (dots + 2 < text.size()) range.last = parse_number(text.substr(dots + 2), is_signed_type);
  if (range.first > range.last) refuse(fmt::format("the range {} is empty", printable(text)));
  return range;
}

Faults::Condition parse_condition(const FunctionInfo& function, size_t index,
                                  std::string_view value) {
  const Param& param = function.params()[index];
  if (is_numeric(value)) return {index, parse_range(value, is_signed(param.type))};

  const Category category = info(param.type).category;
  if (category == Category::handle || category == Category::address) {
    if (value.find_first_of("0123456789") == std::string_view::npos) {
      refuse(fmt::format("'{}' names no object; write a name such as gpu0, gpu0.pool1 or queue#2",
                         printable(value)));
    }
    std::string name = lower(value);
    if (name.starts_with("lock#")) name.insert(4, "ed");  // as version 0.1 named locked memory
    return {index, {}, name};
  }
  Meanings meanings = enumerators_of(param.type);
  if (category == Category::boolean) meanings = {{"false", 0}, {"true", 1}};
  if (param.type == Type::attribute) {
    for (const AttributeInfo& attribute : attributes(function.domain)) {
      meanings.emplace_back(attribute.name, attribute.number);
    }
  }
  if (meanings.empty()) return {index, parse_range(value, is_signed(param.type))};
  const Word word = look_up(value, meanings, fmt::format("a value of {}", param.name), true);
  return {index, {word, word}};
}

Function parse_function(std::string_view name) {
  const std::optional<Function> known = find_function(lower(name));
  Meanings meanings;
  for (const Function function : served_functions()) {
    if (function == known && !is_fallible(function)) {
      refuse(fmt::format("{} returns no status, so it cannot fail", name));
    }
    if (function == known) return function;
    if (is_fallible(function)) meanings.emplace_back(info(function).name, index_of(function));
  }
  return static_cast<Function>(look_up(name, meanings, "an HSA function", false));
}

Faults::Fault parse_fault(std::string_view text) {
  constexpr Word kWhen = kMaxParams;
  constexpr Word kError = kMaxParams + 1;
  if (text.size() > kLongestFault) refuse(fmt::format("it is over {} bytes", kLongestFault));
  const size_t name_length = std::min(text.find(':'), text.size());
  Faults::Fault fault{std::string(text), parse_function(text.substr(0, name_length))};
  fault.error = HSA_STATUS_ERROR_OUT_OF_RESOURCES;

  const FunctionInfo& function = info(fault.function);
  Meanings keys{{"when", kWhen}, {"error", kError}};
  for (size_t i = 0; i < function.params().size(); ++i) {
    const Param& param = function.params()[i];
    if (param.is_input() && param.extent == Extent::value) keys.emplace_back(param.name, i);
  }

  std::vector<Word> seen;
  for (const std::string_view part : split(text.substr(name_length), ":")) {
    const size_t equals = part.find('=');
    if (equals == std::string_view::npos || equals + 1 == part.size()) {
      refuse(fmt::format("'{}' should be KEY=VALUE, such as when=2", printable(part)));
    }
    const std::string_view name = part.substr(0, equals);
    const std::string_view value = part.substr(equals + 1);
    const Word key = look_up(name, keys, "'when', 'error' or a parameter passed by value", false);
    if (std::count(seen.begin(), seen.end(), key) > 0) {
      refuse(fmt::format("'{}' is given twice; for two values, write two faults", name));
    }
    seen.push_back(key);
    if (key == kWhen) {
      fault.when = parse_range(value, false);
      if (fault.when.last == 0) refuse("calls are counted from 1");
    } else if (key == kError) {
      fault.error = is_numeric(value)
                        ? parse_number(value, false)
                        : look_up(value, enumerators_of(Type::status), "a status", true);
      if (fault.error <= HSA_STATUS_INFO_BREAK || fault.error > INT32_MAX) {
        refuse(fmt::format("{} is not an error; write one such as OUT_OF_RESOURCES", value));
      }
    } else {
      fault.conditions.push_back(parse_condition(function, key, value));
    }
  }
  return fault;
}

bool contains(Range range, Word number) { return range.first <= number && number <= range.last; }

bool matches(const Faults::Fault& fault, const Word* args, const Namer& namer) {
  return std::all_of(fault.conditions.begin(), fault.conditions.end(), [&](const auto& condition) {
    const Type type = info(fault.function).params()[condition.param].type;
    const Word word = args[condition.param];
    if (!condition.name.empty()) return namer && namer(type, word) == condition.name;
    return contains(condition.range, is_signed(type) ? word + kSignBit : word);
  });
}

}  // namespace

bool is_fallible(Function function) {
  const FunctionInfo& described = info(function);
  return described.result == Type::status && described.table != Table::callback &&
         described.table != Table::tools;
}

std::string nearest_name(std::string_view wrong, const std::vector<std::string>& names) {
  const std::string wanted = lower(wrong);
  std::string nearest;
  size_t fewest = SIZE_MAX;
  for (const std::string& name : names) {
    if (const size_t edits = edit_distance(wanted, lower(name)); edits < fewest) {
      fewest = edits;
      nearest = name;
    }
  }
  return nearest;
}

void Faults::add(std::string_view spec) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (spec.starts_with(kByteOrderMark)) spec.remove_prefix(kByteOrderMark.size());
  std::vector<Fault> parsed;
  for (const std::string_view text : split(spec, ", \t\r\n")) {
    try {
      parsed.push_back(parse_fault(text));
    } catch (const std::invalid_argument& error) {
      refuse(fmt::format("bad fault '{}': {}", printable(text.substr(0, 200)), error.what()));
    }
  }
  if (parsed.empty())
    refuse("bad fault '': write FUNCTION[:PARAMETER=VALUE][:when=N][:error=STATUS]");
  for (Fault& fault : parsed) faults_.emplace_back().fault = std::move(fault);
}

std::optional<Word> Faults::strike(Function function, const Word* args, const Namer& namer) {
  std::optional<Word> status;
  for (Armed& armed : faults_) {
    if (armed.fault.function != function || !matches(armed.fault, args, namer)) continue;
    if (contains(armed.fault.when, ++armed.matched) && !status) {
      status = armed.fault.error;
      armed.fired = true;
    }
  }
  return status;
}

std::vector<std::string> Faults::unfired() const {
  std::vector<std::string> sentences;
  for (const Armed& armed : faults_) {
    if (armed.fired) continue;
    const uint64_t matched = armed.matched;
    sentences.push_back(fmt::format("the fault '{}' never fired: {} matching call{} made",
                                    printable(armed.fault.text), matched,
                                    matched == 1 ? " was" : "s were"));
  }
  return sentences;
}

}  // namespace hsarr::api
