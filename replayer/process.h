// The replayer's state in one process. It is constant-initialised and never destroyed, since
// programs call HSA from their exit handlers.
//
// A forked child keeps its parent's session for the answers to queries, which need no lock. It has
// no use of the devices, as on ROCr, until it opens the runtime itself and gets a log of its own.
#pragma once

namespace hsarr::replayer {

class ExactReplay;
class Session;

struct Process {
  Session* session = nullptr;    // the one that answers
  ExactReplay* exact = nullptr;  // only in the preloaded replayer, under --exact
};

inline constinit Process process;

}  // namespace hsarr::replayer
