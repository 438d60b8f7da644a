// The logs of one recording. The first process's is LOG, and later ones' are LOG.1, LOG.2 and so
// on. Where each MPI rank has a launcher of its own, rank 3 has LOG.rank3, LOG.rank3.1 and so on.
#pragma once

#include "core/log/header.h"

namespace hsarr::log {

struct FamilyMember {
  std::string path;
  Header header;
};

// `path` itself for rank 0 and outside MPI.
std::string path_for_rank(const std::string& path, int32_t rank);

// `path` and the numbered logs beside it, without any that an older recording left there. Throws
// Error if `path` cannot be read.
std::vector<FamilyMember> read_family(const std::string& path);

// The same, unless it has no log of this rank and the rank had a launcher of its own.
std::vector<FamilyMember> read_family_for_rank(const std::string& path, int32_t rank);

// Throws Error, which says how to record again, unless the log was recorded with --exact.
void require_exact(const Header& header, const std::string& path);

}  // namespace hsarr::log
