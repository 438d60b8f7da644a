#include "core/schedule/command.h"

#include <fmt/format.h>
#include <unistd.h>

#include <fstream>

#include "core/base/text.h"

namespace hsarr::schedule {
namespace {

using Environment = std::map<std::string, std::string>;

constexpr std::string_view kNameLetters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

// As it was when the process started.
Environment environment_of(pid_t process) {
  Environment environment;
  std::ifstream file(fmt::format("/proc/{}/environ", process));
  for (std::string entry; std::getline(file, entry, '\0');) {
    std::string_view value = entry;
    const std::string_view name = take_until(value, '=');
    if (!name.empty() && name.find_first_not_of(kNameLetters) == std::string_view::npos)
      environment.emplace(name, value);
  }
  return environment;
}

// The nearest CTest among the ancestors, or else the parent.
pid_t starting_point() {
  for (pid_t process = getppid(); process > 0;) {
    std::string line;
    std::getline(std::ifstream(fmt::format("/proc/{}/stat", process)), line);
    if (line.find("(ctest)") != std::string::npos) return process;
    const size_t name_end = line.rfind(')');
    if (name_end == std::string::npos) break;
    process = static_cast<pid_t>(std::strtol(line.c_str() + name_end + 4, nullptr, 10));
  }
  return getppid();
}

bool always_matters(std::string_view name) {
  const auto starts = {"HSA", "LD_", "ROC", "HIP_", "GPU_", "AMD_", "OMP_", "MALLOC_"};
  return name.ends_with("SAN_OPTIONS") ||
         std::ranges::any_of(starts, [&](const char* start) { return name.starts_with(start); });
}

bool is_left_out(const std::string& name) {
  const auto secrets = {"token", "secret", "passw", "credential", "_key", "auth"};
  // The shell's own, those that choose tests, and those that name the files of a command that has
  // ended.
  const auto starts = {"GTEST_",
                       "CTEST_",
                       "HSARR_SEEDS",
                       "HSARR_RUN_FILE",
                       "HSARR_VERDICT_FILE",
                       "HSARR_MESSAGE_FILE"};
  const auto shells = {"_", "PWD", "OLDPWD", "SHLVL", "LS_COLORS", "LINES", "COLUMNS"};
  return std::ranges::any_of(
             secrets,
             [&](const char* part) { return lower_case(name).find(part) != std::string::npos; }) ||
         std::ranges::any_of(starts, [&](const char* start) { return name.starts_with(start); }) ||
         std::ranges::count(shells, name) != 0;
}

}  // namespace

std::string shell_word(std::string_view text) {
  const auto is_plain = [](char letter) {
    return kNameLetters.find(letter) != std::string_view::npos ||
           std::string_view("-+./:=,").find(letter) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  const bool is_printable = api::printable(text) == text;
  std::string word = is_printable ? "'" : "$'";
  for (const char letter : text) {
    if (is_printable) {
      word += letter == '\'' ? "'\\''" : std::string(1, letter);
    } else {
      word += is_plain(letter) ? std::string(1, letter)
                               : fmt::format("\\{:03o}", static_cast<uint8_t>(letter));
    }
  }
  return word + "'";
}

Environment own_environment() {
  Environment own = environment_of(getpid());
  const Environment usual = environment_of(starting_point());
  std::erase_if(own, [&](const auto& entry) {
    const auto found = usual.find(entry.first);
    const bool is_usual = usual.empty() || (found != usual.end() && found->second == entry.second);
    return is_left_out(entry.first) || (is_usual && !always_matters(entry.first));
  });
  return own;
}

}  // namespace hsarr::schedule
