// Decides when the changes that were found in claimed memory come back, and which of them do.
//
// A region's changes are one series, and each is applied once, by the first kernel to finish that
// claimed its bytes while it was found. Where a claim is dense, all its changes are the kernel's.
// Elsewhere some may be the host's, which this run makes by itself, and must neither see early nor
// lose again. Two rules keep them apart:
//
// - Such a kernel is *held* until the program can do nothing more without it. A device is always
//   free to be slow, and by then the host has made every write that did not depend on the kernel.
// - A word is restored only if the host has not changed it meanwhile, and no later change or
//   transfer has overtaken the held kernel there. The host may have set it back since, so memory
//   is looked at whenever the program submits work, polls or waits.
//
// Such a kernel may also come to another's change too early, before a callback or a transfer that
// preceded it. The change is then put back for that other kernel.
//
// A claim is *loose* if the kernel may write anywhere in memory which threads share. They are kept
// in step around such a kernel: it is held until none is behind, and one that gets ahead of it
// pauses.
//
// An exact replay knows how far the host has got, and applies each change where it was found.
#pragma once

#include "replayer/device/between_kernels.h"
#include "replayer/device/input_checks.h"
#include "replayer/device/overtaken_callbacks.h"
#include "replayer/device/pages.h"
#include "replayer/device/restorer.h"

namespace hsarr::replayer {

// Its user serialises all calls. Offsets count from the recorded region's base.
class ChangeSeries {
 public:
  ChangeSeries(const DeviceLog& log, Restorer& restorer, InputChecks& inputs, Verdicts& verdicts);

  // Every piece of matched work passes through these.
  void submitted(const RecordedWork& work);
  void started(const RecordedWork& work);
  bool may_finish(const RecordedWork& work);
  void finishing(const RecordedWork& work);
  // Work that writes a word for a stream also passes through these.
  void expect_stream_word(const Restorer::StreamWord& word);
  void note_stream_word(const RecordedWork& work, const Restorer::StreamWord& word);

  // Whether this work has come before the launch or the end of a kernel that may write anywhere in
  // memory which threads share, though it came after it in the recording.
  bool is_ahead(const RecordedWork& work) const;
  // Looks for the changes that the host has made by now.
  void drop_changes_made();
  // The same, if it has written anything. Whether it could have may be asked at any time.
  void look_for_hosts_writes();
  bool is_watching() const { return is_watching_.load(std::memory_order_relaxed); }

  bool is_holding() const { return !held_.empty(); }
  // How long the host may still be on its way to a write, going by the recording.
  uint64_t usual_patience() const;
  // The same, or longer if a thread is known to be behind, or this one may be.
  uint64_t patience(bool may_be_at_work) const;
  // Whether give_way() would come before some work, as it did not in the recording, or while a
  // thread that was further on by then pauses after the work of this number.
  bool is_a_thread_behind(uint64_t paused_after);
  struct Idle {
    // If not, the program may only be slow, and have yet to make some of the changes itself.
    bool is_in_a_wait;
    bool has_busy_threads;
    bool may_be_at_work;  // any of those
    std::function<bool(std::string_view author)> is_waiting;
  };
  // Restores something, or lets a held kernel finish.
  void give_way(const Idle& program);
  // The host has got as far as it had at this work or this time, on all its threads. The second
  // may be called at any time.
  void note_reached_work(uint64_t number) { reached_work_ = number; }
  void note_reached_time(uint64_t time) { reached_time_.store(time, std::memory_order_release); }
  void apply_up_to_reached_time() { apply_up_to(reached_time_); }
  // The same, as far as the submission of some work.
  void apply_before(const RecordedWork& work);
  // Lets the held kernels finish, and leaves their changes to that. False if there are none.
  bool release_early();

  void after_callback();
  // The program has made it, and its threads take no turns.
  void begin_region(const RecordedRegion& region);
  void end_region(const RecordedRegion& region);
  void clear();

  OvertakenCallbacks overtaken_callbacks;

 private:
  struct Change {
    const RecordedWrites* writes;
    std::vector<const RecordedWork*> claimants;  // each thread's latest
    bool is_dense = false;                       // for any kernel that claimed it
    ByteSet rest;                                // if only these bytes are still to come back
  };
  struct Series {
    Series(const RecordedRegion& region, const Restorer& restorer) : host(region, restorer) {}

    std::map<std::pair<uint64_t, size_t>, Change> unapplied;  // by first byte and position
    ByteMap<size_t> overwritten;  // every change before this position is out of date
    ByteMap<size_t> left;         // by kernels that were released early, up to this position
    size_t passed = 0;            // how many of the region's changes the host is known to be past
    size_t examined = 0;          // likewise, by drop_hosts_changes()
    size_t oldest = 0;            // all of them before this one are applied
    std::optional<ByteSet> changing_pages;
    // Those pages as the latest launch found them, with what has been restored since.
    Pages expected;
    HostWrites host;  // in the same pages
    Allowance for_changes;
    Allowance for_host;
    // Those that are submitted and unfinished, with their starts.
    std::map<const RecordedWork*, HostWrites::Moment> kernels;

