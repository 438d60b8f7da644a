// Memory that devices can be pointed at: allocations, locked memory and loaded code.
#pragma once

#include <hsarr/api/types.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/base/address_map.h"
#include "core/code/code_object.h"

namespace hsarr::code {
class Module;
}

namespace hsarr::model {

using api::Word;

// Logs store these by number.
enum class RegionKind : uint8_t {
  host,
  kernarg,
  device,
  locked,  // the program's own memory
  code,
  mapped,  // a reserved range, or another process's memory
};

// What makes a region the same one in another run. Counting only like regions of one thread keeps
// it steady when a runtime's lazy set-up falls to another thread.
struct RegionIdentity {
  RegionKind kind = RegionKind::host;
  uint64_t size = 0;
  uint64_t tag = 0;     // a hash of the pool's name, or of the code and its agent's
  std::string lineage;  // of the thread that made it; empty for code
  uint64_t ordinal = 0;

  auto operator<=>(const RegionIdentity&) const = default;
};

struct Region {
  RegionIdentity identity;
  uint64_t base = 0;      // as devices address it
  uint64_t cpu_base = 0;  // 0 if the CPU cannot reach it
  // The part that a kernel may write: all of it, except in code.
  uint64_t writable_begin = 0;
  uint64_t writable_end = 0;
  bool is_imported = false;  // from another process
  bool is_in_device_memory = false;
  // The rest are for code.
  Word executable = 0;
  uint64_t agent_tag = 0;  // a hash of the agent's name
  // Null for other regions, and for code that cannot be read.
  std::function<code::Module*()> module = [] { return nullptr; };

  RegionKind kind() const { return identity.kind; }
  uint64_t size() const { return identity.size; }
  bool is_on_host() const {
    return kind() == RegionKind::host || kind() == RegionKind::kernarg ||
           kind() == RegionKind::locked;
  }
  bool holds(uint64_t address, uint64_t bytes = 1) const {
    return address >= base && address - base <= size() && bytes <= size() - (address - base);
  }
};
using RegionPtr = std::shared_ptr<const Region>;

struct LoadedKernel {
  code::Kernel kernel;
  RegionPtr code;
};

// Finds what holds an address. `T` points at something with `base`, holds() and kind().
template <class T>
class RegionsByAddress {
 public:
  void add(const T& region) {
    if (region->kind() == RegionKind::locked) return locks_.push_back(region);
    allocations_.insert(region->base, region->size(), region);
  }

  void remove(const T& region) {
    std::erase(locks_, region);
    if (starting_at(region->base) == region) allocations_.erase(region->base);
  }

  // What these two give lasts until a region is added or removed.
  const T& find(uint64_t address) const {
    if (const auto* range = allocations_.holding(address)) return range->value;
    for (auto lock = locks_.rbegin(); lock != locks_.rend(); ++lock) {
      if ((*lock)->holds(address)) return *lock;
    }
    return none_;
  }

  // A pointer may also be to the end of an array.
  const T& find_near(uint64_t address) const {
    const T& region = find(address);
    return region ? region : find(address - 1);
  }

  // Locks are not looked at.
  T starting_at(uint64_t base) const {
    const auto* range = allocations_.starting_at(base);
    return range ? range->value : T{};
  }

  std::vector<T> allocations() const {
    std::vector<T> all;
    for (const auto& [base, range] : allocations_) all.push_back(range.value);
    return all;
  }
  const std::vector<T>& locks() const { return locks_; }

 private:
  AddressMap<T> allocations_;
  std::vector<T> locks_;  // these may overlap anything
  T none_{};
};

}  // namespace hsarr::model
