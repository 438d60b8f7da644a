// The device side of a log: its regions, its work, and what that work wrote. Large data stays in
// the file until it is needed.
//
// A replay needs the whole history at once. The readers need only the present, so that their memory
// does not grow with the log.
#pragma once

#include <deque>
#include <set>

#include "core/base/byte_ranges.h"
#include "core/log/record.h"
#include "core/model/object_names.h"
#include "core/model/pointer_words.h"
#include "core/model/work.h"

namespace hsarr::analysis {

using api::Word;
using model::looks_like_a_pointer;

struct RecordedWrites;
struct RecordedRegion;

// Ranges count from the region's base.
struct RecordedClaim {
  RecordedRegion* region;
  ByteRange range;
  bool is_dense;
};

struct RecordedDigest {
  RecordedRegion* region;
  ByteRange range;
  uint64_t digest;
};

struct RecordedRegion : model::Region, std::enable_shared_from_this<RecordedRegion> {
  std::string name;                // as `hsarr dump` has it
  uint64_t call = 0;               // that made it
  std::string_view user;           // the lineage of the first thread whose work named it
  bool is_shared = false;          // with another thread's work
  bool is_kernel_operand = false;  // so it is the program's, and not the runtime's own
  // Both in the order in which they were found. Logs of format 1 have the first.
  std::vector<RecordedWrites*> writes;
  std::vector<RecordedWrites*> changes;
  std::vector<RecordedWrites*> first_contents;  // what it held when the CPU first saw it
  std::vector<RecordedDigest> final_digests;
  bool was_skimmed = false;
  std::optional<model::RegionIdentity> partner;  // in the log that this one is compared with
};

struct RecordedWrites {
  // The runs and the bytes are as the log has them: inline, or a blob's hash.
  struct Part {
    uint64_t offset;
    std::string runs;
    std::string bytes;
    std::string flipped;
  };

  RecordedRegion* region = nullptr;  // null for the destination of a copy
  size_t position = 0;               // in the region's writes, or among all changes
  ByteRange range;                   // that holds a change
  uint64_t found_at = 0;             // in the log's time
  uint64_t last_work = 0;            // submitted before it was found
  uint64_t callbacks = 0;            // that had ended by then
  std::vector<Part> parts;
};

// HIP lets a stream go on after the program's callback by subtracting from a signal.
inline bool ends_a_callback(const api::FunctionInfo& function, std::string_view lineage) {
  return function.does(api::Effect::subtracts) && lineage == "runtime";
}

// An address, and the region that it is in or, for the end of an array, just past.
struct RecordedPointer {
  uint64_t address = 0;
  RecordedRegion* inside = nullptr;
  RecordedRegion* past = nullptr;

  RecordedRegion* region() const { return inside ? inside : past; }
};

struct RecordedWork {
  uint64_t number = 0;
  uint64_t call = 0;        // that submitted it
  std::string_view author;  // a lineage
  hsa_kernel_dispatch_packet_t packet{};
  std::string_view kernel;  // empty if it is not known
  RecordedRegion* code = nullptr;
  std::string arguments;
  std::map<uint32_t, RecordedPointer> pointers;  // by offset in the arguments
  // For an image, `pointers` has the place of its pixels.
  std::map<uint32_t, model::Resource> resources;
  std::optional<code::Transfer> transfer;
  RecordedPointer to;
  RecordedPointer from;
  std::vector<std::pair<RecordedRegion*, uint64_t>> input_digests;
  bool source_has_no_addresses = false;
  bool was_refused = false;
  Word plainly_rung_queue = 0;  // if its doorbell was rung by a plain store
  std::optional<uint64_t> duration;
  std::vector<RecordedWrites*> writes;
  bool is_cpu_copy = false;
  std::vector<RecordedClaim> claims;
  std::vector<RecordedDigest> partial_digests;
  // While it was pending, changes were found from the first of these positions up to the second.
  size_t start = 0;
  size_t end = SIZE_MAX;
  uint64_t works_by_its_end = UINT64_MAX;
  uint64_t submitted_at = 0;  // in the log's time
  uint64_t ended_at = 0;

