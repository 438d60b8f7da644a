#include "core/machine/load.h"

#include <fmt/format.h>
#include <hsarr/api/value.h>

#include <stdexcept>

#include "core/machine/built_in.h"

namespace hsarr::machine {

Machine load_machine(const std::string& name_or_path) {
  if (std::optional<Machine> machine = built_in_machine(name_or_path)) return std::move(*machine);
  throw std::runtime_error(fmt::format("there is no machine '{}'; the built-in machines are {}",
                                       api::printable(name_or_path),
                                       fmt::join(built_in_names(), ", ")));
}

}  // namespace hsarr::machine
