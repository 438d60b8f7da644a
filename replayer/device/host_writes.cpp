#include "replayer/device/host_writes.h"

namespace hsarr::replayer {
namespace {

// A bit for each byte.
uint32_t differences(std::string_view a, std::string_view b) {
  uint32_t bits = 0;
  for (size_t i = 0; i < a.size(); ++i) bits |= a[i] != b[i] ? 1U << i : 0;
  return bits;
}

std::string_view word_at(const Page& page, size_t at) { return {&page[at], kWordBytes}; }

}  // namespace

ByteRange HostWrites::range_of(uint64_t page) const {
  return ByteRange{page, page + kPageBytes}.within({0, region_.size()});
}

void HostWrites::watch(uint64_t page) {
  if (pages_.size() == kMostWatchedPages || pages_.contains(page)) return;
  Watched& watched = pages_[page];
  restorer_.read(region_, range_of(page), watched.seen.data());
  watched.unwritten = watched.seen;
  watched.seen_at = now_;
  replaced.note_seen(page, watched.seen);
}

void HostWrites::start_afresh() {
  look();
  for (auto& [page, watched] : pages_) watched.unwritten = watched.seen;
}

template <class Visit>
void HostWrites::read_again(ByteRange range, const Visit& visit) {
  for (auto next = pages_.lower_bound(range.rounded_to(kPageBytes).begin);
       next != pages_.end() && next->first < range.end; ++next) {
    auto& [page, watched] = *next;
    const ByteRange part = range.within(range_of(page));
    const Page before = watched.seen;
    restorer_.read(region_, part, &watched.seen[part.begin - page]);
    visit(page, watched, ByteRange{part.begin - page, part.end - page}, before);
  }
}

void HostWrites::note_writes(Watched& watched, const Page& before) {
  watched.words.resize(kPageBytes / kWordBytes);
  for (size_t at = 0; at < kPageBytes; at += kWordBytes) {
    const std::string_view word = word_at(watched.seen, at);
    const std::string_view old = word_at(before, at);
    if (word == old) continue;
    Written& written = watched.words[at / kWordBytes];
    written = {watched.seen_at, differences(old, word), word == word_at(watched.unwritten, at),
               true, written.stands};
    old.copy(written.replaced.data(), kWordBytes);
  }
}

bool HostWrites::look() {
  bool has_any = false;
  read_again({0, region_.size()},
             [&](uint64_t page, Watched& watched, ByteRange, const Page& before) {
               if (watched.seen != before) {
                 has_any = true;
                 replaced.note_seen(page, watched.seen);
                 note_writes(watched, before);
               }
               watched.seen_at = now_;
             });
  return has_any;
}

void HostWrites::note_restored(ByteRange range) {
  read_again(range, [](uint64_t, Watched& watched, ByteRange part, const Page& before) {
    std::copy_n(&watched.seen[part.begin], part.size(), &watched.unwritten[part.begin]);
    if (watched.words.empty()) return;
    const ByteRange words = part.rounded_to(kWordBytes);
    for (size_t at = words.begin; at < words.end; at += kWordBytes) {
      if (word_at(before, at) == word_at(watched.seen, at)) continue;
      Written& written = watched.words[at / kWordBytes];
      written.is_set_back = written.stands = false;
    }
  });
}

void HostWrites::note_transferred(ByteRange range) {
  replaced.forget(range);
  read_again(range, [](uint64_t, Watched& watched, ByteRange part, const Page& before) {
    note_writes(watched, before);
    const ByteRange words = part.rounded_to(kWordBytes);
    for (size_t at = words.begin; at < words.end; at += kWordBytes)
      watched.words[at / kWordBytes].stands = false;
  });
}

HostWrites::Written HostWrites::written_at(uint64_t offset) const {
  const auto page = pages_.find(offset / kPageBytes * kPageBytes);
  if (page == pages_.end() || page->second.words.empty()) return {};
  return page->second.words[offset % kPageBytes / kWordBytes];
}

HostWrites::Moment HostWrites::written_after(const Restorer::Run& word) const {
  const Written written = written_at(word.offset);
  const uint32_t changing = differences(word.live, word.bytes) << word.offset % kWordBytes;
  return (written.bytes & changing) != 0 ? written.after : 0;
}

bool HostWrites::is_set_back(const Restorer::Run& word) const {
  return written_at(word.offset).is_set_back;
}

bool HostWrites::has_had(const Restorer::Run& run) const {
  bool has_had_all = run.live != run.bytes;
  run.for_each_unit(kWordBytes, [&](const Restorer::Run& word) {
    if (!has_had_all || word.live == word.bytes) return;
    const Written written = written_at(word.offset);
    const std::string_view old(&written.replaced[word.offset % kWordBytes], word.bytes.size());
    has_had_all = written.stands && written.follows_another && old == word.bytes;
  });
  return has_had_all;
}

}  // namespace hsarr::replayer
