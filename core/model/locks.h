// Which locks of host memory still count.
//
// An unlock names only a host address, and there may be several locks at it: HIP unlocks late, when
// the program may have registered the same memory again. So all last until the final unlock.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace hsarr::model {

template <class Lock>
class Locks {
 public:
  void add(uint64_t host, Lock lock) { by_host_[host].locks.push_back(std::move(lock)); }

  // The locks that end with this unlock, oldest first.
  std::vector<Lock> unlock(uint64_t host) {
    const auto found = by_host_.find(host);
    if (found == by_host_.end() || ++found->second.unlocks < found->second.locks.size()) return {};
    return std::move(by_host_.extract(found).mapped().locks);
  }

  void clear() { by_host_.clear(); }

 private:
  struct AtOneAddress {
    std::vector<Lock> locks;
    size_t unlocks = 0;
  };

  std::map<uint64_t, AtOneAddress> by_host_;
};

}  // namespace hsarr::model
