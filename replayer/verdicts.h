// Where a replay's divergences and doubts go.
//
// A divergence is a proven difference from the recording. A doubt means that the results may be
// wrong: it is a warning, and under --strict a divergence.
#pragma once

#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "core/analysis/work/work_suppressions.h"
#include "core/base/own_mutex.h"

namespace hsarr::replayer {

enum class OnDivergence { exit, collect };

struct VerdictRules {
  // With what HSARR_STRICT and HSARR_SUPPRESSIONS say. Throws std::runtime_error.
  explicit VerdictRules(OnDivergence policy);

  OnDivergence on_divergence;
  bool is_strict;
  analysis::WorkSuppressions suppressions;
};

class Verdicts {
 public:
  // `variables` are the log's.
  Verdicts(VerdictRules rules, const std::vector<std::string>& variables)
      : rules_(std::move(rules)), variables_(variables) {}

  const analysis::WorkSuppressions& suppressions() const { return rules_.suppressions; }

  // Ends the process with status 120, unless divergences are being collected.
  void diverge(const std::string& message);
  std::vector<std::string> divergences() const;

  // Only the first doubt on each topic counts. is_new() uses the topic up.
  void doubt(const std::string& topic, const std::string& message) {
    if (is_new(topic)) doubt(message);
  }
  bool is_new(const std::string& topic);
  void doubt(const std::string& message);
  // For a play, in which there is no program, and so no data to be wrong.
  void ignore_doubts() { ignores_doubts_ = true; }
  void ignore_divergences() { ignores_divergences_ = true; }

  // In a forked child, where no thread is left to unlock what was locked.
  void forget_all() { new (&found_) Found; }

 private:
  struct Found {
    mutable OwnMutex mutex;
    std::vector<std::string> divergences;
    std::set<std::string> topics;
  };

  VerdictRules rules_;
  const std::vector<std::string>& variables_;
  bool ignores_doubts_ = false;
  bool ignores_divergences_ = false;
  Found found_;
};

}  // namespace hsarr::replayer
