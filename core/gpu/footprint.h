// Works out from a kernel's machine code where one dispatch of it can write.
//
// Comparing memory cannot tell a kernel's writes from those that the host makes meanwhile, and
// costs what is compared. Most kernels write at an argument plus some multiple of a work-item's
// number and of their loops' counters, under tests of the same. Following those sums (stores/)
// bounds their stores, often to the byte. Where that fails, as for an index that is loaded, it is
// still known which argument an address came from.
//
// It errs towards writes. It trusts only that a pointer plus a number stays in its allocation.
#pragma once

#include <span>

#include "core/gpu/flow_graph.h"

namespace hsarr::gpu {

// The start of a dispatch packet, which has its grid and its workgroups' size.
constexpr size_t kShapeBytes = 32;

// With no shape and no arguments, it stands for any dispatch with pointers in those places.
struct Dispatch {
  std::string_view shape;
  std::string_view arguments;          // the runtime's too
  std::span<const uint32_t> pointers;  // where in those the pointers of interest are
};

// How stores fill their range.
enum class Density : uint8_t {
  sparse,       // they leave gaps, or it is not known
  conditional,  // they would fill it, but whether each is made depends on data
  dense,
};

struct Footprint {
  struct Stores {
    size_t pointer;  // an index into Dispatch::pointers
    uint64_t begin = 0;
    uint64_t end = UINT64_MAX;
    Density density = Density::sparse;
  };

  std::vector<Stores> stores;
  std::vector<size_t> stored_pointers;  // that it may leave in memory
  bool reads_through_loaded_pointers = false;
  bool writes_through_loaded_pointers = false;
};

// Code that cannot be followed, or that is a stub with no store at all, may do everything.
Footprint find_footprint(const KernelCode& kernel, const std::optional<FlowGraph>& graph,
                         const Dispatch& dispatch);

}  // namespace hsarr::gpu
