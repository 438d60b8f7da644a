#include "core/gpu/stores/store_flow.h"

#include <utility>

namespace hsarr::gpu {
namespace {

// This happens in a launch. Past the first, inner loops are no longer followed afresh for each
// round of the outer ones.
constexpr size_t kStepsWithCare = 30'000;
constexpr size_t kMostSteps = 1'000'000;
constexpr size_t kMostWorkItems = 8;

// Those that are at one place, and do not go together.
using Crowd = std::vector<WorkItem>;

void gather(Crowd& crowd, WorkItem&& item, const WorkItem::Masks& masks) {
  auto mate = std::ranges::find_if(
      crowd, [&](const WorkItem& other) { return other.goes_with(item, masks); });
  if (mate == crowd.end() && crowd.size() >= kMostWorkItems)
    mate = std::ranges::find(crowd, item.is_active(), &WorkItem::is_active);
  if (mate == crowd.end()) return crowd.push_back(std::move(item));
  mate->meet(item);
}

bool writes_exec(const Instruction& instruction) {
  const auto holds_exec = [](const Operand& to) {
    return to.kind == Operand::Kind::registers && to.first <= kExec + 1 &&
           to.first + to.width > kExec;
  };
  return holds_exec(instruction.to) || holds_exec(instruction.flag);
}

// Calls `go_on(item, value)` for each value that the condition can have.
template <class GoOn>
void fork(WorkItem&& item, const Condition& condition, uint32_t instruction, const GoOn& go_on) {
  if (!condition.value()) {
    WorkItem other = item;
    if (other.assume(condition, false, instruction)) go_on(std::move(other), false);
  }
  const bool value = condition.value().value_or(true);
  if (item.assume(condition, value, instruction)) go_on(std::move(item), value);
}

class StoreFlow {
 public:
  StoreFlow(const FlowGraph& graph, const BlockOrder& order, Stepper& stepper)
      : graph_(graph), order_(order), stepper_(stepper) {}

  void run() {
    flow(FlowGraph::kNone, 0, stepper_.first_work_item());
    while (!pending_.empty() && !stepper_.found.is_lost) {
      auto next = pending_.extract(pending_.begin());
      const size_t block = next.key().block;
      if (order_.loop_end[block] != FlowGraph::kNone)
        next.mapped() = begin_round(block, next.key().repeats, std::move(next.mapped()));
      if (!next.mapped().empty()) run_block(block, std::move(next.mapped()));
      stepper_.found.is_lost |= steps_ > kMostSteps;
    }
  }

 private:
  // A loop is repeated when the whole round is over, and an inner one first.
  struct Place {
    size_t rank;
    bool repeats;
    size_t outerness;
    size_t block;

    auto operator<=>(const Place&) const = default;
  };
  struct Round {
    WorkItem item;  // as at the start of all rounds so far
    int number = 0;
  };

  static Variable counter_of(size_t block) {
    return {Variable::Kind::counter, static_cast<uint32_t>(block)};
  }

  WorkItem::Masks masks_at(size_t block) const {
    return {order_.live[graph_.blocks[block].begin], order_.loop_end[block] != FlowGraph::kNone};
  }

  void flow(size_t from, size_t to, WorkItem&& item) {
    if (to == FlowGraph::kNone) return;
    const bool repeats = from != FlowGraph::kNone && order_.rank[to] <= order_.rank[from];
    gather(
        pending_[{repeats ? order_.loop_end[to] : order_.rank[to], repeats, ~order_.rank[to], to}],
        std::move(item), masks_at(to));
  }

  // Leaves out those that an earlier round has covered.
  Crowd begin_round(size_t block, bool repeats, Crowd&& arrivals) {
    const Variable counter = counter_of(block);
    const WorkItem::Masks masks = masks_at(block);
    std::vector<Round>& rounds = rounds_[block];
    if (!repeats && steps_ < kStepsWithCare) rounds.clear();
    Crowd crowd;
    for (WorkItem& item : arrivals) {
      repeats ? item.repeat_loop(counter) : item.enter_loop(counter);
      auto round = std::ranges::find_if(
          rounds, [&](const Round& one) { return one.item.goes_with(item, masks); });
      if (round == rounds.end() && rounds.size() >= kMostWorkItems) {
        round = std::ranges::find_if(
            rounds, [&](const Round& one) { return one.item.is_active() == item.is_active(); });
      }
      if (round == rounds.end()) {
        // One that first comes here after some rounds shows no step from the next.
        const bool is_at_start = item.bounds.roughly(Sum({counter, 1})) == Interval{};
        rounds.push_back({item, is_at_start ? 0 : 1});
        gather(crowd, std::move(item), masks);
        continue;
      }
      for (const Choice& choice : item.choices) {
        if (repeats && !std::ranges::binary_search(round->item.choices, choice))
          stepper_.note_way_out_of_loop(choice.instruction, !choice.value);
      }
      const bool is_after_first = item.bounds.roughly(Sum({counter, 1})) == Interval{1, 1};
      round->number = std::max(round->number + 1, is_after_first ? 1 : 2);
      if (round->item.meet(item, {counter, round->number}))
        gather(crowd, WorkItem(round->item), masks);
    }
    return crowd;
  }

