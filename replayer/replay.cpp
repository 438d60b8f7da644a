#include <hsarr/api/process.h>
#include <hsarr/replay.h>

#include "replayer/player/player.h"
#include "replayer/session.h"

namespace hsarr {

Replay::Replay(const std::string& log_path)
    : session_(std::make_unique<replayer::Session>(log_path, replayer::OnDivergence::collect)) {
  mock::attach(mock::Stage::log, session_.get());
}

Replay::~Replay() { mock::attach(mock::Stage::log, nullptr); }

std::vector<std::string> Replay::divergences() const { return session_->verdicts().divergences(); }

void Replay::play() {
  // These are about the program's data, and there is none.
  session_->verdicts().mute_warnings();
  if (const size_t left_out = replayer::play(session_->log_path())) {
    report(std::to_string(left_out) +
           " calls were left out: they never returned, or name objects that "
           "this run lacks, or functions that this build lacks.");
  }
  session_->expect_end();
}

void Replay::expect_end() { session_->expect_end(); }

}  // namespace hsarr
