// Stores the code objects that pass through calls as blobs, a mebibyte at a time.
#pragma once

#include "recorder/recording.h"

namespace hsarr::recorder {

// The piece that stands for a parameter whose extent is code or code_file, before the call, or
// code_pointer, after it. Empty if there is nothing to store, or if it cannot be read.
std::string store_code(log::LogFile& file, const api::FunctionInfo& function, const Word* args,
                       size_t param);

}  // namespace hsarr::recorder