  // Forks on the mask that decides EXEC, so that later instructions know it too.
  void step_to_new_exec(uint32_t index, WorkItem&& item, Crowd& crowd) {
    const Instruction& instruction = graph_.instructions[index];
    const auto finish = [&](WorkItem&& before) {
      stepper_.step(index, before);
      const Condition exec = before.condition_of({Operand::Kind::registers, 2, kExec});
      fork(std::move(before), exec, index, [&](WorkItem&& after, bool is_active) {
        after.cells[kExec] =
            after.cells[kExec + 1] = {.condition = shared(Condition::known(is_active))};
        gather(crowd, std::move(after), {order_.live[index + 1]});
      });
    };
    const Operand& mask = instruction.terms[instruction.terms[0].is_register(kExec) ? 1 : 0];
    const bool only_narrows =
        instruction.formula == Formula::bit_and ||
        (instruction.formula == Formula::and_not && instruction.terms[0].is_register(kExec));
    if (mask.kind != Operand::Kind::registers || mask.width != 2 || mask.first >= kExec ||
        (only_narrows && !item.is_active())) {
      return finish(std::move(item));
    }
    const Condition condition = item.condition_of(mask);
    ConditionPtr undecided = item.cells[mask.first].condition;
    if (!undecided) undecided = std::make_shared<const Condition>();
    fork(std::move(item), condition, index, [&](WorkItem&& decided, bool value) {
      if (!condition.value()) {
        Condition known = Condition::known(value, condition.is_uniform);
        known.undecided = undecided;
        decided.cells[mask.first].condition = decided.cells[mask.first + 1].condition =
            shared(std::move(known));
      }
      finish(std::move(decided));
    });
  }

  void run_block(size_t number, Crowd crowd) {
    const FlowGraph::Block& block = graph_.blocks[number];
    for (auto index = static_cast<uint32_t>(block.begin); index < block.end; ++index) {
      steps_ += crowd.size();
      if (graph_.instructions[index].reads_a_lane()) {
        for (WorkItem& item : std::exchange(crowd, {})) {
          const ScalarSet live = item.is_active() ? ScalarSet() : order_.live[index];
          gather(crowd, std::move(item), {live});
        }
      }
      if (!writes_exec(graph_.instructions[index])) {
        for (WorkItem& item : crowd) stepper_.step(index, item);
        continue;
      }
      for (WorkItem& item : std::exchange(crowd, {}))
        step_to_new_exec(index, std::move(item), crowd);
    }
    const Instruction& last = graph_.instructions[block.end - 1];
    const bool is_conditional = last.operation == Operation::branch_if_zero ||
                                last.operation == Operation::branch_unless_zero;
    for (WorkItem& item : crowd) {
      if (!is_conditional) {
        flow(number, last.operation == Operation::branch ? block.target : block.next,
             std::move(item));
        continue;
      }
      Condition condition = item.condition_of(last.from[0]);
      if (last.from[0].is_register(kVcc)) condition = condition.in_any_lane();
      fork(std::move(item), condition, static_cast<uint32_t>(block.end - 1),
           [&](WorkItem&& decided, bool value) {
             const bool branches = value == (last.operation == Operation::branch_unless_zero);
             flow(number, branches ? block.target : block.next, std::move(decided));
           });
    }
  }

  const FlowGraph& graph_;
  const BlockOrder& order_;
  Stepper& stepper_;
  size_t steps_ = 0;
  std::map<Place, Crowd> pending_;
  std::map<size_t, std::vector<Round>> rounds_;  // by a loop's first block
};

}  // namespace

FoundStores follow_stores(const KernelCode& kernel, const FlowGraph& graph,
                          const Dispatch& dispatch) {
  const BlockOrder order(graph);
  // What comes off the stack, or out of LDS, is anything that went there.
  for (Origins spilled = 0;;) {
    Stepper stepper(kernel, graph, dispatch, spilled);
    StoreFlow(graph, order, stepper).run();
    if (stepper.found.is_lost || !stepper.has_unspilled_too_early())
      return std::move(stepper.found);
    spilled = stepper.spilled();
  }
}

}  // namespace hsarr::gpu
