// Functions' and variables' names, from the symbol tables of the files that hold them.
#pragma once

#include <map>
#include <span>
#include <string>

#include "core/inspect/stack.h"

namespace hsarr::inspect {

class Names {
 public:
  // Without parameters. Empty if it has no symbol.
  const std::string& of(const Place& place);

  // `in Tracer::stop, from main`: the innermost two that a user wrote, after an offset if the very
  // innermost has no name. Empty if there is none.
  std::string of_calls(std::span<const Place> calls);
  std::string of_calls(const Stack& stack);

 private:
  std::map<std::pair<std::string, uint64_t>, std::string> known_;
};

}  // namespace hsarr::inspect
