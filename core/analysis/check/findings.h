// Finds a program's misuse of HSA in its log, and what the log itself lacks.
//
// It keeps the objects that are alive, and the dead ones until their handle or address is used
// again. A mistake that is made in a loop is reported once.
#pragma once

#include "core/analysis/work/input.h"

namespace hsarr::analysis {

struct Finding {
  enum class Kind {
    leak,
    use_after_destroy,
    double_destroy,
    bad_packet,
    after_shut_down,
    gap,
    truncated,
  };
  static constexpr std::array<std::string_view, 7> kKindNames = {
      "leak", "use-after-destroy", "double-destroy", "bad-packet", "after-shut-down",
      "gap",  "truncated"};

  Kind kind;
  std::string text;            // one line, safe to print
  std::string object;          // empty if it is about none
  uint64_t call = 0;           // that is at fault, or that made a leaked object; 0 if there is none
  std::string lineage;         // of that call's thread
  bool is_hip_memory = false;  // a leak of a buffer that HIP made for itself

  std::string_view kind_name() const { return kKindNames[static_cast<size_t>(kind)]; }
};

struct CheckedLog {
  uint64_t calls = 0;
  bool uses_hip = false;
};

// Reports each finding as soon as it is certain, which for a leak is when the runtime closes.
CheckedLog check_log(Input& input, const std::function<void(const Finding&)>& report);

}  // namespace hsarr::analysis
