#include "replayer/device/between_kernels.h"

namespace hsarr::replayer {

void BetweenKernels::add(HostWrites& host, const ByteSet& pages) {
  if (hosts_.contains(&host)) return;
  if (pages_ + pages.count(kAllBytes) / kPageBytes > kMostWatchedPages) return host.clear();
  pages.for_each(kAllBytes, [&](ByteRange range) {
    for (uint64_t page = range.begin; page < range.end; page += kPageBytes) host.watch(page);
  });
  hosts_.insert(&host);
  pages_ += host.pages();
}

void BetweenKernels::remove(HostWrites& host) {
  if (hosts_.erase(&host) == 0) return;
  pages_ -= host.pages();
  host.start_afresh();
}

void BetweenKernels::look() {
  if (!allowance_.covers(pages_)) return;
  for (HostWrites* host : hosts_) host->look();
}

}  // namespace hsarr::replayer
