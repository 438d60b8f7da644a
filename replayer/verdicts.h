// Where a replay's divergences and warnings go.
#pragma once

#include <mutex>
#include <set>
#include <string>
#include <vector>

namespace hsarr::replayer {

enum class OnDivergence { exit, collect };

class Verdicts {
 public:
  explicit Verdicts(OnDivergence policy) : policy_(policy) {}

  // Ends the process with status 120, unless divergences are being collected.
  void diverge(const std::string& message);
  std::vector<std::string> divergences() const;

  // The replay goes on, but may be wrong. Only the first warning on each topic is printed.
  void warn(const std::string& topic, const std::string& message);
  void mute_warnings() { is_muted_ = true; }

 private:
  bool is_muted_ = false;
  OnDivergence policy_;
  mutable std::mutex lock_;
  std::vector<std::string> divergences_;
  std::set<std::string> topics_;
};

}  // namespace hsarr::replayer
