#include "mock_hsa/lifecycle/release_choice.h"

#include <fmt/format.h>
#include <hsarr/api/process.h>
#include <hsarr/api/value.h>

#include <map>

#include "core/base/variables.h"
#include "mock_hsa/lifecycle/built_for.h"
#include "mock_hsa/runtime/release.h"
#include "mock_hsa/runtime/table.h"

namespace hsarr::mock {
namespace {

using api::Release;

std::optional<Release> release_in_variable() try {
  const std::string_view text = variable(kRocmVariable);
  return text.empty() ? std::nullopt : std::optional(api::parse_release(text));
} catch (const std::runtime_error& error) {
  report_and_exit(kExitTrouble, fmt::format("{}: {}.", kRocmVariable, error.what()));
}

// hsarr's own tools read any release's tables.
bool is_foreign(std::string_view path) {
  return !path.empty() && !path.substr(path.rfind('/') + 1).starts_with("libhsarr-");
}

// A test opens the runtime thousands of times. The lifecycle's lock guards this.
std::optional<Release> built_for(const std::string& tool) {
  struct Known : std::map<std::string, std::optional<Release>> {};
  const auto [known, is_new] = immortal<Known>().try_emplace(tool);
  if (is_new && is_foreign(tool)) known->second = release_of_tool(tool);
  return known->second;
}

[[noreturn]] void refuse_reader(const std::string& who, Release own, Release presented) {
  report_and_exit(kExitTrouble,
                  fmt::format("{0} was built for {1}, and cannot read the tables of {2}. Pass "
                              "--rocm {3}, or set {4}={3}.",
                              who, api::title_of(own), api::title_of(presented),
                              api::info(own).name, kRocmVariable));
}

std::string the_tool(const std::string& path) {
  return path.empty() ? "a tool" : "the tool '" + api::printable(path) + "'";
}

}  // namespace

ReleaseChoice::ReleaseChoice(const Settings& settings,
                             const std::function<std::vector<std::string>()>& tools) {
  const std::optional<Release> headers = releases.of_callers_headers.load();
  const std::optional<Release> logs = releases.of_log.load();
  const std::optional<Release> named = settings.release ? settings.release : release_in_variable();
  if (!settings.release && named && headers && !api::share_a_layout(*named, *headers)) {
    refuse_reader("this test", *headers, *named);
  }
  releases.is_named = named.has_value();
  std::optional<Release> chosen = named ? named : headers;
  is_the_logs_ = !chosen && logs;
  if (is_the_logs_) chosen = logs;
  if (!chosen) {
    for (const std::string& tool : tools()) chosen = std::max(chosen, built_for(tool));
    // A program may need more than an older tool knows of.
    const std::optional<Release> programs = release_of_program();
    if (!chosen || (programs > chosen && api::share_a_layout(*programs, *chosen)))
      chosen = programs;
  }
  release_ = chosen.value_or(release_);
}

bool ReleaseChoice::load_checked(const std::string& path,
                                 const std::function<bool()>& on_load) const {
  const std::optional<Release> own = built_for(path);
  if (own && !api::share_a_layout(*own, release_)) refuse_reader(the_tool(path), *own, release_);
  const std::vector<void*> before = live_amd_slots();
  const bool is_loaded = on_load();
  check_patches(path, before);
  return is_loaded;
}

void ReleaseChoice::check_patches(const std::string& path, const std::vector<void*>& before) const {
  const std::vector<void*> after = live_amd_slots();
  size_t reach = after.size();
  while (reach > 0 && after[reach - 1] == before[reach - 1]) --reach;
  if (reach > api::info(release_).amd_slots) {
    report_and_exit(
        kExitTrouble,
        fmt::format("{} wrote past the end of the AMD table of {}. Pass --rocm with the "
                    "release that it was built for, or set {} to it.",
                    the_tool(path), api::title_of(release_), kRocmVariable));
  }

  // A log may come from anywhere, but a tool was most likely built for the ROCm that is here.
  if (!is_the_logs_ || reach == 0 || !is_foreign(path) || built_for(path)) return;
  std::optional<Release> here = release_of_program();
  if (!here) here = release_of_this_system().value_or(api::kReleaseOfHeaders);
  if (reach > api::info(*here).amd_slots) return;
  for (const api::Function function : api::served_functions()) {
    const std::optional<size_t> slot = api::slot_of(*here, function);
    if (api::info(function).table != api::Table::amd || !slot || before[*slot] == after[*slot] ||
        slot == api::slot_of(release_, function)) {
      continue;
    }
    report_and_exit(
        kExitTrouble,
        fmt::format("{} wraps a slot that has one function in {}, which the log is from, and "
                    "another in {}, which is here. Pass --rocm {} or --rocm {}, whichever it was "
                    "built for.",
                    the_tool(path), api::title_of(release_), api::title_of(*here),
                    api::info(release_).name, api::info(*here).name));
  }
}

}  // namespace hsarr::mock
