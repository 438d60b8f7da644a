// Stands in for the program: issues a log's calls through the live table, each on a thread that has
// the recorded one's lineage, while a Session answers them as it would the program's.
//
// An iteration's recorded calls are made inside the live callback. A handler's are made on the
// thread that stands for the runtime's, once the live handler has fired, since the simulator fires
// handlers in an order of its own. Before going past a load that saw progress, the player waits
// until the live work has got as far.
#pragma once

#include <string>

namespace hsarr::replayer {

// From the opening hsa_init to the unloading of the tools. Returns how many calls were left out,
// because they named objects that this run lacks or functions that this build lacks. Throws
// log::Error.
size_t play(const std::string& log_path);

}  // namespace hsarr::replayer
