// The machines that have names.
#pragma once

#include <optional>

#include "core/machine/machine.h"

namespace hsarr::machine {

std::optional<Machine> built_in_machine(std::string_view name);

}  // namespace hsarr::machine
