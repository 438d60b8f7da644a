// The recorded work that the program has yet to do, and the search for what it does next.
//
// Each thread's work must come in its recorded order. A threaded runtime bends that in two ways,
// both harmless, and both allowed for here. Its worker threads are made by whichever thread first
// needs them, and serve several threads in no fixed order; so order is kept for each worker and
// each thread whose allocations the work is on, and a thread that has matched nothing as itself may
// match as another. And its lazy set-up falls to any thread; so any thread may do another's next
// piece of work if that wrote nothing which has to be restored.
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

  std::optional<Match> take(std::string_view thread, const Compare& compare);

  // The earliest that is left, of one thread or of all. Null if there is none.
  const RecordedWork* next_of(std::optional<std::string_view> thread) const;
  size_t size() const { return size_; }

 private:
  using Lane = std::deque<const RecordedWork*>;

  template <class Filter>
  std::optional<Match> take_if(const Filter& is_candidate, const Compare& compare,
                               bool may_pair_again);

  std::map<std::pair<std::string_view, std::string_view>, Lane> lanes_;
  std::set<std::string, std::less<>> anchored_;
  size_t size_ = 0;
  bool is_threaded_;
};

}  // namespace hsarr::replayer
