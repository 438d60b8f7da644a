#include "replayer/log_choice.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "core/log/family.h"
#include "core/log/process_identity.h"
#include "core/log/reader.h"

namespace hsarr::replayer {

std::string choose_log(const std::string& path, const std::string& claims_folder) {
  const log::ProcessIdentity self = log::this_process();
  std::vector<log::FamilyMember> family = log::read_family(path);
  const auto has_own_rank = [&](const log::FamilyMember& log) {
    return log.header.rank == self.rank;
  };
  const std::string ranks_own = log::path_for_rank(path, self.rank);
  if (std::none_of(family.begin(), family.end(), has_own_rank) && log::is_log(ranks_own)) {
    family = log::read_family(ranks_own);
  }

  const auto likeness = [&](const log::FamilyMember& log) {
    return std::tuple(has_own_rank(log), log.header.program == self.program,
                      log.header.forks == self.forks, log.header.command_hash == self.command_hash);
  };
  std::stable_sort(family.begin(), family.end(),
                   [&](const auto& a, const auto& b) { return likeness(a) > likeness(b); });
  if (claims_folder.empty()) return family.front().path;
  for (const log::FamilyMember& log : family) {
    if (likeness(log) != likeness(family.front())) break;
    const auto claim = claims_folder / std::filesystem::path(log.path).filename();
    if (mkdir(claim.c_str(), 0700) == 0) return log.path;
  }
  return family.front().path;
}

}  // namespace hsarr::replayer
