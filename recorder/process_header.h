// What a log says about the process that wrote it.
#pragma once

#include "core/interpose/function_table.h"
#include "core/log/header.h"

namespace hsarr::recorder {

// If the machine cannot be described, the header has none and `snapshot_failure` says why.
log::Header describe_process(const HsaApiTable& table, const interpose::FunctionTable& unpatched,
                             const std::string& output, std::string& snapshot_failure);

}  // namespace hsarr::recorder
