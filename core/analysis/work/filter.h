// Picks records by what a user can see of them in a dump.
#pragma once

#include <hsarr/api/value.h>

#include "core/analysis/work/input.h"

namespace hsarr::analysis {

// Call numbers, both included.
struct CallRange {
  uint64_t first = 0;
  uint64_t last = UINT64_MAX;

  // From `7`, `7-20`, `7-` or `-20`; all calls if it is empty. Throws std::runtime_error.
  static CallRange parse(std::string_view text);

  bool holds(const log::Record& record) const {
    return record.number + record.repeat > first && record.number <= last;
  }
};

// A record must meet every condition that is given, and any one item of each list.
struct Filter {
  std::vector<std::string> functions;  // patterns, as for matches()
  std::vector<std::string> threads;    // numbers or lineages
  std::vector<std::string> objects;
  bool only_failed = false;
  CallRange range;

  bool takes_place_of(const log::Record& record) const;  // its thread and its number
  bool takes_function(const log::Entry& entry) const;
  // An object stands for its parts too: `queue#1.doorbell`, `alloc#3+0x40`.
  bool takes_object(std::string_view name) const;
  bool takes_object_in(const api::Value& value) const;
};

// Whether any part of a text fits a pattern, in which `*` stands for any text and nothing else is
// special, except `^` first and `$` last, for the text's two ends. Letter case is ignored.
bool matches(std::string_view pattern, std::string_view text);

}  // namespace hsarr::analysis
