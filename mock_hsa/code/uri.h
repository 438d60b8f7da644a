// Where a code object came from, in the notation that ROCr gives to debuggers and profilers.
#pragma once

#include <string>
#include <string_view>

namespace hsarr::mock {

// "file://PATH#offset=N&size=N" for bytes within the program or one of its libraries, and otherwise
// "memory://PID#offset=0xADDRESS&size=N".
std::string uri_of_memory(std::string_view bytes);

// For `bytes` that were read from `offset` in an open file. A whole file has only its path.
std::string uri_of_file(int file, size_t offset, std::string_view bytes, bool whole);

}  // namespace hsarr::mock
