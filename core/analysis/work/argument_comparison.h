// Compares the arguments of two dispatches of one kernel.
//
// Arguments hold more than the kernel needs: padding, empty functors and the unused half of a union
// keep whatever was on the stack, and host pointers move with every run. So a changed byte is
// judged by what the kernel's code does with it (core/gpu/argument_use.h):
//
//   nothing                                   no difference
//   it surely uses it                         a difference
//   it hands it on, or the code is not known  a difference if its type is a number or a pointer;
//                                             otherwise a doubt
//
// Two pointers to ordinary host memory are equal, if their type or their use shows what they are.
// If the kernel follows them, the log has a gap for that; if it stores them, they are a doubt. A
// kernel that uses none of its arguments is a stand-in for another, as in a tool's tests, so its
// numbers and pointers count.
#pragma once

#include "core/analysis/work/work_comparison.h"

namespace hsarr::analysis {

// The two must be equal in all else.
WorkDifferences compare_arguments(const RecordedWork& recorded, const model::Work& other,
                                  OtherRun& run, const WorkSuppressions& suppressions);

}  // namespace hsarr::analysis
