// Logs what the host could see of what devices wrote, and digests of what they were given.
//
// A copy from a device to the host is logged whole. Other transfers are left to the simulator,
// which repeats them, unless kernels were at work on the same bytes. What a kernel writes is found
// by comparing (watched_region.h), and only in memory that the CPU sees: host memory, and the pages
// of device memory that the program has touched (page_guard.h). The rest is never read.
#pragma once

#include "recorder/device/recycled.h"
#include "recorder/device/second_mapping.h"
#include "recorder/device/watched_region.h"

namespace hsarr::recorder {

enum class MemoryMode { none, arguments, all };

// Its user serialises all calls.
class MemoryWatch {
 public:
  // `on_fault` is to call open_page().
  MemoryWatch(const interpose::DeviceMap& map, MemoryMode mode, bool (*on_fault)(uint64_t address))
      : map_(map), mode_(mode), on_fault_(on_fault) {}

  void add(const model::RegionPtr& region);
  void remove(const model::RegionPtr& region);
  // The runtime is closing, or the process is exiting, and no work is pending.
  void finish();
  void forget_regions();

  // The runtime has put an executable's code in its place.
  void note_frozen(Word executable);
  void note_exported(uint64_t address);
  // The CPU has touched a protected page. False if it is not ours.
  bool open_page(uint64_t address);
  // Runs `access`, which may touch these bytes without their counting as seen.
  void with_access(uint64_t address, uint64_t size, const std::function<void()>& access);

  struct Submitted {
    uint64_t number;
    uint32_t author;
    bool is_plainly_rung = false;
    // Asked when memory has been read: whether the device had taken the kernel by then.
    std::function<bool()> has_started;
    QueueSlot slot;  // of a dispatch
  };
  // Logs the work, with the digests of whole regions.
  using Announce = std::function<void(const model::Work&, std::string_view digests)>;
  void submit(model::Work&& work, const Submitted& submitted, const Announce& announce);
  // Submits a copy, makes it with the CPU, and completes it.
  void copy_now(model::Work&& copy, uint64_t number, const Announce& announce);
  // False if complete() would pass over any number.
  bool has_pending_work() const { return !pending_.empty(); }
  void complete(std::span<const uint64_t> numbers);
  // Whether any pending kernel may write what the CPU sees. It may be asked at any time.
  bool has_claims() const { return has_claims_.load(std::memory_order_relaxed); }
  // Of all pending kernels.
  void log_changes_so_far();

  // For kernels that will be seen only when they have started, this is the last chance.
  void digest_small_regions();
  void note_image_read() const;
  // Devices can reach memory that HSA did not allocate or lock.
  void expect_ordinary_memory() { reach_.expect_ordinary_memory(); }

 private:
  struct Watched : WatchedRegion {
    using WatchedRegion::WatchedRegion;

    ByteRange guarded;                // the pages that were protected
    ByteSet opened;                   // of those
    ByteSet uploaded;                 // while no kernel could have written it
    bool is_image = false;            // so the simulator lays it out in another way
    bool is_exported = false;         // to another process
    bool is_reached = false;          // by any kernel so far
    bool is_shared = false;           // by the kernels of several threads
    bool has_unread_changes = false;  // by transfers
    bool was_skimmed = false;         // some launch did not read all that its kernel could write
    Reach::Found found;
    uint32_t author = 0;
    uint64_t launched_at = 0;  // in the log's time
    uint64_t time_comparing = 0;
    std::optional<uint64_t> early_digest;
    uint32_t cpu_copies = 0;
    std::optional<SecondMapping> twin;  // of the guarded pages
  };
  using Copies = WatchedRegion::Copies;
  using WatchedPtr = std::shared_ptr<Watched>;

  struct Bytes {
    WatchedPtr watched;
    ByteRange range;
  };
  // One that a stream had yet to be seen to write when a kernel claimed it.
  struct WordBeneath {
    WatchedPtr watched;
    StreamWords::Latest write;
    bool is_sparse;  // the claim
  };
  // Such a word, of a kernel that is known to store there.
  struct OwnWord {
    uint64_t kernel;
    Bytes word;
  };
  struct Pending {
    explicit Pending(model::Work&& submitted) : work(std::move(submitted)) {}