    size_t loose_claims = 0;  // of unfinished kernels, whether submitted or not
    size_t applied_end = 0;   // no change from this position on has been applied

    void put_back(const RecordedWrites& writes, const ByteSet& bytes);
    void overwrite(ByteRange range, size_t position);
    bool has_unapplied_before(const RecordedWrites& writes);
    bool look_at_host() { return for_host.covers(host.pages()) && host.look(); }
  };
  // Of the unfinished kernels that can have made a change.
  struct Starts {
    static constexpr HostWrites::Moment kNever = -1;

    HostWrites::Moment first = kNever;
    HostWrites::Moment last = kNever;  // if one has yet to start
  };
  // How far the recorded changes can have taken a region's words by now.
  struct Steps {
    Pages pages;
    ByteSet stopped;  // at a change that is yet to come
  };
  struct Kernel {
    std::vector<Change> changes;  // by position
    size_t applied = 0;
    size_t ready = 0;  // so many wait for no launch
    bool is_dense = true;
    bool is_released = false;  // because the program was idle
    bool is_released_early = false;
  };
  enum class Whose : uint8_t { any, own, others };  // to a kernel's thread
  struct EarlierStart {
    bool operator()(const RecordedWork* a, const RecordedWork* b) const {
      return a->number < b->number;
    }
  };
  struct EarlierEnd {
    bool operator()(const RecordedWork* a, const RecordedWork* b) const {
      return std::tuple(a->end, a->works_by_its_end, a->number) <
             std::tuple(b->end, b->works_by_its_end, b->number);
    }
  };

  void add_series(const RecordedRegion& region, const std::vector<const RecordedWork*>& kernels);
  Kernel& kernel_of(const RecordedWork& work);
  // Whether some work is still to come, though it came before this kernel ended.
  bool is_work_overdue(const RecordedWork& kernel, Whose whose) const;
  bool awaits_a_thread() const;
  const RecordedWork* first_to_let_go();
  void doubt_order(const RecordedWork& work, const Kernel& kernel, size_t end, const Idle& program);
  bool is_submitted(const Change& change) const;
  bool is_ready(Kernel& kernel) const;
  void apply_up_to(uint64_t time);
  void apply(Kernel& kernel, size_t end);

  // change_words.cpp
  const ByteSet& changing_pages(const RecordedRegion& region);
  void watch_between_kernels(const RecordedRegion& region);
  void expect_as_it_is(const RecordedRegion& region, ByteRange range);
  void drop_hosts_changes(const RecordedRegion& region, size_t end);
  void drop_changes_made(Series& series, const Change& change, Steps& steps);
  void note_destination(const RecordedWork& work, const RecordedRegion& region,
                        const ByteSet& destination);
  void note_destinations(const RecordedWork& work);
  // The simulator has written these bytes, which outdates their changes before this position.
  void note_written(const RecordedRegion& region, ByteRange range, size_t position);
  Starts starts_of_claimants(const Series& series, const Change& change) const;
  void apply(const RecordedWrites& writes);
  void doubt_word(const RecordedRegion& region, uint64_t offset);
  void doubt_if_lone(const RecordedRegion& region, const Restorer::Run& words);
  bool should_restore(const Restorer::Run& word, std::string_view expected) const;

  Restorer& restorer_;
  InputChecks& inputs_;
  Verdicts& verdicts_;
  std::map<const RecordedRegion*, Series> series_;
  std::set<const RecordedRegion*> in_use_;       // by unfinished kernels
  BetweenKernels between_kernels_;               // others, that have loose claims to come
  std::deque<const RecordedWrites*> unreached_;  // by position
  std::set<const RecordedWork*, EarlierStart> unsubmitted_;  // if the log has any changes
  std::set<const RecordedWork*, EarlierStart> loose_unsubmitted_;
  std::set<const RecordedWork*, EarlierEnd> loose_unfinished_;
  std::map<const RecordedWork*, Kernel> started_;
  std::set<const RecordedWork*, EarlierEnd> held_;
  std::atomic<bool> is_watching_ = false;  // some region has pages for HostWrites
  uint64_t reached_work_ = 0;
  std::atomic<uint64_t> reached_time_ = 0;
  uint64_t time_when_idle_ = 0;
  static constexpr uint64_t kMostExtraPatience = 256'000'000;
  // For a thread that is slower than it was. It halves whenever it was of no use, since a thread
  // may be watching memory for the kernel's result, and grows slowly while it is not needed.
  uint64_t extra_patience_ = kMostExtraPatience;
};

}  // namespace hsarr::replayer
