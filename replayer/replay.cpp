#include <hsarr/replay.h>

#include "replayer/session.h"

namespace hsarr {

Replay::Replay(const std::string& log_path)
    : session_(std::make_unique<replayer::Session>(log_path, replayer::OnDivergence::collect)) {
  mock::attach(mock::Stage::log, session_.get());
}

Replay::~Replay() { mock::attach(mock::Stage::log, nullptr); }

std::vector<std::string> Replay::divergences() const { return session_->verdicts().divergences(); }

void Replay::expect_end() { session_->expect_end(); }

}  // namespace hsarr
