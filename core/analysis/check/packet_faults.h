// Which rules a log's packets are held to. The rules themselves are in core/model/packet.h.
#pragma once

#include "core/log/header.h"
#include "core/model/packet.h"

namespace hsarr::analysis {

// None for a soft queue, whose packets mean whatever its program likes.
using QueueLimits = std::optional<model::GpuLimits>;

// For a hardware queue of the agent with this name.
QueueLimits limits_of(const log::Header& header, std::string_view agent);

// The first rule that a packet breaks, or nothing. `kernel` is null if it is not known.
std::string fault_in(const model::RungPacket& packet, const QueueLimits& limits,
                     const code::Kernel* kernel);

}  // namespace hsarr::analysis
