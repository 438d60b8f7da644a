// HSA calls from POSIX signal handlers, as a sampling profiler makes them.
//
// ROCr takes no lock and allocates nothing to tell the time or to load a signal, so a handler may
// ask, whatever it has interrupted. A layer must then do neither. If the handler interrupted the
// layer itself, ThreadState::is_busy says so. Otherwise the layer asks here before a step that is
// unsafe, and leaves it out.
#pragma once

#include <hsarr/api/catalog.h>

namespace hsarr::interpose {

// Seldom costs more than a few instructions. A handler with SA_NODEFER is missed.
bool is_in_signal_handler();

// Whether a call only asks something or changes a signal, so that a replay needs nothing of it. A
// store to a doorbell is the exception.
inline bool may_pass_unseen(const api::FunctionInfo& function) {
  using enum api::Effect;
  return function.does(polls_signal, polls_read_index, polls_write_index, changes_signal) ||
         function.domain != api::Domain::none;
}

}  // namespace hsarr::interpose
