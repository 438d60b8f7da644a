// Has the machine described by another process, running hsarr-snapshot on the same runtime.
//
// The recorder starts it, and not the launcher, because only the recorded process knows which
// runtime it loaded and which GPUs its own environment lets it see. That also puts the machine in
// the log before the first call, so a log is whole even if the launcher is killed or absent.
#pragma once

#include "core/log/header.h"

namespace hsarr::recorder {

constexpr unsigned kSnapshotSeconds = 60;

// Throws log::Error.
std::shared_ptr<const machine::Machine> snapshot_in_another_process(const std::string& runtime);

}  // namespace hsarr::recorder
