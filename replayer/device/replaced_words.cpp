#include "replayer/device/replaced_words.h"

namespace hsarr::replayer {

void ReplacedWords::remember(const Restorer::Run& run) {
  run.for_each_unit(kPageBytes, [&](const Restorer::Run& part) {
    const uint64_t page = part.offset / kPageBytes * kPageBytes;
    if (pages_.size() == kMostWatchedPages && !pages_.contains(page)) return;
    Replaced& replaced = pages_[page];
    part.for_each_unit(kWordBytes, [&](const Restorer::Run& word) {
      if (word.live == word.bytes || word.live.size() != kWordBytes) return;
      word.live.copy(&replaced.values[word.offset - page], kWordBytes);
      replaced.words.set((word.offset - page) / kWordBytes);
    });
  });
}

void ReplacedWords::forget(ByteRange range) {
  for (auto next = pages_.lower_bound(range.rounded_to(kPageBytes).begin);
       next != pages_.end() && next->first < range.end;) {
    auto& [page, replaced] = *next;
    const ByteRange part = range.rounded_to(kWordBytes).within({page, page + kPageBytes});
    for (uint64_t at = part.begin; at < part.end; at += kWordBytes)
      replaced.words.reset((at - page) / kWordBytes);
    next = replaced.words.none() ? pages_.erase(next) : std::next(next);
  }
}

void ReplacedWords::note_seen(uint64_t page, const Page& live) {
  const auto found = pages_.find(page);
  if (found == pages_.end()) return;
  Replaced& replaced = found->second;
  for (size_t at = 0; at < kPageBytes; at += kWordBytes) {
    if (std::memcmp(&live[at], &replaced.values[at], kWordBytes) == 0)
      replaced.words.reset(at / kWordBytes);
  }
  if (replaced.words.none()) pages_.erase(found);
}

std::optional<uint64_t> ReplacedWords::find_not_set_back(const Restorer::Run& run) const {
  std::optional<uint64_t> found;
  for (auto next = pages_.lower_bound(run.range().rounded_to(kPageBytes).begin);
       next != pages_.end() && next->first < run.range().end && !found; ++next) {
    const Replaced& replaced = next->second;
    const ByteRange part = run.range().within({next->first, next->first + kPageBytes});
    run.part(part).for_each_unit(kWordBytes, [&](const Restorer::Run& word) {
      const uint64_t at = word.offset % kPageBytes;
      const std::string_view old(&replaced.values[at], word.bytes.size());
      if (found || !replaced.words[at / kWordBytes] || word.live == word.bytes ||
          word.replaced(word.live) || word.flipped.empty() || exempt_.count(word.range()) != 0) {
        return;
      }
      if (word.replaced(old) || word.bytes == old) found = word.offset;
    });
  }
  return found;
}

}  // namespace hsarr::replayer
