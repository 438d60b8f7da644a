#include "core/model/packet.h"

#include <fmt/format.h>

#include "core/code/code_object.h"
#include "core/machine/machine.h"

namespace hsarr::model {
namespace {

// ROCm 5.2's headers lack it, although its HIP writes it.
struct BarrierValuePacket {
  uint64_t header;
  hsa_signal_t signal;
  hsa_signal_value_t value, mask;
  hsa_signal_condition_t comparison;
};

std::string bad_dimensions(unsigned count) {
  return fmt::format("the number of dimensions is {}, and not 1, 2 or 3", count);
}

std::string fault_in_dispatch(const hsa_kernel_dispatch_packet_t& packet,
                              const code::Kernel* kernel) {
  if (packet.setup == 0) return bad_dimensions(0);
  const uint32_t grid[] = {packet.grid_size_x, packet.grid_size_y, packet.grid_size_z};
  const uint64_t workgroup[] = {packet.workgroup_size_x, packet.workgroup_size_y,
                                packet.workgroup_size_z};
  for (size_t i = 0; i < std::size(grid); ++i) {
    const char axis = "xyz"[i];
    if (workgroup[i] == 0) return fmt::format("workgroup_size_{} is 0", axis);
    if (grid[i] == 0) return fmt::format("grid_size_{} is 0", axis);
    if (i >= packet.setup && grid[i] != 1) {
      return fmt::format("grid_size_{} is not 1, though that dimension is not in use", axis);
    }
  }
  if (packet.kernel_object == 0) return "kernel_object is null";
  if (api::to_word(packet.kernarg_address) % 16 != 0) {
    return "kernarg_address is not a multiple of 16";
  }
  if (!kernel) return {};
  if (!packet.kernarg_address && kernel->kernarg_size != 0) {
    return "kernarg_address is null, and the kernel has arguments";
  }
  if (packet.group_segment_size < kernel->group_segment_size) {
    return fmt::format("group_segment_size is under the kernel's {}", kernel->group_segment_size);
  }
  return {};
}

}  // namespace

Packet Packet::load(const void* slot) {
  Packet packet{__atomic_load_n(static_cast<const uint16_t*>(slot), __ATOMIC_ACQUIRE)};
  std::memcpy(reinterpret_cast<char*>(&packet) + sizeof header,
              static_cast<const char*>(slot) + sizeof header, sizeof packet - sizeof header);
  return packet;
}

bool Condition::holds_for(hsa_signal_value_t current) const {
  current &= mask;
  switch (comparison) {
    case HSA_SIGNAL_CONDITION_EQ:
      return current == value;
    case HSA_SIGNAL_CONDITION_NE:
      return current != value;
    case HSA_SIGNAL_CONDITION_LT:
      return current < value;
    case HSA_SIGNAL_CONDITION_GTE:
      return current >= value;
  }
  return false;
}

DecodedPacket decode(const Packet& packet) {
  const api::Type layout = api::packet_layout(api::bytes_of(packet));
  if (layout == api::Type::dispatch_packet) return {DecodedPacket::Kind::dispatch};
  if (layout == api::Type::packet) return {};
  DecodedPacket decoded{DecodedPacket::Kind::barrier};
  if (layout == api::Type::barrier_value_packet) {
    const auto barrier = packet.as<BarrierValuePacket>();
    decoded.dependencies.emplace_back(barrier.signal, barrier.comparison, barrier.value).mask =
        barrier.mask;
  } else {
    const auto barrier = packet.as<hsa_barrier_and_packet_t>();
    decoded.dependencies = {std::begin(barrier.dep_signal), std::end(barrier.dep_signal)};
    decoded.any_dependency = packet.type() == HSA_PACKET_TYPE_BARRIER_OR;
  }
  std::erase_if(decoded.dependencies,
                [](const Condition& each) { return each.signal.handle == 0; });
  return decoded;
}

GpuLimits limits_of(const machine::Agent& gpu) {
  GpuLimits limits;
  const auto workgroup_size = gpu.attributes.get<uint32_t>(HSA_AGENT_INFO_WORKGROUP_MAX_SIZE);
  if (workgroup_size != 0) limits.workgroup_size = workgroup_size;
  for (const machine::Pool& pool : gpu.pools) {
    if (pool.attributes.get<uint32_t>(HSA_AMD_MEMORY_POOL_INFO_SEGMENT) == HSA_AMD_SEGMENT_GROUP) {
      limits.group_memory = pool.attributes.get<uint64_t>(HSA_AMD_MEMORY_POOL_INFO_SIZE);
    }
  }
  return limits;
}

std::optional<PacketFault> fatal_fault_in(const Packet& packet, const GpuLimits& limits) {
  if (packet.type() > HSA_PACKET_TYPE_BARRIER_OR) {
    return PacketFault{fmt::format("the type {} does not exist", packet.type()),
                       HSA_STATUS_ERROR_INVALID_PACKET_FORMAT};
  }
  if (packet.type() == HSA_PACKET_TYPE_AGENT_DISPATCH) {
    return PacketFault{"a GPU is given an agent dispatch", HSA_STATUS_ERROR_INVALID_PACKET_FORMAT};
  }
  if (packet.type() != HSA_PACKET_TYPE_KERNEL_DISPATCH) return std::nullopt;
  const auto dispatch = packet.as<hsa_kernel_dispatch_packet_t>();
  if (dispatch.setup > 3) {
    return PacketFault{bad_dimensions(dispatch.setup), HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS};
  }
  if (dispatch.group_segment_size > limits.group_memory) {
    return PacketFault{
        fmt::format("group_segment_size is over the agent's {}", limits.group_memory),
        HSA_STATUS_ERROR_INVALID_ALLOCATION};
  }
  if (uint64_t{dispatch.workgroup_size_x} * dispatch.workgroup_size_y * dispatch.workgroup_size_z >
      limits.workgroup_size) {
    return PacketFault{
        fmt::format("the workgroup is over the agent's maximum of {}", limits.workgroup_size),
        HSA_STATUS_ERROR_INVALID_ARGUMENT};
  }
  return std::nullopt;
}

std::optional<PacketFault> fault_in(const Packet& packet, const GpuLimits& limits,
                                    const code::Kernel* kernel) {
  if (auto fatal = fatal_fault_in(packet, limits)) return fatal;
  for (const int fence :
       {HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE, HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE}) {
    if ((packet.header >> fence & 3) > HSA_FENCE_SCOPE_SYSTEM) {
      return PacketFault{"a fence has no valid scope"};
    }
  }
  if (packet.type() != HSA_PACKET_TYPE_KERNEL_DISPATCH) return std::nullopt;
  std::string rule = fault_in_dispatch(packet.as<hsa_kernel_dispatch_packet_t>(), kernel);
  if (rule.empty()) return std::nullopt;
  return PacketFault{std::move(rule)};
}

Packet restored(const RungPacket& packet) {
  auto whole = api::load<Packet>(api::bytes_of(packet.bytes));
  if (whole.is_published()) return whole;
  const auto set_type = [&](uint16_t type) { whole.header = (whole.header & 0xff00) | type; };
  // In other packets the bytes of a workgroup's size are reserved, but HIP 6 leaves rubbish in
  // them.
  constexpr uint64_t kLargestWorkgroup = 1024;
  const auto dispatch = whole.as<hsa_kernel_dispatch_packet_t>();
  const uint64_t workgroup =
      uint64_t{dispatch.workgroup_size_x} * dispatch.workgroup_size_y * dispatch.workgroup_size_z;
  if (workgroup - 1 < kLargestWorkgroup && dispatch.grid_size_x != 0 && dispatch.grid_size_y != 0 &&
      dispatch.grid_size_z != 0 && dispatch.kernel_object != 0) {
    set_type(HSA_PACKET_TYPE_KERNEL_DISPATCH);
  } else if (whole.vendor_format == AMD_AQL_FORMAT_INTERCEPT_MARKER) {
    set_type(HSA_PACKET_TYPE_VENDOR_SPECIFIC);
  }
  return whole;
}

hsa_packet_type_t type_of(const RungPacket& packet) {
  return static_cast<hsa_packet_type_t>(restored(packet).type());
}

bool is_marker(const RungPacket& packet) { return restored(packet).is_marker(); }

api::Word completion_signal_of(const RungPacket& packet) {
  const Packet whole = restored(packet);
  return whole.is_marker() ? 0 : whole.completion_signal.handle;
}

}  // namespace hsarr::model
