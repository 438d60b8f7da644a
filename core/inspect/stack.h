// Where a thread is, in terms that another process can turn into names (names.h). Nothing here
// allocates or takes the loader's main lock.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace hsarr::inspect {

// An address as a library's file has it.
struct Place {
  // Empty for an address in no library.
  static Place of(uintptr_t address);

  std::string_view library;  // its path, which lives as long as it is loaded
  uint64_t address = 0;
};

// The innermost calls, as addresses within the calling instructions. Zeros follow them.
using Stack = std::array<uintptr_t, 48>;
void capture(Stack& stack);

// By a file's name, without its folder.
bool is_hsarrs_library(std::string_view name);
bool is_sanitizer(std::string_view name);
// Neither of those, nor the C or C++ library: code that a user would look for.
bool is_users(const Place& place);

}  // namespace hsarr::inspect
