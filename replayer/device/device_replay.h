// The device side of a replay. Above the tools it matches the program's dispatches and copies with
// the log's. Below them, as the simulator finishes each, it supplies the recorded duration and what
// the device wrote.
#pragma once

#include <condition_variable>

#include "core/base/own_mutex.h"
#include "core/interpose/doorbells.h"
#include "core/log/progress.h"
#include "mock_hsa/setup.h"
#include "replayer/device/change_series.h"
#include "replayer/device/work_queue.h"
#include "replayer/indexed_log.h"

namespace hsarr::replayer {

class DeviceReplay final : private mock::WorkHolder, private mock::SampleSource {
 public:
  DeviceReplay(IndexedLog& indexed, Verdicts& verdicts);
  ~DeviceReplay() override {
    mock::hold_work_for(nullptr);
    mock::take_samples_from(nullptr);
  }
  DeviceReplay(const DeviceReplay&) = delete;
  DeviceReplay& operator=(const DeviceReplay&) = delete;

  // `is_exact` says that the threads take their recorded turns.
  void open(const interpose::RuntimeFacts& facts, bool is_exact);
  void close();
  // There is no program, so nothing reads memory, and nothing copies with the CPU.
  void expect_play();

  static bool concerns(const api::FunctionInfo& function);
  // Forwards a call that concerns it, whoever its owner.
  Word forward(Function function, const Word* args);
  void before_handler();
  // Makes a memcpy of HIP's, and returns true, if the log has such copies.
  bool copy_by_cpu(void* to, const void* from, size_t size);
  // In an exact replay: all records before this time have been repeated.
  void note_reached_time(uint64_t time) { changes_.note_reached_time(time); }
  // And a queue or a signal had got further by then. False if no work is held.
  bool release_held_work();

  std::optional<model::RegionIdentity> region_at(uint64_t address);

  // Where the program's next allocation, or code, was in the recording; or 0.
  template <class... Description>
  uint64_t recorded_address(const Description&... next) {
    const Lock lock(lock_);
    const RecordedRegion* recorded = pairs_.recorded_as(map_.next_identity(next...));
    return recorded ? recorded->base : 0;
  }

  std::optional<uint64_t> work_started(const mock::DeviceWork& work);
  void work_completing(const mock::DeviceWork& work);

  // From now on it says there how much work is left.
  void report_progress_to(log::ReplayProgress& progress, bool is_borrowed);
  void expect_end();

 private:
  struct Matched {
    const RecordedWork* recorded;
    std::optional<code::Transfer> transfer;
    std::vector<Restorer::StreamWord> words;
  };
  // What tools leave alone as they pass work on: a kernel and its arguments, or a copy's two ends.
  using WorkKey = std::pair<Word, Word>;

  bool may_start(const hsa_kernel_dispatch_packet_t& dispatch) override;
  bool may_finish(uint64_t work) override;
  uint64_t activity() override { return activity_; }
  std::chrono::nanoseconds patience(pid_t thread) override;
  void give_way(const Idle& program) override;
  const std::vector<model::RecordedDelivery>* deliveries(const std::string& gpu) override;
  uint64_t recorded_number(uint64_t work) override;

  bool is_in_order() const;
  uint32_t thread_number();
  void ring(interpose::WatchedQueue& queue, Word value, bool is_programs);
  void before(Function function, const Word* args);
  void after(Function function, const Word* args);
  void note_seen(std::optional<Word> signal);

  using Lock = std::lock_guard<std::mutex>;
  // `thread` is a live lineage, or nothing for work that no call announced.
  const RecordedWork* match(const Lock& lock, const model::Work& work,
                            std::optional<std::string_view> thread);
  void match_dispatch(const Lock& lock, const model::RungPacket& packet,
                      std::optional<std::string_view> thread);
  std::optional<WorkQueue::Match> take(const Lock& lock, const model::Work& work,
                                       std::optional<std::string_view> thread);
  void report_doubts(const WorkQueue::Match& match);
  void report_mismatch(const Lock& lock, const model::Work& work,
                       std::optional<std::string_view> thread);
  void transfer_at_once(const Lock& lock, const model::Work& work,
                        const std::function<void()>& move);
  void finish(const Lock& lock, const Matched& matched);
  void end_region(const Lock& lock, const model::Region* live);
  void end_regions(const Lock& lock);
  void update_progress(const Lock& lock);

  // pacing.cpp
  bool may_be_at_work(pid_t thread) const;
  void catch_up();
  void note_own_work(const Lock& lock, const RecordedWork& work);
  void keep_pace();
  void pause_while_ahead(std::unique_lock<std::mutex>& lock, const RecordedWork& work);
  void before_poll(Word subject);

  IndexedLog& indexed_;
  Verdicts& verdicts_;
  interpose::Doorbells doorbells_;

  // The simulator takes this while it holds its own lock, so nothing here calls it with this held.
  OwnMutex lock_;
  std::condition_variable work_moved_;
  std::atomic<uint64_t> activity_ = 0;  // counts submissions, and the ends of pauses
  std::atomic<int> waits_in_progress_ = 0;
  std::atomic<uint64_t> finished_ = 0;         // pieces of work
  std::set<pid_t> polling_;                    // one signal, since the latest of those
  std::map<pid_t, uint64_t> pauses_;           // with the number of the work that each follows
  std::map<std::string_view, pid_t> authors_;  // the live thread of each
  int vain_pauses_ = 0;                        // in a row
  interpose::DeviceMap map_;
  RegionPairs pairs_;
  WorkQueue queue_;
  Restorer restorer_;
  InputChecks inputs_;
  ChangeSeries changes_;
  size_t openings_ = 0;
  bool is_open_ = false;
  bool is_exact_ = false;
  bool is_played_ = false;
  bool has_hip_ = false;  // or AMD's OpenCL, which shares its code
  std::atomic<bool> is_checking_ = false;
  std::deque<std::string> lineages_;  // by thread number
  log::ReplayProgress* progress_ = nullptr;
  std::optional<size_t> borrowed_work_;  // all that the log has, if it is a borrowed one
  std::set<WorkKey> plainly_rung_;       // and matched, since the latest ring by a call
  std::set<std::string, std::less<>> settled_threads_;  // live ones, whose recorded thread is sure
  std::set<const interpose::WatchedQueue*> overtaken_queues_;
  std::multimap<WorkKey, Matched> submitted_;
  std::map<uint64_t, Matched> started_;
};

}  // namespace hsarr::replayer
