// A log as one sequence of steps, which threads take in turn: each record of the program's begins,
// and later ends. A call is then issued only after every call that had ended before it began, while
// calls that overlapped still overlap; so a wait can begin before the store that satisfies it. The
// one exception to the log's order is an overtaken ring, which comes as early as it can.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <set>

#include "core/analysis/work/overtaken_rings.h"
#include "core/log/reader.h"

namespace hsarr::replayer {

// A record that outlives the reader's buffer.
struct KeptRecord : log::Record {
  explicit KeptRecord(const log::Record& record);
  KeptRecord(const KeptRecord&) = delete;
  KeptRecord& operator=(const KeptRecord&) = delete;

 private:
  std::vector<api::Word> words_;
  std::string lineage_;
};

struct TimelineStep {
  std::shared_ptr<const KeptRecord> record;  // null once the thread has no more steps
  bool is_end = false;                       // events have none
};

// What a timeline has to know from a first reading of the whole log.
class TimelinePlan {
 public:
  // Takes each of the program's records in order. Their reader must outlive the timeline's steps.
  void note(const log::Record& record);

 private:
  friend class Timeline;
  struct MovedRing {
    uint64_t to = 0;
    uint64_t end = 0;
    uint8_t depth = 0;
  };

  // How many each thread has that have yet to end, so that it can end after its last.
  std::map<uint32_t, uint64_t> records_left_;
  uint64_t count_ = 0;
  // The overtaken rings and what is inside them: by their new times, and their places in the log.
  std::multimap<uint64_t, std::shared_ptr<const KeptRecord>> moved_;
  std::set<uint64_t> places_of_moved_;
  analysis::OvertakenRings overtaken_;
  std::map<uint32_t, MovedRing> open_rings_;  // by thread
};

class Timeline {
 public:
  // `start_thread` is called as a thread's first step comes up, with the timeline locked.
  Timeline(const std::string& log_path, std::function<void(const log::Record&)> start_thread);

  void begin(TimelinePlan plan);
  // Waits until the next step is this thread's. It stays the next until pass().
  TimelineStep wait(uint32_t thread);
  void pass();
  // Returns null once the last step has been passed; or else the record of a step that has been the
  // next for all of `patience`.
  std::shared_ptr<const KeptRecord> wait_until_over(std::chrono::nanoseconds patience);

 private:
  std::shared_ptr<const KeptRecord> read();
  void advance();

  log::Reader reader_;
  std::function<void(const log::Record&)> start_thread_;
  std::mutex mutex_;
  std::map<uint32_t, std::condition_variable> turns_;
  TimelinePlan plan_;
  uint64_t records_read_ = 0;
  std::chrono::steady_clock::time_point passed_at_;
  std::shared_ptr<const KeptRecord> unmoved_;  // the log's next
  std::condition_variable over_;
  TimelineStep next_;
  std::shared_ptr<const KeptRecord> ahead_;
  // By time, and of records that end together the innermost first.
  std::multimap<std::pair<uint64_t, int>, std::shared_ptr<const KeptRecord>> ends_;
};

}  // namespace hsarr::replayer
