// The rules of the HSA specification for the fields of an AQL packet.
#pragma once

#include "core/code/code_object.h"
#include "core/log/header.h"

namespace hsarr::analysis {

struct QueueLimits {
  bool is_on_a_gpu = false;  // a soft queue's packets mean whatever its program likes
  uint64_t workgroup_size = UINT64_MAX;
};

// For a hardware queue of the agent with this name.
QueueLimits limits_of(const log::Header& header, std::string_view agent);

// The first rule that a packet breaks, or nothing. `kernel` is null if it is not known.
std::string fault_in(const model::RungPacket& packet, const QueueLimits& limits,
                     const code::Kernel* kernel);

}  // namespace hsarr::analysis
