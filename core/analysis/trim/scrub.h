// Takes out of a log what identifies a machine or its user: UUIDs, paths, and with those any host
// name. Every text keeps its length, since programs size their buffers by what they were told.
#pragma once

#include <map>
#include <set>

#include "core/log/rewriter.h"

namespace hsarr::analysis {

class Scrubber {
 public:
  // The header first, and then every record in order, each after its code object.
  void scrub(log::Header& header);
  // `args` are the record's own, to be changed.
  void scrub(const log::Record& record, std::span<api::Word> args,
             std::vector<log::ChangedPiece>& changes);

  // Returns whether a replay can tell the result from the program's own code object.
  bool scrub_code(std::string& code);

 private:
  std::string without_uuids(std::string text);

  std::map<std::string, std::string> pseudonyms_;
  std::set<uint64_t> agent_tags_{0};
  std::map<uint64_t, uint64_t> new_code_hashes_;  // by the old
};

}  // namespace hsarr::analysis
