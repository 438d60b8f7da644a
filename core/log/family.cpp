#include "core/log/family.h"

#include <fmt/format.h>
#include <hsarr/api/value.h>

#include <algorithm>

#include "core/log/reader.h"

namespace hsarr::log {

std::string path_for_rank(const std::string& path, int32_t rank) {
  return rank > 0 ? fmt::format("{}.rank{}", path, rank) : path;
}

std::vector<FamilyMember> read_family(const std::string& path) {
  std::vector<FamilyMember> family{{path, Reader(path).header()}};
  while (true) {
    const std::string sibling = fmt::format("{}.{}", path, family.size());
    if (!is_log(sibling)) return family;
    Header header = Reader(sibling).header();
    if (header.recording != family.front().header.recording) return family;
    family.push_back({sibling, std::move(header)});
  }
}

std::vector<FamilyMember> read_family_for_rank(const std::string& path, int32_t rank) {
  const std::string ranks_own = path_for_rank(path, rank);
  if (ranks_own == path || !is_log(ranks_own)) return read_family(path);
  if (is_log(path)) {
    std::vector<FamilyMember> family = read_family(path);
    const auto has_rank = [&](const FamilyMember& log) { return log.header.rank == rank; };
    if (std::ranges::any_of(family, has_rank)) return family;
  }
  return read_family(ranks_own);
}

void require_exact(const Header& header, const std::string& path) {
  if (header.exact) return;
  throw Error(fmt::format(
      "the log '{0}' was not recorded with --exact, so it holds no turns to repeat. Record again "
      "with `hsarr record --exact -o {0} -- PROGRAM...`, or replay it without --exact.",
      api::printable(path)));
}

}  // namespace hsarr::log
