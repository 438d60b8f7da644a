// The machine file, which docs/machine-files.md defines. to_json() is in load.h.
#pragma once

#include "core/machine/machine.h"

namespace hsarr::machine {

constexpr uint64_t kJsonFormat = 1;

// JSON's numbers are doubles to most readers, so from here on they are written as strings.
constexpr uint64_t kFirstInexactNumber = uint64_t{1} << 53;

Machine from_json(std::string_view text, std::string_view name);

// Whether an attribute is a set of bits, which a file lists by name.
bool is_bit_set(const api::AttributeInfo& attribute);
// ROCm's name for the bit, or else `bit 9`.
std::string bit_name(const api::AttributeInfo& attribute, size_t bit);

// The names by which a file refers to the agents (`gpu0`) or the ISAs (`isa0`).
std::vector<std::string> object_names(const Machine& machine, api::Type type);

}  // namespace hsarr::machine
