// Standard output for the commands that print. A closed pipe ends them quietly.
#pragma once

#include <string_view>

#include "core/log/reader.h"

namespace hsarr::cli {

// Both throw std::runtime_error if the output cannot be written.
void print(std::string_view text);
void finish_output();

// Ends a command that has read a whole log: reports what was cut or damaged, and gives the status.
int finish_reading(const log::Reader& reader);

}  // namespace hsarr::cli
