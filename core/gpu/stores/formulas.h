// What the instructions that work out addresses and masks give one work-item.
#pragma once

#include "core/gpu/stores/work_item.h"

namespace hsarr::gpu {

// One or two words, each as Cell::value. They are kept apart, since code often leaves rubbish in a
// high word that it does not need. A result of one word has its carry in `high`.
struct Number {
  Sum low = Interval{0, UINT32_MAX};
  Sum high = Interval{0, UINT32_MAX};
};

Number evaluate(const Instruction& instruction, const WorkItem& item);

// Of a comparison, or of a logical operation on masks.
Condition evaluate_condition(const Instruction& instruction, const WorkItem& item);

// Whether a result that is not a sum of its terms still takes every value in its range, if they do.
bool leaves_no_gaps(const Instruction& instruction);

}  // namespace hsarr::gpu
