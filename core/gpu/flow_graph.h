// A kernel's instructions, in basic blocks.
#pragma once

#include <vector>

#include "core/gpu/instruction.h"

namespace hsarr::gpu {

// What the hardware is told about a kernel, as far as it bears on its first registers.
struct KernelCode {
  std::string_view processor;
  std::string_view code;      // from its first instruction to its last
  uint32_t visible_size = 0;  // of the program's arguments; the runtime's follow them
  std::optional<Register> arguments_pointer;
  // These words of the arguments are in registers from the start.
  Register first_preloaded = 0;
  uint32_t preloaded_offset = 0;
  uint32_t preloaded_words = 0;
  bool has_stack = false;
  std::optional<Register> packet_pointer;
  std::array<std::optional<Register>, 3> workgroup_ids;
  uint32_t work_item_ids = 1;        // for so many dimensions
  bool packs_work_item_ids = false;  // into ten bits each of one register
};

struct FlowGraph {
  static constexpr size_t kNone = SIZE_MAX;

  // Compilers keep spare scalar values in the lanes of vector registers. Each such lane gets a
  // register number of its own, from kRegisterCount on, and moves to and from it become plain.
  struct Lane {
    Register vector;
    uint64_t number;
    bool operator==(const Lane&) const = default;
  };

  struct Block {
    size_t begin;
    size_t end;
    size_t next = kNone;  // the block that it falls into
    size_t target = kNone;
  };

  std::vector<Instruction> instructions;
  std::vector<Block> blocks;  // the first is the entry
  std::vector<Lane> lanes;

  size_t register_count() const { return kRegisterCount + lanes.size(); }
};

// Nothing if an instruction is not known, or control goes where it cannot be followed.
std::optional<FlowGraph> build_flow_graph(const KernelCode& kernel);

}  // namespace hsarr::gpu
