// Works out from a kernel's machine code which bytes of its arguments can affect it.
//
// A kernel loads its arguments in wide pieces, padding and all, so loads alone prove little. This
// goes backwards from everything that a kernel can do (store, address memory, branch), and finds
// the bytes that those depend on. Arguments that are known decide branches, so the half of a union
// that a flag rules out does not count either.
//
// It errs towards use. It trusts only that the code never reads a register that holds nothing.
#pragma once

#include <span>

#include "core/gpu/flow_graph.h"

namespace hsarr::gpu {

// How one byte is used: any of these bits, or none if it cannot matter.
using Use = uint8_t;
constexpr Use kSteers = 1;     // decides a comparison or a branch
constexpr Use kAddresses = 2;  // goes into an address
constexpr Use kStored = 4;     // goes into what the kernel writes
constexpr Use kHandedOn = 8;   // goes to the stack, to LDS or to a function, where it may be used
constexpr Use kMayBeLoaded = 16;  // the kernel reads its arguments in ways that cannot be followed
constexpr Use kSurelyUsed = kSteers | kAddresses | kStored;

// One entry for each byte of the program's arguments. `arguments` has those that are known, if any.
// Code that cannot be followed at all has handed on every byte.
std::vector<Use> find_argument_use(const KernelCode& kernel, const std::optional<FlowGraph>& graph,
                                   std::span<const std::optional<uint8_t>> arguments = {});

}  // namespace hsarr::gpu
