// IPC: memory and signals that several simulated processes share. A handle names a segment
// (runtime/segment.h), so it works in any process of the same user for as long as one maps it.
#pragma once

#include "mock_hsa/runtime/segment.h"
#include "mock_hsa/runtime/simulated.h"

namespace hsarr::mock {

// The contents of an IPC handle.
struct Ticket {
  enum class Kind : uint64_t { memory = 0x6d'7272'6173'68, signal = 0x73'7272'6173'68 };

  // Refuses a handle of another kind or runtime, and a stale one.
  static Ticket read(const hsa_amd_ipc_memory_t& handle, Kind wanted) {
    const auto ticket = api::load<Ticket>(api::bytes_of(handle));
    require(ticket.kind == wanted, "the simulator did not make this handle, or not for this call");
    require(Segment::exists(ticket.segment), kStale);
    return ticket;
  }
  void write(hsa_amd_ipc_memory_t& handle) const { std::memcpy(&handle, this, sizeof handle); }

  static constexpr const char* kStale = "no process holds what the handle names any more";

  Kind kind;
  Segment::Name segment;
  // Where memory came from. Unlike an agent's index, its node is the same in every process.
  uint32_t node = 0;
  uint32_t pool = 0;
};
static_assert(sizeof(Ticket) == sizeof(hsa_amd_ipc_memory_t));

}  // namespace hsarr::mock
