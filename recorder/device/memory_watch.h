// Decides which memory a piece of work may write, and logs what it did write.
//
// A copy from a device to the host is logged whole. Other transfers are left to the simulator,
// which repeats them. For a kernel, the regions that it can reach and the CPU can read are compared
// before and after: those that its arguments point into, its module's variables, and any that
// pointers in those lead to. Where such pointers cannot be read, they are known from the uploads
// that put them there, and from the kernels that were handed both regions.
#pragma once

#include <set>

#include "core/interpose/live_work.h"
#include "recorder/device/shadow.h"

namespace hsarr::recorder {

enum class MemoryMode { none, arguments, all };

// Its user serialises all calls.
class MemoryWatch {
 public:
  // Work that has been submitted and not yet seen to complete.
  struct Pending {
    uint64_t number = 0;
    uint32_t author = 0;
    std::optional<code::Transfer> transfer;
    bool logs_destination = false;
    std::vector<model::RegionPtr> regions;  // that it may write
  };

  MemoryWatch(const interpose::DeviceMap& map, MemoryMode mode) : map_(map), mode_(mode) {}

  void add(const model::RegionPtr& region);
  void remove(const model::RegionPtr& region);
  void forget_regions() { watched_.clear(); }

  Pending submit(const model::Work& work, uint64_t number, uint32_t author,
                 std::vector<model::InputDigest>& inputs);
  // Each batch is work, in order, that one signal has shown to be over.
  void complete(const std::vector<std::vector<Pending>>& batches);
  void note_image_read() const;

 private:
  // A transfer's bytes count as changed, since the simulator repeats it between two kernels'
  // writes.
  struct Overwrite {
    uint64_t transfer;
    code::Rows rows;
    code::Box extent;
    std::optional<uint64_t> last_work_before_its_end;
  };

  struct Watched {
    model::RegionPtr region;
    std::set<model::RegionPtr> points_to;
    // What it may point to, if we cannot read it: all that a thread's kernels were handed with it.
    std::map<uint32_t, std::set<model::RegionPtr>> handed_with;
    bool may_hold_leftovers = false;
    bool is_reached = false;               // by the arguments of any kernel so far
    std::map<uint64_t, uint32_t> kernels;  // pending, with their authors
    std::vector<Overwrite> overwrites;
    std::unique_ptr<Shadow> shadow;  // while there are kernels
  };

  Watched* watched_at(uint64_t address);
  Shadow::Visitor pointer_finder(Watched& holder, bool* has_addresses = nullptr);
  std::vector<Watched*> named_by(const model::Work& work, uint32_t author);
  std::vector<Watched*> reached_by(const model::Work& work, uint32_t author,
                                   std::vector<model::InputDigest>& inputs);
  void start_shadow(Watched& watched, std::vector<model::InputDigest>& inputs);
  void submit_transfer(const model::Work& work, Pending& pending,
                       std::vector<model::InputDigest>& inputs);
  void complete_transfer(const Pending& pending);
  void log_changes(Watched& watched, const std::set<uint64_t>& works);
  void log_pending_changes(Watched& watched);
  void add_rows(WriteSet& set, const code::Rows& rows, const code::Box& extent,
                uint64_t origin) const;

  const interpose::DeviceMap& map_;
  MemoryMode mode_;
  size_t copy_budget_ = 128 << 20;
  std::map<const model::Region*, Watched> watched_;
  std::map<uint64_t, uint64_t> freed_device_memory_;  // from start to end
  uint64_t lowest_ = UINT64_MAX;                      // address in any region so far
  uint64_t highest_ = 0;
  uint64_t last_work_ = 0;
  bool has_run_kernels_ = false;
};

}  // namespace hsarr::recorder
