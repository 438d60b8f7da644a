// Logs what a piece of work wrote, and digests of what it was given.
//
// A copy from a device to the host is logged whole. Other transfers are left to the simulator,
// which repeats them. For a kernel, the regions that it can reach (reach.h) and the CPU can read
// are compared before and after.
#pragma once

#include <set>

#include "core/interpose/live_work.h"
#include "recorder/device/reach.h"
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
    bool has_started = false;  // before it was seen
    std::optional<code::Transfer> transfer;
    bool logs_destination = false;
    std::optional<uint64_t> source_digest;  // of an upload that may have to wait
    std::vector<model::RegionPtr> regions;  // that it may write
  };

  MemoryWatch(const interpose::DeviceMap& map, MemoryMode mode) : map_(map), mode_(mode) {}

  void add(const model::RegionPtr& region);
  void remove(const model::RegionPtr& region);
  void forget_regions();

  Pending submit(const model::Work& work, Pending pending, std::vector<model::InputDigest>& inputs);
  // Each batch is work, in order, that one signal has shown to be over.
  void complete(const std::vector<std::vector<Pending>>& batches);
  void note_image_read() const;
  // Devices can reach memory that HSA did not allocate or lock.
  void expect_ordinary_memory() { reach_.expect_ordinary_memory(); }

  // For kernels that will be seen only when they have started: shadows of what they might write.
  // Unless `of_all`, only of some small regions.
  void take_snapshots(bool of_all);
  void drop_snapshots();
  // Of all pending kernels.
  void log_changes_so_far();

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
    bool may_hold_leftovers = false;
    bool is_image = false;                 // so the simulator lays it out in another way
    bool is_reached = false;               // by the arguments of any kernel so far
    std::map<uint64_t, uint32_t> kernels;  // pending, with their authors
    std::vector<Overwrite> overwrites;
    std::unique_ptr<Shadow> shadow;  // while there are kernels
    std::unique_ptr<Shadow> snapshot;
    bool is_snapshot_fresh = false;  // no device has written the region since
    uint64_t last_writer = 0;        // the latest work that may write it
    uint64_t last_seen = 0;          // the contents of the latest shadow
  };

  Watched* watched_at(uint64_t address);
  void start_shadow(Watched& watched, bool has_started, std::vector<model::InputDigest>& inputs);
  void add_input(Watched& watched, std::vector<model::InputDigest>& inputs) const;
  void end_shadow(Watched& watched);
  void submit_kernel(const model::Work& work, Pending& pending,
                     std::vector<model::InputDigest>& inputs);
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
  Reach reach_{map_};
  bool has_snapshots_ = false;
  uint64_t last_work_ = 0;
  bool has_run_kernels_ = false;
};

}  // namespace hsarr::recorder
