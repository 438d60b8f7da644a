#include "core/model/packet.h"

namespace hsarr::model {

hsa_packet_type_t type_of(const RungPacket& packet) {
  const auto dispatch = api::load<hsa_kernel_dispatch_packet_t>(api::bytes_of(packet.bytes));
  const auto type = static_cast<hsa_packet_type_t>(dispatch.header & 0xff);
  if (type != HSA_PACKET_TYPE_INVALID) return type;
  // In every other packet the bytes of a dispatch's workgroup size are reserved and zero.
  return dispatch.workgroup_size_x != 0 && dispatch.workgroup_size_y != 0
             ? HSA_PACKET_TYPE_KERNEL_DISPATCH
             : type;
}

bool is_marker(const RungPacket& packet) {
  const auto marker = api::load<amd_aql_intercept_marker_t>(api::bytes_of(packet.bytes));
  return type_of(packet) <= HSA_PACKET_TYPE_INVALID &&
         marker.format == AMD_AQL_FORMAT_INTERCEPT_MARKER;
}

api::Word completion_signal_of(const RungPacket& packet) {
  const auto fields = api::load<hsa_barrier_and_packet_t>(api::bytes_of(packet.bytes));
  return is_marker(packet) ? 0 : fields.completion_signal.handle;
}

}  // namespace hsarr::model
