// AQL packets, as the 64 bytes that a program wrote in a queue.
#pragma once

#include <hsarr/api/hsa.h>
#include <hsarr/api/types.h>

#include <array>

namespace hsarr::model {

// Logs store these as they are.
struct RungPacket {
  uint64_t index;   // in its queue
  uint64_t author;  // the thread that reserved its slot, which need not be the one that rang
  std::array<char, 64> bytes;
};

// A packet's type, even if the device consumed it and cleared its header before its doorbell rang.
hsa_packet_type_t type_of(const RungPacket& packet);
// A marker is a callback for an intercept queue to make, and has no completion signal.
bool is_marker(const RungPacket& packet);
api::Word completion_signal_of(const RungPacket& packet);

}  // namespace hsarr::model
