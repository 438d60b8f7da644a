// The recorded work that the program has yet to do, and the search for what it does next.
//
// Each thread's work must come in its recorded order. That is bent in these ways, all harmless:
//
// - A runtime's worker threads are made by whichever thread first needs them, and serve several
//   threads in no fixed order. So order is kept for each worker and each thread whose allocations
//   the work is on, and a thread that has matched nothing as itself may match as a worker.
// - A runtime's lazy set-up falls to any thread. So any thread may do another's next piece of
//   work if that wrote nothing which has to be restored.
// - Work whose doorbell was rung by a plain store was seen only later, so it keeps its order only
//   within its queue.
#pragma once

#include <functional>

#include "replayer/device/work_match.h"

namespace hsarr::replayer {

class WorkQueue {
 public:
  using Compare = std::function<WorkMatch(const RecordedWork&, bool may_pair_again)>;
  struct Match {
    const RecordedWork& work;
    WorkMatch comparison;
  };

  explicit WorkQueue(DeviceLog& log);

  // `thread` is a lineage of the log's. The second takes only that thread's own next work.
  std::optional<Match> take(std::string_view thread, const Compare& compare);
  std::optional<Match> take_own(std::string_view thread, const Compare& compare);
  std::optional<Match> take_plainly_rung(const Compare& compare);
  bool has_plain_rings() const { return has_plain_rings_; }

  // Whether a live thread has shown that it is this one, by doing its work on its memory.
  bool is_taken(std::string_view thread) const { return taken_.contains(thread); }
  // Those that have work left and are not taken, by their next work.
  std::vector<std::string_view> free_threads() const;

  // The earliest that is left, of one thread or of all. Null if there is none.
  const RecordedWork* next_of(std::optional<std::string_view> thread) const;
  void drop_cpu_copies();
  size_t size() const { return size_; }

 private:
  using Lane = std::deque<const RecordedWork*>;
  // An author and the maker of the work's memory, or a queue that was rung by plain stores.
  using LaneKey = std::tuple<std::string_view, std::string_view, Word>;

  template <class Filter>
  std::optional<Match> take_if(const Filter& is_candidate, const Compare& compare,
                               bool may_pair_again);

  std::map<LaneKey, Lane> lanes_;
  std::set<std::string, std::less<>> taken_;
  size_t size_ = 0;
  bool is_threaded_;
  bool has_plain_rings_ = false;
};

}  // namespace hsarr::replayer
