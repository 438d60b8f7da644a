// Replays a log inside a test, with no launcher.
#pragma once

#include <hsarr/api/replay_options.h>

#include <memory>
#include <string>
#include <vector>

namespace hsarr {

namespace replayer {
class Session;
}

// While this lives, each runtime that the simulator opens has the log's machine and gives the log's
// answers. Make it while the runtime is closed, and only one at a time.
class __attribute__((visibility("default"))) Replay {
 public:
  // Throws std::runtime_error, with a message for the user, if the log cannot be replayed.
  explicit Replay(const std::string& log_path);
  Replay(const std::string& log_path, const ReplayOptions& options);
  ~Replay();
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;

  // Where the program has parted from the log so far. Such a call fails with HSA_STATUS_ERROR, and
  // the process goes on.
  std::vector<std::string> divergences() const;

  // Stands in for the program, and issues the log's calls, callbacks and packets: from the opening
  // hsa_init, which loads the tools, to their unloading. The runtime must be closed.
  void play();

  // Call when the program has finished: recorded work that it never did becomes a divergence.
  void expect_end();

 private:
  std::unique_ptr<replayer::Session> session_;
};

}  // namespace hsarr
