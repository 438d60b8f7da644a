#include "core/inspect/names.h"

#include <fmt/format.h>
#include <hsarr/api/value.h>

#include <algorithm>
#include <vector>

#include "core/code/mangled_name.h"
#include "core/code/shared_object.h"

namespace hsarr::inspect {
namespace {

// Without its result, parameters and template arguments. All of a function's lambdas are
// `{lambda}`.
std::string bare_name(std::string_view declaration) {
  std::string name;
  int depth = 0;
  for (const char letter : declaration) {
    depth += letter == '(' || letter == '<' || letter == '{' ? 1 : 0;
    if (depth == 0) name += letter;
    if (depth == 1 && letter == '{') name += "{lambda}";
    depth -= depth > 0 && (letter == ')' || letter == '>' || letter == '}') ? 1 : 0;
  }
  for (const std::string_view noise : {" const", "::_FUN", "[abi:cxx11]"}) {
    for (size_t at = 0; (at = name.find(noise)) != std::string::npos;) name.erase(at, noise.size());
  }
  if (const size_t lambda = name.find("{lambda}"); lambda != std::string::npos)
    name = name.substr(0, lambda) + "{lambda}";
  name.erase(0, name.rfind(' ', name.find("operator")) + 1);
  for (size_t at = 0; (at = name.find("::::")) != std::string::npos;) name.erase(at, 2);
  return name.starts_with("::") ? name.substr(2) : name;
}

// What is compiled into a user's library, but is not the user's.
bool is_plumbing(std::string_view name) {
  const auto starts = {"std::", "__", "_start", "hsarr::api::", "hsarr::kit::", "testing::"};
  return std::ranges::any_of(starts, [&](const char* start) { return name.starts_with(start); });
}

}  // namespace

const std::string& Names::of(const Place& place) {
  const auto [entry, is_new] = known_.try_emplace({std::string(place.library), place.address});
  if (is_new) {
    const std::string symbol = code::SharedObject(entry->first.first).symbol_at(place.address);
    // Without the suffix of a part that the compiler has split off, such as `.cold`.
    entry->second = api::printable(bare_name(code::demangled(symbol.substr(0, symbol.find('.')))));
  }
  return entry->second;
}

std::string Names::of_calls(std::span<const Place> calls) {
  std::vector<std::string> names;
  size_t named = 0;
  for (const Place& call : calls) {
    if (named == 2 || !is_users(call)) continue;
    const std::string& name = of(call);
    const std::string_view file = call.library.substr(call.library.rfind('/') + 1);
    if (name.empty() && names.empty()) {
      names.push_back(fmt::format("{}+{:#x}", api::printable(file), call.address));
    } else if (!name.empty() && !is_plumbing(name) && (names.empty() || names.back() != name)) {
      names.push_back(name);
      ++named;
    }
  }
  return names.empty() ? "" : fmt::format("in {}", fmt::join(names, ", from "));
}

std::string Names::of_calls(const Stack& stack) {
  std::vector<Place> calls;
  for (const uintptr_t code : stack) calls.push_back(Place::of(code));
  return of_calls(calls);
}

}  // namespace hsarr::inspect