    model::Work work;
    bool logs_destination = false;
    bool is_cpu_copy = false;    // so the CPU can read its destination
    bool is_dense = true;        // in all its claims
    uint64_t source_digest = 0;  // of an upload that may have to wait
    std::vector<Bytes> claims;
    std::optional<Bytes> source;
    std::vector<WordBeneath> stream_words;
  };

  const WatchedPtr& watched_at(uint64_t address) const;
  static uint64_t now();
  void note_time_comparing(Watched& watched, uint64_t since);

  // guarded_pages.cpp
  void guard(Watched& watched, ByteRange range);
  void open(const WatchedPtr& watched, ByteRange pages);
  void claim_for_pending_work(const WatchedPtr& watched);
  void unguard(Watched& watched);
  char* twin_of(const void* address, size_t size);
  void copy_unseen(void* to, const void* from, size_t size);

  // kernel_watch.cpp
  struct Digests;
  void submit_kernel(Pending& pending, const Submitted& submitted, const Announce& announce);
  std::vector<Reach::Reached> reached_by(const model::Work& dispatch);
  bool is_worth_reading_whole(const Watched& watched) const;
  void add_digests(const model::Work& dispatch, const Reach::Reached& reached, bool is_thorough,
                   Digests& digests) const;
  Copies copies_for(const Watched& watched, const Reach::Write& write) const;
  void read_before_launch(const Reach::Reached& reached, bool is_thorough);
  void claim(uint64_t number, Pending& pending, const Reach::Reached& reached);
  void log_start_as_changed(const Reach::Reached& reached);
  void compare_claims(std::span<const uint64_t> kernels, bool are_over);
  void complete_kernels(std::span<const uint64_t> numbers, std::vector<OwnWord>& words);
  void log_final_digest(Watched& watched);

  // stream_word_watch.cpp
  void submit_stream_words(Pending& pending, const Submitted& submitted);
  void complete_stream_words(uint64_t number);
  void note_stream_words_beneath(Pending& kernel, const Reach::Reached& reached);
  static void end_stream_words_beneath(uint64_t number, const Pending& kernel,
                                       std::vector<OwnWord>& own);
  static void log_own_words(std::span<const OwnWord> words, std::vector<WatchedPtr>& frozen);

  // transfer_watch.cpp
  void submit_transfer(Pending& pending, const Announce& announce);
  void watch_transfer(Pending& pending, std::vector<model::InputDigest>& inputs);
  static void claim_destination(uint64_t number, Pending& pending, const WatchedPtr& to);
  // Returns the regions that are to be thawed.
  std::vector<WatchedPtr> freeze_shared_destinations(std::span<const uint64_t> numbers);
  void complete_transfer(uint64_t number, Pending& pending);
  void log_destination(uint64_t number, const Pending& pending);

  // Device memory that is shared between processes is compared whole, up to this size.
  static constexpr uint64_t kLargestShared = 2 << 20;
  static constexpr size_t kMostCopied = 128 << 20;

  const interpose::DeviceMap& map_;
  MemoryMode mode_;
  bool (*on_fault_)(uint64_t);
  size_t copy_budget_ = kMostCopied;
  std::map<const model::Region*, WatchedPtr> watched_;
  const WatchedPtr unwatched_;
  Reach reach_{map_};
  RecycledMap<uint64_t, Pending> pending_;  // by number
  RecycledSet<uint64_t> claiming_kernels_;
  RecycledSet<uint64_t> stream_kernels_;  // whose claims are the words that they write
  std::atomic<bool> has_claims_ = false;
  uint64_t last_work_ = 0;
  uint64_t latest_completion_ = 0;  // in the log's time
  uint64_t time_comparing_ = 0;
  std::pair<model::RegionPtr, uint64_t> costliest_;
  uint64_t twins_ = 0;
  bool has_been_touched_ = false;  // any guarded page, by the program
  bool has_run_kernels_ = false;
  bool has_visible_launches_ = false;
};

}  // namespace hsarr::recorder
