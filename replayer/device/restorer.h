// Puts what the device wrote in the recording into live memory, a mebibyte at a time, and never
// outside the live region or copy that it belongs to, whatever the log says.
#pragma once

#include "core/log/blob_store.h"
#include "replayer/device/moved_pointers.h"

namespace hsarr::replayer {

// Its user serialises all calls.
class Restorer {
 public:
  Restorer(log::BlobStore& blobs, const interpose::DeviceMap& map, RegionPairs& pairs,
           Verdicts& verdicts, uint32_t log_format)
      : is_format_1_(log_format == 1),
        blobs_(blobs),
        map_(map),
        pairs_(pairs),
        verdicts_(verdicts),
        moved_(map, pairs, verdicts) {}

  // Some recorded bytes, at an offset in their recorded region.
  struct Run {
    uint64_t offset;
    std::string_view bytes;
    std::string_view flipped;  // by them, or empty
    std::string_view live;     // what is there now

    ByteRange range() const { return {offset, offset + bytes.size()}; }
    Run part(ByteRange range) const;
    // Whether the log says that these bytes were there before.
    bool replaced(std::string_view before) const;
    // Calls `visit(part)` for each part that lies between two multiples of `unit`.
    template <class Visit>
    void for_each_unit(uint64_t unit, const Visit& visit) const {
      for (uint64_t at = offset; at < range().end; at = (at / unit + 1) * unit)
        visit(part(range().within({at, (at / unit + 1) * unit})));
    }
  };
  // Adds the parts of a run that are to be restored.
  using Chooser = std::function<void(const Run& run, ByteSet& chosen)>;

  // A word that the simulator writes for a stream.
  struct StreamWord {
    const RecordedRegion* region;
    ByteRange range;
  };
  std::vector<StreamWord> words_of(const model::Work& live) const;

  // `copy` is the live form of the work, if it is a transfer.
  void restore(const RecordedWork& work, const std::optional<code::Transfer>& copy);
  void restore_some(const RecordedWrites& writes, const Chooser& choose);
  // Once for each live region. What a region held when the CPU first saw it can be there from the
  // start, and only the transfers and the streams' writes that came before that are not to disturb
  // it.
  void restore_first_contents(const RecordedRegion& region);
  void keep_first_contents_from(const RecordedWork& work, std::span<const StreamWord> words);

  // Shows each run beside what is there now, if the live region has such bytes.
  void compare(const RecordedWrites& writes, const std::function<void(const Run&)>& visit);
  void for_each_range(const RecordedWrites& writes, const std::function<void(ByteRange)>& visit);
  // Leaves `to` alone where the live region has no such bytes.
  void read(const RecordedRegion& region, ByteRange range, char* to) const;

  // In format 1, what a kernel wrote includes what the host wrote meanwhile, which
  // the live host is about to repeat. Restored host memory is therefore checked when the program
  // first looks at a signal that was submitted with or after its kernel.
  void expect_untouched_until_seen(const RecordedWork& work);
  void note_signal_submitted(Word signal);
  void note_signal_seen(std::optional<Word> signal);  // without one, any signal
  void stop_checking(const model::Region* live) { checks_.erase(live); }
  bool is_checking() const { return !checks_.empty(); }

 private:
  using Bytes = std::span<char>;
  struct Check {
    std::set<Word> signals;
    std::vector<Bytes> restored;
    uint64_t digest = 0;
    const RecordedRegion* region = nullptr;
  };

  void restore_within(const RecordedWrites& writes, const ByteSet& bytes);
  void restore_region(const RecordedWrites& writes);
  // `first` is where offset 0 goes, and nothing goes outside `bounds`.
  void write(const RecordedWrites& writes, uint64_t first, Bytes bounds,
             std::vector<Bytes>* written);
  template <class Visit>
  void for_each_run(const RecordedWrites& writes, const Visit& visit);
  bool put(uint64_t address, std::string_view bytes, Bytes bounds, std::vector<Bytes>* written);
  void restore_variables(const RecordedWrites& writes, const Pairing& pairing);
  void warn_of_loss(std::string_view cause);

  bool is_format_1_;  // where a kernel's writes are all that changed in an allocation
  log::BlobStore& blobs_;
  const interpose::DeviceMap& map_;
  const RegionPairs& pairs_;
  Verdicts& verdicts_;
  MovedPointers moved_;
  std::map<const RecordedRegion*, std::set<size_t>> applied_;
  std::map<const model::Region*, Check> checks_;
  std::map<const RecordedRegion*, std::weak_ptr<const model::Region>> begun_;
};

}  // namespace hsarr::replayer
