#include "replayer/verdicts.h"

#include <hsarr/api/process.h>

namespace hsarr::replayer {

void Verdicts::diverge(const std::string& message) {
  const std::lock_guard guard(lock_);
  if (policy_ == OnDivergence::exit) report_and_exit(kExitDiverged, "divergence " + message);
  divergences_.push_back("divergence " + message);
}

std::vector<std::string> Verdicts::divergences() const {
  const std::lock_guard guard(lock_);
  return divergences_;
}

void Verdicts::warn(const std::string& topic, const std::string& message) {
  const std::lock_guard guard(lock_);
  if (!is_muted_ && topics_.insert(topic).second) report("warning: " + message);
}

}  // namespace hsarr::replayer
