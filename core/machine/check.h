// The limits of a machine, and what makes one impossible whatever its source.
#pragma once

#include <optional>

#include "core/machine/machine.h"

namespace hsarr::machine {

constexpr size_t kMaxFileMiB = 8;
constexpr size_t kMaxAgents = 256;
constexpr size_t kMaxPools = 16;  // of one agent, as are the ISAs
constexpr size_t kMaxIsas = 16;
constexpr uint32_t kMaxNodes = 1024;
constexpr size_t kLongestName = 63;

// Programs pass buffers of the documented size, which longer text would overrun.
size_t longest_text(const api::AttributeInfo& attribute);

struct Flaw {
  size_t agent;
  uint32_t attribute;  // of that agent: where a reader should point
  std::string message;
};

// Of a completed machine.
std::optional<Flaw> find_flaw(const Machine& machine);

}  // namespace hsarr::machine
