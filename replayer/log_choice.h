// Finds this process's own log among those of a recording (core/log/family.h).
#pragma once

#include "core/log/progress.h"

namespace hsarr::replayer {

// Where processes note which logs they have taken: with the launcher, or else in a folder, if any.
struct Claims {
  std::span<log::ReplayProgress> progress;
  std::string folder;
};

struct ChosenLog {
  std::string path;
  log::ReplayProgress* progress =
      nullptr;  // unless there is no launcher, or another process has it
  // It is a rank's, and this is another program with no rank: most likely mpirun, which looks at
  // the GPUs. Such a process owes the log's work only once it has done some.
  bool is_borrowed = false;
};

// The log whose process was most like this one. Of several that were alike, it is the first that no
// other process has claimed. Throws log::Error.
ChosenLog choose_log(const std::string& path, const Claims& claims);

}  // namespace hsarr::replayer
