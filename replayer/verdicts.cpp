#include "replayer/verdicts.h"

#include <hsarr/api/process.h>

#include "core/base/variables.h"
#include "core/log/rocm_variables.h"

namespace hsarr::replayer {

VerdictRules::VerdictRules(OnDivergence policy)
    : on_divergence(policy), is_strict(is_switched_on(kStrictVariable)) {
  if (const char* lines = std::getenv(kSuppressionsVariable)) {
    suppressions.add_text(lines, kSuppressionsVariable);
  }
}

void Verdicts::diverge(const std::string& message) {
  if (ignores_divergences_) return;
  const std::string text = "divergence " + message + log::differing_rocm_variables(variables_);
  const std::lock_guard guard(found_.mutex);
  if (rules_.on_divergence == OnDivergence::exit) report_and_exit(kExitDiverged, text);
  found_.divergences.push_back(text);
}

std::vector<std::string> Verdicts::divergences() const {
  const std::lock_guard guard(found_.mutex);
  return found_.divergences;
}

bool Verdicts::is_new(const std::string& topic) {
  const std::lock_guard guard(found_.mutex);
  return found_.topics.insert(topic).second;
}

void Verdicts::doubt(const std::string& message) {
  if (ignores_doubts_) return;
  rules_.is_strict ? diverge("under --strict: " + message) : report("warning: " + message);
}

}  // namespace hsarr::replayer
