// Writing the command that repeats a run.
#pragma once

#include <map>
#include <string>

namespace hsarr::schedule {

// One word for a shell, on one line and with no control character in it.
std::string shell_word(std::string_view text);

// What this process was started with, and a user's shell would lack: the variables that ROCm, the
// loader, the sanitizers or hsarr read, and any that were set on the way from the shell or CTest.
// Those that are named like secrets are left out, since this ends up in logs.
std::map<std::string, std::string> own_environment();

}  // namespace hsarr::schedule
