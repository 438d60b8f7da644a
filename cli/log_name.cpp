#include "cli/log_name.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "core/base/text.h"
#include "core/log/record.h"

namespace hsarr::cli {
namespace {

namespace fs = std::filesystem;

// What may stand before or after a path in a word, as in --output=xml:/a/b or a shell's script.
constexpr std::string_view kAroundPaths = " \t\n=:,;'\"()<>|&@";

struct Root {
  std::string path;
  std::string_view mark;
};

// The nearest one that holds `path`, or nothing.
std::optional<fs::path> build_folder_of(fs::path path) {
  std::error_code ignored;
  for (; path.has_relative_path(); path = path.parent_path()) {
    if (fs::exists(path / "CMakeCache.txt", ignored)) return path;
  }
  return std::nullopt;
}

// CMake writes paths as it was given them, and the working folder has no symbolic links.
std::vector<Root> cmake_roots(const fs::path& build) {
  std::vector<Root> roots{{build, "{build}"}};
  std::ifstream cache(build / "CMakeCache.txt");
  for (std::string line; std::getline(cache, line);) {
    std::string_view value = trimmed(line);
    const std::string_view key = take_until(value, '=');
    const std::string_view mark = key == "CMAKE_CACHEFILE_DIR:INTERNAL"    ? "{build}"
                                  : key == "CMAKE_HOME_DIRECTORY:INTERNAL" ? "{source}"
                                                                           : "";
    if (mark.empty()) continue;
    std::error_code ignored;
    roots.push_back({std::string(value), mark});
    roots.push_back({fs::canonical(value, ignored), mark});
  }
  return roots;
}

// `roots` has the longest first.
std::string without_places(std::string_view word, const std::vector<Root>& roots) {
  std::string text;
  while (!word.empty()) {
    const auto holds_it = [&](const Root& root) {
      if (root.path.size() < 2 || !word.starts_with(root.path)) return false;
      const std::string_view next = word.substr(root.path.size(), 1);
      return next == "/" || kAroundPaths.find(next) != std::string_view::npos;
    };
    const auto root = std::ranges::find_if(roots, holds_it);
    const bool has_root = root != roots.end();
    if (has_root) text += root->mark;
    if (has_root) word.remove_prefix(root->path.size());
    const size_t end = std::min(word.find_first_of(kAroundPaths), word.size());
    const size_t start = !has_root && word.starts_with('/') ? word.rfind('/', end - 1) + 1 : 0;
    text += word.substr(start, end + 1 - start);
    word.remove_prefix(std::min(end + 1, word.size()));
  }
  return text;
}

// With a dash for each run of anything that some file system or shell would mind.
std::string readable(std::string_view text) {
  constexpr size_t kLongest = 100;
  std::string name;
  for (const char letter : text) {
    const bool is_plain = std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
    if (is_plain || (!name.empty() && name.back() != '-')) name += is_plain ? letter : '-';
  }
  return name.substr(0, kLongest);
}

}  // namespace

std::string log_name_of(const Words& command) {
  const fs::path here = fs::current_path();
  Words words = command;
  const bool is_path = words[0].find('/') != std::string::npos;
  if (is_path) words[0] = (here / words[0]).lexically_normal();

  // CTest runs like commands in different folders of a build.
  std::optional<fs::path> build = build_folder_of(here);
  const std::string folder = build ? here.lexically_relative(*build) : ".";
  if (!build && is_path) build = build_folder_of(words[0]);
  std::vector<Root> roots{{here, "{source}"}};
  if (build) roots = cmake_roots(*build);
  std::ranges::stable_sort(roots, std::greater(), [](const Root& one) { return one.path.size(); });

  std::string whole = folder;
  std::string shown;
  for (const std::string& word : words) {
    const std::string placeless = without_places(word, roots);
    whole += '\0' + placeless;
    const bool is_file = word.starts_with('/');
    shown += (is_file ? fs::path(placeless).filename().string() : placeless) + ' ';
  }
  std::string name = readable(shown);
  if (!name.empty() && !name.ends_with('-')) name += '-';
  return fmt::format("{}{:012x}", name, log::hash_of(whole).low >> 16);
}

}  // namespace hsarr::cli
