#include "mock_hsa/runtime/settings.h"

#include <fmt/format.h>
#include <hsarr/api/process.h>
#include <hsarr/api/value.h>
#include <strings.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace hsarr::mock {
namespace {

template <class Number>
std::optional<Number> number_in(const char* name, Number most, std::string_view expected) {
  const std::string_view text = variable(name);
  if (text.empty()) return std::nullopt;
  Number number{};
  const auto result = std::from_chars(text.begin(), text.end(), number);
  if (result.ec == std::errc() && result.ptr == text.end() && text[0] != '-' && number <= most) {
    return number;
  }
  report_and_exit(kExitTrouble,
                  fmt::format("{} is '{}'; set it to {}", name, api::printable(text), expected));
}

}  // namespace

bool means_yes(std::string_view value) {
  if (!value.empty() && value.find_first_not_of('0') == std::string_view::npos) return false;
  const auto words = {"off", "false", "no", "n", "f"};
  return std::none_of(words.begin(), words.end(), [text = std::string(value)](const char* word) {
    return strcasecmp(text.c_str(), word) == 0;
  });
}

Settings Settings::from_environment() {
  Settings settings;
  if (const auto seed = number_in("HSARR_SEED", UINT64_MAX, "a whole number from 0 to 2^64 - 1")) {
    settings.policy = Policy::seeded;
    settings.seed = *seed;
  }
  if (const auto seconds =
          number_in("HSARR_WATCHDOG", 1e6, "at most a million seconds, or 0 for no watchdog")) {
    settings.watchdog = std::chrono::milliseconds(std::llround(std::ceil(*seconds * 1000)));
  }
  if (const std::string_view paced = variable("HSARR_PACED"); !paced.empty() && means_yes(paced)) {
    settings.time = Time::paced;
  }
  const std::string_view execute = variable("HSARR_EXECUTE");
  settings.executes = !execute.empty() && means_yes(execute);
  settings.interrupts = variable("HSA_ENABLE_INTERRUPT") != "0";
  return settings;
}

}  // namespace hsarr::mock
