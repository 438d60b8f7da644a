// Decodes a record for people and for JSON.
#pragma once

#include "core/analysis/work/names.h"

namespace hsarr::analysis {

// A record with one item for each parameter: the data behind a pointer in place of the pointer, and
// null for an output that was not written. `names` must have advanced to this record.
api::Value describe_arguments(const log::Record& record, const Names& names);
api::Value describe_result(const log::Record& record, const Names& names);
api::Value describe_packet(const model::RungPacket& packet, const Names& names);

// `hsa_signal_create(initial_value=1, ..., signal=signal#7) = HSA_STATUS_SUCCESS`
std::string describe_call(const log::Record& record, const Names& names);

}  // namespace hsarr::analysis
