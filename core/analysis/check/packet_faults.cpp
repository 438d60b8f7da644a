#include "core/analysis/check/packet_faults.h"

#include <fmt/core.h>

#include "core/model/packet.h"

namespace hsarr::analysis {
namespace {

std::string fault_in_dispatch(const hsa_kernel_dispatch_packet_t& packet, const QueueLimits& limits,
                              const code::Kernel* kernel) {
  if (packet.setup == 0 || packet.setup > 3) {
    return fmt::format("the number of dimensions is {}, and not 1, 2 or 3", packet.setup);
  }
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
  if (workgroup[0] * workgroup[1] * workgroup[2] > limits.workgroup_size) {
    return fmt::format("the workgroup is over the agent's maximum of {}", limits.workgroup_size);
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

QueueLimits limits_of(const log::Header& header, std::string_view agent) {
  QueueLimits limits{agent.starts_with("gpu")};
  for (size_t i = 0; header.machine && i < header.machine->agents.size(); ++i) {
    const auto size =
        header.machine->agents[i].attributes.get<uint32_t>(HSA_AGENT_INFO_WORKGROUP_MAX_SIZE);
    if (size != 0 && machine::agent_name(*header.machine, i) == agent) limits.workgroup_size = size;
  }
  return limits;
}

std::string fault_in(const model::RungPacket& packet, const QueueLimits& limits,
                     const code::Kernel* kernel) {
  if (!limits.is_on_a_gpu) return {};
  const auto fields = api::load<hsa_kernel_dispatch_packet_t>(api::bytes_of(packet.bytes));
  const unsigned type = fields.header & 0xffU;
  if (type > HSA_PACKET_TYPE_BARRIER_OR) return fmt::format("the type {} does not exist", type);
  if (type == HSA_PACKET_TYPE_AGENT_DISPATCH) return "a GPU is given an agent dispatch";
  for (const int fence :
       {HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE, HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE}) {
    if ((fields.header >> fence & 3) > HSA_FENCE_SCOPE_SYSTEM) return "a fence has no valid scope";
  }
  return model::type_of(packet) == HSA_PACKET_TYPE_KERNEL_DISPATCH
             ? fault_in_dispatch(fields, limits, kernel)
             : "";
}

}  // namespace hsarr::analysis
