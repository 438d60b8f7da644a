#include <hsarr/api/process.h>
#include <hsarr/replay.h>

#include "replayer/player/player.h"
#include "replayer/session.h"

namespace hsarr {

Replay::Replay(const std::string& log_path) : Replay(log_path, {}) {}

Replay::Replay(const std::string& log_path, const ReplayOptions& options) {
  replayer::VerdictRules rules(replayer::OnDivergence::collect);
  rules.is_strict |= options.strict;
  if (!options.suppressions.empty()) rules.suppressions.add_file(options.suppressions);
  session_ = std::make_unique<replayer::Session>(log_path, std::move(rules));
  mock::attach(mock::Stage::log, session_.get());
}

Replay::~Replay() { mock::attach(mock::Stage::log, nullptr); }

std::vector<std::string> Replay::divergences() const { return session_->verdicts().divergences(); }

void Replay::play() {
  session_->expect_play();
  if (const size_t left_out = replayer::play(session_->log_path())) {
    report(std::to_string(left_out) +
           " calls were left out: they never returned, or name objects that "
           "this run lacks, or functions that the simulated ROCm lacks (see --rocm).");
  }
  session_->expect_end();
  if (const uint64_t last_call = session_->early_end()) report(log::early_end_text(last_call));
}

void Replay::expect_end() { session_->expect_end(); }

}  // namespace hsarr
