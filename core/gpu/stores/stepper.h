// Takes a work-item past one instruction, and notes where it stores and what it stores there.
#pragma once

#include <map>
#include <set>

#include "core/gpu/footprint.h"
#include "core/gpu/stores/density.h"
#include "core/gpu/stores/work_item.h"

namespace hsarr::gpu {

struct FoundStores {
  struct Store {
    Interval bytes;  // the first, and one past the last
    Origins origins = 0;
    Fill fill;
    bool is_sure = false;  // so much is filled whatever the data
  };

  std::map<uint32_t, Store> stores;  // by instruction
  Origins stored = 0;                // of data
  Origins read = 0;                  // of addresses
  bool is_lost = false;
};

class Stepper {
 public:
  // `spilled` is what is known to go to the stack or to LDS.
  Stepper(const KernelCode& kernel, const FlowGraph& graph, const Dispatch& dispatch,
          Origins spilled);

  WorkItem first_work_item() const;
  // One that writes EXEC may leave that undecided.
  void step(uint32_t index, WorkItem& item);
  // Every work-item that comes to that fork takes that way in the end.
  void note_way_out_of_loop(uint32_t instruction, bool value) {
    exits_.emplace(instruction, value);
  }

  Origins spilled() const { return spilled_; }
  // Something came back from the stack or from LDS before all that goes there was known.
  bool has_unspilled_too_early() const { return (spilled_ & ~least_unspilled_) != 0; }

  FoundStores found;

 private:
  Origins unspilled();
  Origins origins_in(const Operand& operand, int first_word = 0) const;
  Origins resulting_origins(int word);
  Cell argument_at(const WorkItem& item, uint64_t offset, size_t size) const;
  Sum address() const;
  void write(int word, const Cell& cell);
  void write_flag(const Operand& flag, Condition condition);

  void load();
  void store();
  void select();
  void compare();
  void compute();

  const KernelCode& kernel_;
  const FlowGraph& graph_;
  const Dispatch& dispatch_;
  std::array<bool, kRegisterCount> holds_lanes_{};
  std::set<std::pair<uint32_t, bool>> exits_;
  Origins spilled_;
  Origins least_unspilled_ = ~Origins{0};
  // Of the step that is being taken.
  uint32_t index_ = 0;
  const Instruction* instruction_ = nullptr;
  WorkItem* item_ = nullptr;
};

}  // namespace hsarr::gpu
