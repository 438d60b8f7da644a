// The memory and the code that a live runtime's devices can be pointed at, learned from the calls
// that make them. The recorder and the replayer each keep one, so both name things alike.
#pragma once

#include <map>
#include <memory>

#include "core/api/code_object/code_object.h"
#include "core/capture/arguments.h"

namespace hsarr::capture {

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
  uint64_t cpu_base = 0;  // 0 if the runtime says that the CPU cannot reach it
  // The part that a kernel may write: all of it, except in code.
  uint64_t writable_begin = 0;
  uint64_t writable_end = 0;
  Word executable = 0;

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
    allocations_[region->base] = region;
  }

  void remove(const T& region) {
    std::erase(locks_, region);
    const auto found = allocations_.find(region->base);
    if (found != allocations_.end() && found->second == region) allocations_.erase(found);
  }

  T find(uint64_t address) const {
    const auto after = allocations_.upper_bound(address);
    if (after != allocations_.begin() && std::prev(after)->second->holds(address)) {
      return std::prev(after)->second;
    }
    for (auto lock = locks_.rbegin(); lock != locks_.rend(); ++lock) {
      if ((*lock)->holds(address)) return *lock;
    }
    return {};
  }

  // A pointer may also be to the end of an array.
  T find_near(uint64_t address) const {
    T region = find(address);
    return region ? region : find(address - 1);
  }

  const std::map<uint64_t, T>& allocations() const { return allocations_; }
  const std::vector<T>& locks() const { return locks_; }

 private:
  std::map<uint64_t, T> allocations_;
  std::vector<T> locks_;  // these may overlap anything
};

// Its user serialises all calls but read_loaded_code().
class DeviceMap {
 public:
  struct LoadedCode {
    Region region;
    std::vector<code::Kernel> kernels;
  };

  // Forgets all regions, but goes on counting them.
  void open(const RuntimeFacts& facts);

  static bool allocates(Function function);
  static bool loads_code(Function function);
  static bool removes(Function function);

  // Before a call that allocates: what its region will be.
  RegionIdentity next_identity(Function function, const Word* args) const;
  // After it has succeeded.
  RegionPtr add_allocation(Function function, const Word* args);

  // After a call that loads code has succeeded. This calls the runtime, so hold no lock.
  std::optional<LoadedCode> read_loaded_code(Word executable) const;
  RegionPtr add_code(LoadedCode loaded);

  // Before a call that removes regions.
  std::vector<RegionPtr> removed_by(Function function, const Word* args) const;
  void remove(const RegionPtr& region);

  const RegionsByAddress<RegionPtr>& regions() const { return regions_; }
  std::shared_ptr<const LoadedKernel> kernel_at(uint64_t address) const;

  // Whether the bytes could be read. Memory that the CPU cannot reach is not touched, and memory
  // that is not the runtime's is read in a way that cannot fault.
  bool read(uint64_t address, char* to, size_t size) const;

 private:
  struct Place {
    RegionKind kind = RegionKind::host;
    uint64_t tag = 0;
    bool is_reachable = true;
  };

  Place place_of(Word pool_or_agent) const;
  RegionIdentity counted(RegionIdentity identity) const;
  RegionPtr add(Region region);

  FunctionTable runtime_;
  std::map<Word, Place> places_;
  std::map<RegionIdentity, uint64_t> counts_;
  RegionsByAddress<RegionPtr> regions_;
  std::map<uint64_t, std::shared_ptr<const LoadedKernel>> kernels_;
};

// Reads this process's memory without faulting, and without changing errno.
bool read_safely(uint64_t address, char* to, size_t size);

}  // namespace hsarr::capture
