// Follows values forwards through a kernel: constants, and pointers into its argument buffer.
//
// The first tell which branches can be taken, and how far an index can go, given the arguments that
// are known. The second tell which loads read arguments.
#pragma once

#include <span>

#include "core/gpu/flow_graph.h"

namespace hsarr::gpu {

// A value of which some bits are known.
struct Bits {
  uint64_t value = 0;  // 0 where it is not known
  uint64_t known = 0;

  bool is_zero() const { return known == UINT64_MAX && value == 0; }
  bool is_nonzero() const { return value != 0; }
};

// Whether something points into the argument buffer, and where.
struct ArgumentPointer {
  enum class Kind : uint8_t {
    none,
    exact,
    maybe,    // on some paths, and then exactly
    indexed,  // at `offset`, plus something that is not known
  };

  Kind kind = Kind::none;
  int32_t offset = 0;
  uint32_t spread = 0;  // it may also be this much further on, by an index with a known limit

  bool operator==(const ArgumentPointer&) const = default;
};

struct Values {
  // What holds whenever one instruction runs.
  struct Facts {
    std::array<Bits, 3> from;
    ArgumentPointer address;  // of a load
  };
  struct Exits {
    bool is_reached = false;
    bool falls = false;
    bool branches = false;
  };

  std::vector<Facts> facts;    // by instruction
  std::vector<Exits> exits;    // by block
  bool loses_pointer = false;  // to the program's arguments, so any of them may be read
};

// `arguments` has the bytes of the argument buffer that are known.
Values follow_values(const KernelCode& kernel, const FlowGraph& graph,
                     std::span<const std::optional<uint8_t>> arguments);

}  // namespace hsarr::gpu
