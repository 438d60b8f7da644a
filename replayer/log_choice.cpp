#include "replayer/log_choice.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "core/log/family.h"
#include "core/log/process_identity.h"

namespace hsarr::replayer {

ChosenLog choose_log(const std::string& path, const Claims& claims) {
  const log::ProcessIdentity self = log::this_process();
  std::vector<log::FamilyMember> family = log::read_family_for_rank(path, self.rank);
  const auto likeness = [&](const log::FamilyMember& log) {
    return std::tuple(log.header.rank == self.rank, log.header.program == self.program,
                      log.header.forks == self.forks, log.header.command_hash == self.command_hash);
  };
  std::stable_sort(family.begin(), family.end(),
                   [&](const auto& a, const auto& b) { return likeness(a) > likeness(b); });
  for (const log::FamilyMember& log : family) {
    if (likeness(log) != likeness(family.front())) break;
    const auto progress = std::ranges::find(claims.progress, log::name_in_progress(log.path),
                                            &log::ReplayProgress::name);
    if (progress != claims.progress.end()) {
      if (self.rank < 0 && log.header.rank >= 0 && log.header.program != self.program)
        return {log.path, &*progress, true};
      if (progress->is_claimed.exchange(1) == 0) return {log.path, &*progress};
    } else if (!claims.folder.empty()) {
      const auto claim = claims.folder / std::filesystem::path(log.path).filename();
      if (mkdir(claim.c_str(), 0700) == 0) return {log.path};
    }
  }
  return {family.front().path};
}

}  // namespace hsarr::replayer
