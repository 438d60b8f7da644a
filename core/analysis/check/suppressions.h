// Findings that a user knows of. Each line of a file is `KIND: PATTERN`, a comment or blank.
#pragma once

#include "core/analysis/check/findings.h"

namespace hsarr::analysis {

class Suppressions {
 public:
  // `hip`, for the built-in list, or a file. Throws std::runtime_error, which names the line.
  void add(const std::string& source);

  bool cover(const Finding& finding) const;

 private:
  struct Rule {
    std::string kind;
    std::string pattern;  // as for matches()
  };

  void add_lines(std::string_view text);

  std::vector<Rule> rules_;
};

}  // namespace hsarr::analysis
