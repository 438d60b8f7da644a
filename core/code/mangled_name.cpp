#include "core/code/mangled_name.h"

#include <cxxabi.h>

#include <algorithm>
#include <charconv>
#include <memory>
#include <optional>

#include "core/code/module.h"

namespace hsarr::code {
namespace {

constexpr size_t kLongestName = 100;
constexpr std::string_view kAnonymous = "(anonymous namespace)::";

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
}

std::optional<std::string> try_to_demangle(std::string_view symbol) {
  std::string name(stable_name(symbol));
  if (!name.starts_with("_Z")) return std::nullopt;
  // Older C++ libraries do not know the 16-bit floats. These take as little part in substitutions.
  replace_all(name, "DF16_", "Dh");
  replace_all(name, "DF16b", "Dh");
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  if (!text) return std::nullopt;
  std::string result = text.get();
  const bool has_only_bfloats = symbol.find("DF16b") != std::string_view::npos &&
                                symbol.find("DF16_") == std::string_view::npos;
  if (has_only_bfloats) replace_all(result, "half", "__bf16");
  return result;
}

// The library gives up on long names, but their first parts are plain: each has its length in
// front.
std::string leading_names(std::string_view name) {
  std::string_view rest = name.substr(std::min(name.find_first_not_of("_ZNL"), name.size()));
  std::string names;
  while (name.starts_with("_Z")) {
    size_t length = 0;
    rest.remove_prefix(rest.starts_with('L') ? 1 : 0);
    rest = {std::from_chars(rest.begin(), rest.end(), length).ptr, rest.end()};
    if (length == 0 || length > rest.size()) break;
    if (!rest.starts_with("_GLOBAL__N"))
      (names += names.empty() ? "" : "::") += rest.substr(0, length);
    rest.remove_prefix(length);
    if (!name.starts_with("_ZN")) break;
  }
  return names.empty() ? std::string(stable_name(name))
                       : names + (rest.starts_with('I') ? "<...>" : "");
}

int depth_change(char letter) {
  return std::string_view("<({[").find(letter) != std::string_view::npos   ? 1
         : std::string_view(">)}]").find(letter) != std::string_view::npos ? -1
                                                                           : 0;
}

// Where the list of parameters opens, or the end if there is none.
size_t parameters_at(std::string_view text) {
  int depth = 0;
  for (size_t at = text.ends_with(')') ? text.size() : 0; at-- > 0;) {
    depth += text[at] == ')' ? 1 : text[at] == '(' ? -1 : 0;
    if (depth == 0) return at;
  }
  return text.size();
}

std::string with_levels(std::string_view text, int levels) {
  std::string kept;
  int depth = 0;
  for (const char letter : text) {
    if (letter == '>' && depth > 0) --depth;
    if (depth <= levels) kept += letter;
    if (letter == '<' && depth++ == levels) kept += "...";
  }
  return kept;
}

}  // namespace

std::string demangled(std::string_view name) {
  return try_to_demangle(name).value_or(std::string(name));
}

std::string short_name(std::string_view name) {
  std::string text = try_to_demangle(name).value_or(leading_names(name));
  text.resize(parameters_at(text));
  if (text.starts_with("void ")) text.erase(0, std::string_view("void ").size());
  replace_all(text, kAnonymous, "");
  for (int levels = 3; levels >= 0 && text.size() > kLongestName; --levels) {
    text = with_levels(text, levels);
  }
  return text.size() > kLongestName ? text.substr(0, kLongestName - 3) + "..." : text;
}

std::vector<std::string> parameter_types(std::string_view name) {
  const std::string text = try_to_demangle(name).value_or("");
  std::vector<std::string> types;
  int depth = 0;
  for (const char letter : std::string_view(text).substr(parameters_at(text))) {
    depth += depth_change(letter);
    if (depth == 1 && (types.empty() || letter == ',')) {
      types.emplace_back();
    } else if (depth > 0 && (letter != ' ' || !types.back().empty())) {
      types.back() += letter;
    }
  }
  return types;
}

bool is_arithmetic(std::string_view type) {
  constexpr std::string_view kTypes[] = {"bool",   "char",      "short",   "int",
                                         "long",   "long long", "half",    "float",
                                         "double", "__bf16",    "__int128"};
  for (const std::string_view sign : {"unsigned ", "signed "}) {
    if (type.starts_with(sign)) type.remove_prefix(sign.size());
  }
  return std::ranges::count(kTypes, type) != 0;
}

}  // namespace hsarr::code
