// Follows one work-item through a kernel, along every way that any of them can take.
//
// The hardware runs a wave, and masks the lanes that a branch leaves out. Here a work-item has its
// own bit of each mask. Where EXEC gets a bit that is not known, it forks into an active and an
// inactive one, each with the bounds that follow, and the two meet when both are active again. An
// inactive one skips what a wave with no active lane would skip.
//
// A loop is followed for a few rounds. The first shows what each register gains in one, and the
// later ones check that guess for any number of rounds that the loop's own test allows.
#pragma once

#include "core/gpu/stores/stepper.h"

namespace hsarr::gpu {

FoundStores follow_stores(const KernelCode& kernel, const FlowGraph& graph,
                          const Dispatch& dispatch);

}  // namespace hsarr::gpu
