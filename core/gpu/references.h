// Finds where code takes an address relative to the program counter: of a function, a constant, a
// variable, or the far end of a long branch. Compilers write one sequence for that on every
// processor, so this needs no decoder.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace hsarr::gpu {

// Offsets count from the start of the code.
struct Reference {
  int64_t target;
  uint64_t low_literal;   // where the low half of the distance stands
  uint64_t high_literal;  // the same for the high half, or `low_literal` if it has no literal
};

std::vector<Reference> find_references(std::string_view code, std::string_view processor);

}  // namespace hsarr::gpu
