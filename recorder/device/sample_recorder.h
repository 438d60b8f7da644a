// Logs each delivery of PC samples, and says for each sample which of the program's work it is of.
//
// A sample names its dispatch by a doorbell and a place in that hardware queue's ring. Under a tool
// that is not the program's queue, and the tool adds packets of its own. So beneath all tools, and
// only while somebody samples, a marker goes before each of the program's dispatches, as profilers
// do it: the runtime takes it out again, and tells it the place.
#pragma once

#include <hsarr/api/hsa.h>

#include "core/interpose/function_table.h"
#include "core/model/packet.h"

namespace hsarr::recorder {

// Before any other layer goes into the table.
void record_samples_through(HsaApiTable& table, const interpose::FunctionTable& unpatched);

// Once the log names the runtime's agents. Tools make their samplers before that.
void log_samplers();

// Before the doorbell rings.
void note_dispatch_for_samples(const hsa_queue_t& queue, const model::RungPacket& packet,
                               uint64_t work);

}  // namespace hsarr::recorder
