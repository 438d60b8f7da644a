#include "core/machine/load.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hsarr/api/value.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "core/base/text.h"
#include "core/machine/built_in.h"
#include "core/machine/check.h"
#include "core/machine/json.h"
#include "core/machine/rocminfo.h"

namespace hsarr::machine {
namespace {

std::string read_file(const std::string& path) {
  const auto close = [](FILE* file) { (void)std::fclose(file); };
  const std::unique_ptr<FILE, decltype(close)> file(std::fopen(path.c_str(), "re"), close);
  if (!file && errno == ENOENT) {
    throw std::runtime_error(
        fmt::format("there is no such file or built-in machine; the built-in ones are {}",
                    fmt::join(built_in_names(), ", ")));
  }
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot open it");
  std::string text;
  char buffer[4096];
  while (const size_t length = std::fread(buffer, 1, sizeof buffer, file.get())) {
    text.append(buffer, length);
    if (text.size() > kMaxFileMiB << 20) {
      throw std::runtime_error(fmt::format("it is larger than the limit of {} MiB", kMaxFileMiB));
    }
  }
  if (std::ferror(file.get()))
    throw std::system_error(errno, std::generic_category(), "cannot read it");
  return text;
}

std::string_view stem_of(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  return path.substr(0, path.rfind('.'));
}

}  // namespace

Machine parse_machine(std::string_view text, std::string_view name) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  if (trimmed(text).empty()) throw std::runtime_error("it is empty");
  if (text.substr(0, 64).find('\0') != std::string_view::npos) {
    throw std::runtime_error("it is binary or UTF-16; save the text as UTF-8");
  }
  if (is_rocminfo(text)) return from_rocminfo(text, name);
  if (trimmed(text).starts_with('{')) return from_json(text, name);
  throw std::runtime_error(
      "it is neither a machine file, which is JSON and starts with '{', nor the whole output of "
      "rocminfo, which has lines such as 'Agent 1'");
}

Machine load_machine(const std::string& name_or_path) {
  if (std::optional<Machine> machine = built_in_machine(name_or_path)) return std::move(*machine);
  try {
    return parse_machine(read_file(name_or_path), api::printable(stem_of(name_or_path)));
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(
        api::printable(fmt::format("machine '{}': {}", name_or_path, error.what())));
  }
}

}  // namespace hsarr::machine
