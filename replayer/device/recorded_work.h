// The device side of a log, which the replayer reads as the readers do.
#pragma once

#include "core/analysis/work/recorded_work.h"

namespace hsarr::replayer {

using analysis::DeviceLog;
using analysis::RecordedPointer;
using analysis::RecordedRegion;
using analysis::RecordedWork;
using analysis::RecordedWrites;
using api::Word;

}  // namespace hsarr::replayer
