// A signal with HSA_AMD_SIGNAL_IPC has a segment to itself. Each attachment maps it at another
// address, which is its handle. As in ROCr, a store wakes no other process: waiters look again.
#include "mock_hsa/device/signal.h"
#include "mock_hsa/ipc/ticket.h"

namespace hsarr::mock {

hsa_status_t simulated::hsa_amd_ipc_signal_create(hsa_signal_t signal,
                                                  hsa_amd_ipc_signal_t* handle) {
  const Locked runtime;
  require(handle, "the pointer for the handle is null");
  Segment* segment = Signal::get(*runtime, signal).segment.get();
  require(segment, "the signal lacks HSA_AMD_SIGNAL_IPC");
  Ticket{Ticket::Kind::signal, segment->share()}.write(*handle);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t simulated::hsa_amd_ipc_signal_attach(const hsa_amd_ipc_signal_t* handle,
                                                  hsa_signal_t* attached) {
  const Locked runtime;
  require(handle && attached, "a pointer is null");
  const Ticket ticket = Ticket::read(*handle, Ticket::Kind::signal);
  require(ticket.segment.size == kPageSize, "the handle names no signal");
  const Signal* signal = Signal::attach(*runtime, ticket.segment);
  if (!signal) {
    require(Segment::exists(ticket.segment), Ticket::kStale);
    return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  }
  *attached = signal->as<hsa_signal_t>();
  return HSA_STATUS_SUCCESS;
}

}  // namespace hsarr::mock
