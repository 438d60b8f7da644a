// Stands in for the program: issues a log's calls through the live table, each on a thread that has
// the recorded one's lineage, while the replayer answers them as it would the program's.
//
// The timeline (timeline.h) says which thread goes next. The calls that were made inside an
// iteration's callback are made inside the live callback. A signal handler's are made on the thread
// that stands for the runtime's, once the live handler has fired, because the simulator fires
// handlers in an order of its own.
//
// Before a thread goes past a load or a wait that saw progress, it waits until the live work has
// got as far. If that never happens, the player warns and goes on.
#pragma once

#include <string>

namespace hsarr::replayer {

// From the opening hsa_init to the unloading of the tools. Returns how many calls were left out,
// because they named objects that this run lacks or functions that this build lacks. Throws
// log::Error.
size_t play(const std::string& log_path);

}  // namespace hsarr::replayer
