#include "core/analysis/check/packet_faults.h"

namespace hsarr::analysis {

QueueLimits limits_of(const log::Header& header, std::string_view agent) {
  if (!agent.starts_with("gpu")) return std::nullopt;
  for (size_t i = 0; header.machine && i < header.machine->agents.size(); ++i) {
    if (machine::agent_name(*header.machine, i) == agent) {
      return model::limits_of(header.machine->agents[i]);
    }
  }
  return model::GpuLimits{};
}

std::string fault_in(const model::RungPacket& packet, const QueueLimits& limits,
                     const code::Kernel* kernel) {
  const auto fault =
      limits ? model::fault_in(model::restored(packet), *limits, kernel) : std::nullopt;
  return fault ? fault->rule : "";
}

}  // namespace hsarr::analysis
