// Goes on watching the host's writes to regions that have no pending kernel.
//
// A thread may make its changes before another has launched the kernel beside which they were
// found. There may be many such regions, so they share one limit of pages and one allowance of
// looks.
#pragma once

#include <set>

#include "replayer/device/allowance.h"
#include "replayer/device/host_writes.h"

namespace hsarr::replayer {

// Its user serialises all calls.
class BetweenKernels {
 public:
  // Stops its watch instead, if there is no room for these pages.
  void add(HostWrites& host, const ByteSet& pages);
  // A kernel has been launched there.
  void remove(HostWrites& host);
  void look();
  bool empty() const { return hosts_.empty(); }

 private:
  std::set<HostWrites*> hosts_;
  size_t pages_ = 0;
  Allowance allowance_;
};

}  // namespace hsarr::replayer
