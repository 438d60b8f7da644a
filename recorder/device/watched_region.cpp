#include "recorder/device/watched_region.h"

#include "core/model/work.h"

namespace hsarr::recorder {

// Gives each piece of the region's uses a heading of its own, so that a change lies wholly inside
// or wholly outside any claim.
class WatchedRegion::ChangeLogger {
 public:
  ChangeLogger(WatchedRegion& watched, uint64_t work) : watched_(watched), work_(work) {}

  void add(uint64_t offset, std::string_view now, std::string_view before) {
    const auto add_part = [&](ByteRange part, const Use& use) {
      if (use.kernels == 0) return;
      if (!set_ || part.begin >= piece_.end || part.begin < piece_.begin) {
        piece_ = watched_.uses_.piece_at(part.begin);
        set_.emplace(log::event::Changes{watched_.region->base, piece_.begin, piece_.end,
                                         use.last_writer == work_ ? work_ : 0});
      }
      const size_t skipped = part.begin - offset;
      set_->add(part.begin, now.substr(skipped, part.size()),
                before.empty() ? before : before.substr(skipped, part.size()));
      watched_.likely_.add(part.rounded_to(kPageBytes));
    };
    watched_.stream_words.for_each_other(
        offset, now, [&](ByteRange other) { watched_.uses_.for_each(other, add_part); });
  }

 private:
  WatchedRegion& watched_;
  uint64_t work_;
  ByteRange piece_;
  std::optional<WriteSet> set_;
};

void WatchedRegion::release() {
  if (--holds_ == 0) uses_.clear();
}

void WatchedRegion::begin_kernel(uint64_t number, ByteRange range) {
  hold();
  uses_.update(range, [&](Use& use) {
    ++use.kernels;
    use.last_kernel = std::max(use.last_kernel, number);
    use.last_writer = std::max(use.last_writer, number);
  });
}

void WatchedRegion::end_kernel(ByteRange range) {
  uses_.update(range, [](Use& use) { --use.kernels; });
  release();
}

void WatchedRegion::begin_transfer(uint64_t number, ByteRange range) {
  hold();
  uses_.update(range, [&](Use& use) {
    ++use.transfers;
    use.last_writer = std::max(use.last_writer, number);
  });
}

void WatchedRegion::end_transfer(ByteRange range) {
  uses_.update(range, [](Use& use) { --use.transfers; });
  release();
}

WatchedRegion::Use WatchedRegion::use_of(ByteRange range) const {
  Use sum;
  uses_.for_each(range, [&](ByteRange, const Use& use) {
    sum = {sum.kernels + use.kernels, sum.transfers + use.transfers,
           std::max(sum.last_kernel, use.last_kernel), std::max(sum.last_writer, use.last_writer)};
  });
  return sum;
}

bool WatchedRegion::is_idle(ByteRange range) const {
  const Use use = use_of(range);
  return use.kernels == 0 && use.transfers == 0;
}

void WatchedRegion::compare(ByteRange range, Copies copies, uint64_t work) {
  ChangeLogger logger(*this, work);
  const Shadow::Visitor log = [&](uint64_t offset, std::string_view now, std::string_view before) {
    logger.add(offset, now, before);
  };
  visible.for_each(range, [&](ByteRange part) {
    if (!shadow_.look(part, copies != Copies::none, log))
      note_gap("memory that a kernel may have written could not be read");
    read_.add(part.rounded_to(kPageBytes));
    if (copies == Copies::lasting) likely_.add(part.rounded_to(kPageBytes));
  });
}

void WatchedRegion::compare_likely_pages(ByteRange range, Copies copies) {
  ByteSet likely;
  const auto add = [&](ByteRange part) { likely.add(part); };
  likely_.for_each(range, add);
  read_.for_each_gap(range, add);
  likely.for_each(range, [&](ByteRange part) { compare(part, copies); });
  likely.for_each_gap(range, [&](ByteRange part) { shadow_.pass_over(part); });
}

void WatchedRegion::freeze(ByteRange range) {
  frozen_bytes_.for_each_gap(range, [&](ByteRange part) {
    read(part, [&](uint64_t offset, std::string_view bytes) { frozen_.emplace(offset, bytes); });
  });
  frozen_bytes_.add(range);
}

void WatchedRegion::thaw() {
  frozen_.clear();
  frozen_bytes_ = {};
}

void WatchedRegion::overlay_frozen(uint64_t offset, std::string& bytes) const {
  const ByteRange range{offset, offset + bytes.size()};
  auto next = frozen_.upper_bound(offset);
  if (next != frozen_.begin()) --next;
  for (; next != frozen_.end() && next->first < range.end; ++next) {
    const auto& [start, frozen] = *next;
    const ByteRange part = range.within({start, start + frozen.size()});
    if (!part.empty()) frozen.copy(&bytes[part.begin - offset], part.size(), part.begin - start);
  }
}

void WatchedRegion::read(ByteRange range, const Visitor& visit) const {
  std::string buffer;
  visible.for_each(range, [&](ByteRange part) {
    model::for_each_stretch({}, {part.size()}, [&](uint64_t skipped, uint64_t size) {
      buffer.resize(size);
      if (!map_.read(region->base + part.begin + skipped, buffer.data(), size))
        return note_gap("memory that a device used could not be read");
      overlay_frozen(part.begin + skipped, buffer);
      visit(part.begin + skipped, buffer);
    });
  });
}

void WatchedRegion::absorb(ByteRange range, const Visitor& visit) {
  read(range, [&](uint64_t offset, std::string_view bytes) {
    shadow_.store(offset, bytes);
    visit(offset, bytes);
  });
}

void WatchedRegion::log_as_changed(ByteRange range) {
  ChangeLogger logger(*this, 0);
  absorb(range, [&](uint64_t offset, std::string_view bytes) { logger.add(offset, bytes, {}); });
}

void WatchedRegion::reveal(ByteRange pages, uint64_t last_work, const Visitor& visit) {
  const ByteRange range = pages.within({region->writable_begin, region->writable_end});
  if (range.empty()) return;
  visible.add(range);
  read_.add(pages);
  likely_.add(pages);
  if (holds_ != 0) uses_.update(range, [&](Use& use) { use.last_kernel = last_work + 1; });
  shadow_.look(range, true, [&](uint64_t offset, std::string_view now, std::string_view) {
    const ByteRange part = range.within({offset, offset + now.size()});
    visit(part.begin, now.substr(part.begin - offset, part.size()));
  });
}

}  // namespace hsarr::recorder