  bool has_results() const { return !writes.empty() || !claims.empty(); }
  // Of a transfer, in the region that it goes to.
  ByteSet destination() const;
  // The first allocation that it names and that is not a staging buffer, if any.
  const RecordedRegion* subject() const;
  void replace_source_digest(uint64_t digest);
};

class DeviceLog {
 public:
  // Without history, works() holds only the latest, without its writes, and regions() nothing.
  // A region is then freed at its end, unless someone shares it.
  enum class History { kept, dropped };
  // Gives the code object that a piece of a record stands for. Without it, no region has a module.
  using CodeReader = std::function<std::optional<std::string>(std::string_view piece)>;

  explicit DeviceLog(History history = History::kept, CodeReader read_code = {})
      : history_(history), read_code_(std::move(read_code)) {}

  // Every record of the log passes through here. Without the calls, nothing has a name or a call.
  void add(const log::Record& record);

  std::deque<RecordedWork>& works() { return works_; }
  const std::deque<RecordedWork>& works() const { return works_; }
  const std::vector<std::shared_ptr<RecordedRegion>>& regions() const { return regions_; }

  // As of the latest record.
  const model::RegionsByAddress<RecordedRegion*>& current() const { return current_; }
  std::optional<model::RegionIdentity> region_at(uint64_t address) const;

  // Null unless the record is the end of a region. Ask before adding it.
  RecordedRegion* ended_by(const log::Record& record) const;

  // Whether more than one thread made regions or submitted work.
  bool is_threaded() const { return device_threads_.size() > 1; }
  // Whether the program has signal handlers, and whether any changes a signal. HIP's do so only
  // around the program's own callbacks.
  bool has_handlers() const { return has_handlers_; }
  bool has_signalling_handlers() const { return has_signalling_handlers_; }
  const std::set<std::string_view>& device_threads() const { return device_threads_; }
  // Lineages, by interpose::ThreadState::origin. Logs of early releases have none.
  const std::map<uint64_t, std::string_view>& origins() const { return origins_; }

 private:
  struct Thread {
    std::string lineage;
    // Of the program's. Events are logged inside the call that they are about.
    uint64_t latest_call = 0;
    std::string latest_memory;  // the name of what it allocated or locked
    bool latest_call_failed = false;
    RecordedWrites* writes = nullptr;
    std::string loading;  // the piece of the code object that it is loading
    uint64_t loading_agent = 0;
    Word plainly_rung_queue = 0;
    size_t plainly_rung_left = 0;
    bool copies_by_cpu = false;
  };

  void add_call(const log::Record& record, Thread& thread);
  void follow_code(const log::Record& call, Thread& thread);
  void add_region(const log::event::RegionStart& start, Thread& thread);
  void add_work(const log::event::Submission& submission, Thread& thread);
  void find_pointers(RecordedWork& work) const;
  void add_writers(const log::event::Writers& writers, Thread& thread);
  void add_memory_event(const log::Record& record, Thread& thread);
  RecordedWork* find_work(uint64_t number);
  RecordedRegion* region_at_base(uint64_t base) const;
  RecordedPointer pointer_to(uint64_t address) const;

  History history_;
  CodeReader read_code_;
  std::vector<std::shared_ptr<RecordedRegion>> regions_;
  std::map<const RecordedRegion*, std::shared_ptr<RecordedRegion>> alive_;
  std::deque<RecordedWork> works_;
  std::deque<RecordedWrites> writes_;
  size_t change_count_ = 0;
  bool has_handlers_ = false;
  bool has_signalling_handlers_ = false;
  uint64_t callbacks_ = 0;
  std::map<uint32_t, Thread> threads_;
  std::set<std::string_view> device_threads_;
  std::map<uint64_t, std::string_view> origins_;
  std::map<Word, uint64_t> agent_tags_;      // by handle
  std::map<Word, std::string> code_pieces_;  // by reader or code object
  model::Resources resources_;
  std::set<std::string, std::less<>> kernel_names_;
  std::map<uint64_t, std::string_view> kernels_;
  model::NameCounter names_;
  model::RegionsByAddress<RecordedRegion*> current_;
};

}  // namespace hsarr::analysis
