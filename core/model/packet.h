// AQL packets: what one asks of a device, and what can be wrong with it.
//
// The simulator, the doorbell watcher and the log readers all decode and validate packets here. The
// driver stand-in has a decoder of its own, since it and the simulator check each other.
#pragma once

#include <hsarr/api/hsa.h>
#include <hsarr/api/types.h>

#include <array>
#include <string>
#include <vector>

namespace hsarr::code {
struct Kernel;
}
namespace hsarr::machine {
struct Agent;
}

namespace hsarr::model {

// Any AQL packet.
struct Packet {
  uint16_t header;
  uint8_t vendor_format;
  uint8_t body[53];
  hsa_signal_t completion_signal;

  // Reads a slot of a ring that other threads write: the header first, so that the rest is complete
  // if the packet is published.
  static Packet load(const void* slot);

  uint8_t type() const { return header & 0xff; }
  bool is_published() const { return type() != HSA_PACKET_TYPE_INVALID; }
  // A marker is a callback for an intercept queue to make, and has no completion signal.
  bool is_marker() const {
    return type() == HSA_PACKET_TYPE_VENDOR_SPECIFIC &&
           vendor_format == AMD_AQL_FORMAT_INTERCEPT_MARKER;
  }
  template <class Specific>
  Specific as() const {
    return api::load<Specific>(api::bytes_of(*this));
  }
};
static_assert(sizeof(Packet) == 64);

// What a packet, a copy, a wait or a handler asks of a signal.
struct Condition {
  Condition(hsa_signal_t on, hsa_signal_condition_t how = HSA_SIGNAL_CONDITION_EQ,
            hsa_signal_value_t with = 0)
      : signal(on), comparison(how), value(with) {}

  bool holds_for(hsa_signal_value_t current) const;

  hsa_signal_t signal;
  hsa_signal_condition_t comparison;
  hsa_signal_value_t value;
  hsa_signal_value_t mask = -1;
};

struct DecodedPacket {
  enum class Kind : uint8_t { dispatch, barrier, other };

  Kind kind = Kind::other;
  std::vector<Condition> dependencies;  // without the null signals
  bool any_dependency = false;          // one of them is enough
};
DecodedPacket decode(const Packet& packet);

// What a GPU allows in a dispatch.
struct GpuLimits {
  uint64_t workgroup_size = UINT64_MAX;
  uint64_t group_memory = UINT64_MAX;
};
GpuLimits limits_of(const machine::Agent& gpu);

struct PacketFault {
  std::string rule;  // the one that is broken, as a clause
  // What a queue stops with. Success if a GPU is not known to notice, as with a field left at zero.
  hsa_status_t error = HSA_STATUS_SUCCESS;
};
// The first rule that stops a GPU's queue.
std::optional<PacketFault> fatal_fault_in(const Packet& packet, const GpuLimits& limits);
// That, or else the first broken rule of the HSA specification. `kernel` is null if it is not
// known.
std::optional<PacketFault> fault_in(const Packet& packet, const GpuLimits& limits,
                                    const code::Kernel* kernel);

// A packet as it stood when its doorbell rang. Logs store these as they are.
struct RungPacket {
  uint64_t index;   // in its queue
  uint64_t author;  // the thread that reserved its slot, which need not be the one that rang
  std::array<char, 64> bytes;
};

// The device may consume a packet, and clear its type, before its own doorbell rings. These put the
// type back where the other fields tell it.
Packet restored(const RungPacket& packet);
hsa_packet_type_t type_of(const RungPacket& packet);
bool is_marker(const RungPacket& packet);
api::Word completion_signal_of(const RungPacket& packet);

}  // namespace hsarr::model
