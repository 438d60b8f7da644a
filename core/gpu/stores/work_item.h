// All the work-items that have come some way through a kernel, as one: its registers and its
// bounds.
#pragma once

#include "core/gpu/stores/block_order.h"
#include "core/gpu/stores/condition.h"

namespace hsarr::gpu {

// What a word was made from: a bit for the high half of each pointer, and these.
using Origins = uint64_t;
constexpr size_t kMostPointers = 62;
constexpr Origins kAnyPointer = (Origins{1} << kMostPointers) - 1;
constexpr Origins kLoaded = Origins{1} << 62;
constexpr Origins kArgumentBuffer = Origins{1} << 63;

// One register.
struct Cell {
  std::shared_ptr<const Sum> value;  // has the same low 32 bits; null if they are not known
  Origins origins = 0;
  ConditionPtr condition;  // in both halves of a mask
};

// A way that was taken at a fork, until the other one has met it again.
struct Choice {
  uint32_t instruction;
  bool value;
  bool is_exact;  // the bounds say which work-items took it

  auto operator<=>(const Choice&) const = default;
};

class WorkItem {
 public:
  explicit WorkItem(size_t register_count);

  bool is_active() const { return cells[kExec].condition->side(true).is_possible; }
  // Whether both are active, or will be again at the same time, and no mask is about to part them.
  // As a loop starts a round, a mask counts only if both know it, since the first may leave it
  // unset.
  struct Masks {
    ScalarSet live;
    bool starts_a_round = false;
  };
  bool goes_with(const WorkItem& other, const Masks& masks) const;

  Cell cell_for(const Sum& value, Origins origins = 0) const;
  Cell cell_of(const Operand& operand, int word) const;
  // As Cell::value.
  Sum word_of(const Operand& operand, int word) const;
  // Of the bits that are read.
  Sum unsigned_value(const Operand& operand) const;
  Sum signed_value(const Operand& operand) const;
  Condition condition_of(const Operand& operand) const;
  // The same value, with a new variable in place of its rest.
  Sum with_variable(Sum value, Variable variable);

  // False if the condition cannot have that value.
  bool assume(const Condition& condition, bool value, uint32_t instruction);
  void enter_loop(Variable counter);
  void repeat_loop(Variable counter);

  Cell either(const Cell& a, const Cell& b) const { return met(a, *this, b, {}); }
  // Takes in other work-items. Returns whether that changed anything.
  bool meet(const WorkItem& other, const Meeting& meeting = {});

  std::vector<Cell> cells;  // by register
  Bounds bounds;
  std::vector<Choice> choices;  // in order

 private:
  void forget(Variable variable);
  std::optional<Sum> met(const Sum& own, const WorkItem& other, const Sum& others,
                         const Meeting& meeting) const;
  Cell met(const Cell& own, const WorkItem& other, const Cell& others,
           const Meeting& meeting) const;
};

}  // namespace hsarr::gpu
