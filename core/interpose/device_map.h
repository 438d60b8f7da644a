// The memory and the code that a live runtime's devices can be pointed at, learned from the calls
// that make them. The recorder and the replayer each keep one, so both name things alike.
#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "core/interpose/arguments.h"
#include "core/model/locks.h"
#include "core/model/region.h"
#include "core/model/resources.h"

namespace hsarr::interpose {

using model::LoadedKernel;
using model::Region;
using model::RegionIdentity;
using model::RegionKind;
using model::RegionPtr;
using model::RegionsByAddress;

// Its user serialises all calls but read_loaded_code().
class DeviceMap {
 public:
  // Forgets all regions, but goes on counting them.
  void open(const RuntimeFacts& facts);

  // Before a call that allocates: what its region will be.
  RegionIdentity next_identity(Function function, const Word* args) const;
  // After it has succeeded.
  RegionPtr add_allocation(Function function, const Word* args);

  // The same for code that is about to be loaded, but without its size.
  RegionIdentity next_identity(hsa_agent_t agent, const code::CodeObject& object,
                               std::string_view bytes) const;
  // After a call that loads code has succeeded. This calls the runtime, so hold no lock.
  std::optional<Region> read_loaded_code(Word executable) const;
  RegionPtr add_code(Region code);

  // Before a call that frees or unlocks. Returns the regions that end, for remove() in that order.
  std::vector<RegionPtr> note_free(Function function, const Word* args);
  void remove(const RegionPtr& region);

  // After a call for which model::Resources::param_of() holds has succeeded.
  void follow_resource(Function function, const Word* args);

  const model::Resources& resources() const { return resources_; }
  const RegionsByAddress<RegionPtr>& regions() const { return regions_; }
  std::shared_ptr<const LoadedKernel> kernel_at(uint64_t address) const;

  // Whether the bytes could be read. Memory that the CPU cannot reach is not touched, and memory
  // that is not the runtime's is read in a way that cannot fault.
  bool read(uint64_t address, char* to, size_t size) const;
  // The same for bytes inside a region, which are left in place where that is safe.
  static std::optional<std::string_view> view(const Region& region, uint64_t offset, size_t size,
                                              std::string& buffer);

  // If set, read() copies device memory inside this.
  std::function<void(uint64_t address, size_t size, const std::function<void()>& copy)> with_access;

 private:
  struct Place {
    RegionKind kind = RegionKind::host;
    uint64_t tag = 0;
    bool is_reachable = true;
    bool is_in_device_memory = false;
  };

  Place place_of(Word pool_or_agent) const;
  RegionIdentity counted(RegionIdentity identity) const;
  RegionPtr add(Region region);

  FunctionTable runtime_;
  std::map<Word, Place> places_;
  std::map<RegionIdentity, uint64_t> counts_;
  RegionsByAddress<RegionPtr> regions_;
  model::Locks<RegionPtr> locks_;
  model::Resources resources_;
  std::unordered_map<uint64_t, std::shared_ptr<const LoadedKernel>> kernels_;
};

// Reads this process's memory without faulting, and without changing errno.
bool read_safely(uint64_t address, char* to, size_t size);
// This also works for a mapping of a device.
bool is_readable(uint64_t address);

}  // namespace hsarr::interpose
