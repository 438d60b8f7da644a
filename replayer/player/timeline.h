// A log as one sequence of steps, which threads take in turn: each record of the program's begins,
// and later ends. A call is then issued only after every call that had ended before it began, while
// calls that overlapped still overlap; so a wait can begin before the store that satisfies it.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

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

class Timeline {
 public:
  // `start_thread` is called as a thread's first step comes up, with the timeline locked.
  Timeline(const std::string& log_path, std::function<void(const log::Record&)> start_thread);

  // `records` says how many of the program's each thread has, so that it can end after its last.
  void begin(std::map<uint32_t, uint64_t> records);
  // Waits until the next step is this thread's. It stays the next until pass().
  TimelineStep wait(uint32_t thread);
  void pass();
  void wait_until_over();

 private:
  void advance();

  log::Reader reader_;
  std::function<void(const log::Record&)> start_thread_;
  std::mutex mutex_;
  std::map<uint32_t, std::condition_variable> turns_;
  std::map<uint32_t, uint64_t> records_left_;  // that have yet to end, by thread
  std::condition_variable over_;
  TimelineStep next_;
  std::shared_ptr<const KeptRecord> ahead_;
  // By time, and of records that end together the innermost first.
  std::multimap<std::pair<uint64_t, int>, std::shared_ptr<const KeptRecord>> ends_;
};

}  // namespace hsarr::replayer
