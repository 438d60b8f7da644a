// hsarr-player LOG: the process that `hsarr play` launches.
#include <hsarr/api/process.h>
#include <hsarr/replay.h>

#include <stdexcept>

int main(int argc, char** argv) try {
  if (argc != 2) return hsarr::kExitTrouble;
  hsarr::Replay replay(argv[1]);
  replay.play();
  if (replay.divergences().empty()) return 0;
  hsarr::report(replay.divergences().front());
  return hsarr::kExitDiverged;
} catch (const std::runtime_error& error) {
  hsarr::report(error.what());
  return hsarr::kExitTrouble;
}
