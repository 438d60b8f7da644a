// Copies the start of a log, as if its process had been killed just before some dispatch.
#pragma once

#include "core/analysis/work/input.h"

namespace hsarr::analysis {

struct TrimRules {
  // Of the program's own kernels. HIP's copy and fill kernels count as copies.
  uint64_t dispatches = UINT64_MAX;
  bool scrubs = false;
  bool keeps_data = true;  // that devices wrote
};

struct Trimmed {
  uint64_t calls = 0;
  uint64_t dispatches = 0;
  bool is_cut = false;
  bool has_changed_code = false;
  uint64_t unknown_records = 0;  // of functions that this build lacks, which are left out
};

// The file must not exist. Throws log::Error about `input`, and WriteError about that file.
Trimmed trim_log(Input& input, const TrimRules& rules, const std::string& path);

struct WriteError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace hsarr::analysis
