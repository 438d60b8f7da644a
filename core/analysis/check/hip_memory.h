// Tells the buffers that HIP keeps for itself from the memory that a program asked it for.
//
// Both come from the same HSA calls, and their sizes change with the release, the settings and the
// number of GPUs. What differs is their company. hipMalloc and its kin make memory and nothing
// else, while HIP makes its own buffers as parts of a device or a stream, which also have signals:
//
// - A device's buffers are made before its signal, and before the first queue exists.
// - HIP 5 makes a device's heap just after that signal. A HIP that destroys the signal at exit
//   frees all that belongs to the device, so what is left there is the program's first allocation.
// - Staging buffers come in pairs, and those that are added later are like the first pair.
// - A stream's buffers are each followed at once by a pool of signals.
#pragma once

#include <map>
#include <set>

#include "core/analysis/work/names.h"

namespace hsarr::analysis {

class HipMemory {
 public:
  // `names` has advanced to the call.
  void take_call(const log::Record& call, const Names& names);

  bool was_made_by_hip(uint64_t call) const { return own_.contains(call) || heaps_.contains(call); }

 private:
  using Shape = std::pair<api::Word, uint64_t>;  // a pool and a size
  struct LatestMemory {
    uint64_t call = 0;  // 0 once the thread has gone on to something else
    int signals_since = 0;
  };

  void take_memory(const log::Record& call, const Names& names);
  void take_signal(const log::Record& call, api::Word signal);

  std::set<uint64_t> own_;  // these are numbers of calls
  std::set<uint64_t> heaps_;
  std::map<uint32_t, LatestMemory> threads_;

  bool has_a_queue_ = false;
  api::Word device_signal_ = 0;
  bool follows_device_signal_ = false;
  std::vector<std::pair<uint64_t, Shape>> awaiting_device_signal_;
  std::map<Shape, int> device_buffers_;
};

}  // namespace hsarr::analysis
