// Notices which bytes of a region the replayed program writes, and after which kernels' starts.
//
// A program with no data race leaves a kernel's bytes alone from the kernel's start to its end. So
// a byte that it writes in that time is not that kernel's, whatever value it has by the end. A
// transfer counts as the program's write. Writes are found by comparing, so a byte that is changed
// and set back between two looks is missed.
#pragma once

#include "replayer/device/replaced_words.h"

namespace hsarr::replayer {

// Its user serialises all calls. Offsets count from the recorded region's base.
class HostWrites {
 public:
  // Counts the starts of kernels.
  using Moment = uint32_t;

  HostWrites(const RecordedRegion& region, const Restorer& restorer)
      : region_(region), restorer_(restorer) {}

  // From now on, if there is room.
  void watch(uint64_t page);
  size_t pages() const { return pages_.size(); }
  void clear() { pages_.clear(); }
  // A word is set back if it returns to what it is now.
  void start_afresh();

  // Only writes that follow the next look are known to follow this start.
  Moment note_start() { return ++now_; }
  // Whether anything has been written since the last one.
  bool look();
  // These bytes are not the program's doing.
  void note_restored(ByteRange range);
  // These are, but its order among the changes is known.
  void note_transferred(ByteRange range);

  // The latest moment after which the program wrote a byte that restoring this word would change;
  // or 0.
  Moment written_after(const Restorer::Run& word) const;
  // Whether the latest write to such a word has undone the earlier ones.
  bool is_set_back(const Restorer::Run& word) const;
  // Whether the program itself had given these bytes to all the words that they would change, just
  // before its latest write to each.
  bool has_had(const Restorer::Run& run) const;

  ReplacedWords replaced;  // is shown all that is seen

 private:
  struct Written {
    Moment after : 25;
    uint32_t bytes : kWordBytes;  // a bit for each
    bool is_set_back : 1;
    bool stands : 1;           // the CPU made it, and nothing has been put over it
    bool follows_another : 1;  // that stood
    std::array<char, kWordBytes> replaced;
  };
  struct Watched {
    Page unwritten{};  // as it was at the fresh start, or when last restored
    Page seen{};
    Moment seen_at = 0;
    std::vector<Written> words;  // empty until one is written
  };

  ByteRange range_of(uint64_t page) const;
  // Reads a range again, and calls `visit(page, watched, part, before)` for each page. `part`
  // counts from its start.
  template <class Visit>
  void read_again(ByteRange range, const Visit& visit);
  static void note_writes(Watched& watched, const Page& before);
  // All zeros for a word that is not known to have been written.
  Written written_at(uint64_t offset) const;

  const RecordedRegion& region_;
  const Restorer& restorer_;
  std::map<uint64_t, Watched> pages_;
  Moment now_ = 0;
};

}  // namespace hsarr::replayer
