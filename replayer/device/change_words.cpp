// Which words of a change ChangeSeries restores, and which are out of date or too early.
#include <fmt/format.h>

#include <algorithm>

#include "replayer/device/change_series.h"

namespace hsarr::replayer {
namespace {

auto first_from(const RecordedRegion& region, size_t position) {
  return std::ranges::lower_bound(region.changes, position, {}, &RecordedWrites::position);
}

}  // namespace

void ChangeSeries::Series::put_back(const RecordedWrites& writes, const ByteSet& bytes) {
  const auto [change, is_new] =
      unapplied.try_emplace({writes.range.begin, writes.position}, Change{&writes});
  ByteSet& rest = change->second.rest;
  if (is_new || !rest.empty()) bytes.for_each(kAllBytes, [&](ByteRange part) { rest.add(part); });
  const RecordedRegion& region = *writes.region;
  oldest = std::min<size_t>(oldest, first_from(region, writes.position) - region.changes.begin());
}

void ChangeSeries::Series::overwrite(ByteRange range, size_t position) {
  overwritten.update(range, [&](size_t& end) { end = std::max(end, position); });
}

bool ChangeSeries::Series::has_unapplied_before(const RecordedWrites& writes) {
  const std::vector<RecordedWrites*>& all = writes.region->changes;
  while (oldest < all.size() &&
         !unapplied.contains({all[oldest]->range.begin, all[oldest]->position}))
    ++oldest;
  return oldest < all.size() && all[oldest]->position < writes.position;
}

const ByteSet& ChangeSeries::changing_pages(const RecordedRegion& region) {
  std::optional<ByteSet>& pages = series_.at(&region).changing_pages;
  if (pages) return *pages;
  pages.emplace();
  for (const RecordedWrites* writes : region.changes)
    restorer_.for_each_range(*writes,
                             [&](ByteRange run) { pages->add(run.rounded_to(kPageBytes)); });
  return *pages;
}

void ChangeSeries::watch_between_kernels(const RecordedRegion& region) {
  Series& series = series_.at(&region);
  if (series.loose_claims != 0 && reached_time_ == 0) {
    between_kernels_.add(series.host, changing_pages(region));
  } else {
    series.host.clear();
  }
  is_watching_ = !between_kernels_.empty() || (is_watching_ && !in_use_.empty());
}

void ChangeSeries::expect_as_it_is(const RecordedRegion& region, ByteRange range) {
  Series& series = series_.at(&region);
  changing_pages(region).for_each(range, [&](ByteRange part) {
    for (uint64_t page = part.begin / kPageBytes * kPageBytes; page < part.end;
         page += kPageBytes) {
      const ByteRange own = part.within({page, page + kPageBytes});
      restorer_.read(region, own, &series.expected[page][own.begin - page]);
      if (reached_time_ != 0) continue;
      series.host.watch(page);
      is_watching_ = true;
    }
  });
}

// The host is past the changes before `end`, but a held kernel may yet apply them. Words that
// differ from what was expected are the host's own, and it may soon put the old value back.
void ChangeSeries::drop_hosts_changes(const RecordedRegion& region, size_t end) {
  Series& series = series_.at(&region);
  const auto examine = [&](ByteRange run) {
    for (auto page = series.expected.lower_bound(run.rounded_to(kPageBytes).begin);
         page != series.expected.end() && page->first < run.end; ++page) {
      auto& [start, expected] = *page;
      const ByteRange part = run.within({start, start + kPageBytes});
      const Page before = expected;
      restorer_.read(region, part, &expected[part.begin - start]);
      ByteSet changed;
      for (uint64_t at = part.begin; at < part.end; ++at) {
        if (before[at - start] != expected[at - start])
          changed.add(ByteRange{at, at + 1}.rounded_to(kWordBytes).within(part));
      }
      changed.for_each(part, [&](ByteRange words) { series.overwrite(words, end); });
    }
  };
  for (size_t& next = series.examined;
       next < region.changes.size() && region.changes[next]->position < end; ++next) {
    const RecordedWrites& writes = *region.changes[next];
    const auto change = series.unapplied.find({writes.range.begin, writes.position});
    if (change != series.unapplied.end() && !change->second.is_dense)
      restorer_.for_each_range(writes, examine);
  }
}

// Words that have come by the recorded steps to what a change makes them need it no more, whatever
// they become next. A dense one is applied all the same, but no later change is to get the credit.
// No word has got past a kernel that is yet to come, though it may have a later value by chance.
void ChangeSeries::drop_changes_made(Series& series, const Change& change, Steps& steps) {
  const bool may_be_made = is_submitted(change);
  restorer_.compare(*change.writes, [&](const Restorer::Run& run) {
    ByteSet made;
    run.for_each_unit(kWordBytes, [&](const Restorer::Run& word) {
      const size_t size = word.bytes.size();
      char* const expected = byte_in(series.expected, word.offset);
      char* const value = byte_in(steps.pages, word.offset);
      if (!expected || word.live == std::string_view(expected, size)) return;
      if (steps.stopped.count(word.range()) != 0) return;
      // What it has become came before this change, and is not in the log.
      if (word.replaced(word.live)) return void(word.live.copy(expected, size));
      if (!word.flipped.empty() && !word.replaced({value, size})) return;
      word.bytes.copy(value, size);
      if (word.live != word.bytes || !may_be_made) return;
      word.live.copy(expected, size);
      if (!change.is_dense) made.add(word.range());
    });
    made.for_each(kAllBytes,
                  [&](ByteRange words) { series.overwrite(words, change.writes->position + 1); });
    if (change.is_dense || !may_be_made) steps.stopped.add(run.range());
  });
}

void ChangeSeries::drop_changes_made() {
  if (reached_time_ != 0) return;
  between_kernels_.look();
  for (const RecordedRegion* region : in_use_) {
    Series& series = series_.at(region);
    const size_t items = series.expected.size() + series.kernels.size();
    series.look_at_host();
    if (series.expected.empty() || !series.for_changes.covers(items)) continue;
    size_t start = unsubmitted_.empty() ? SIZE_MAX : (*unsubmitted_.begin())->start;
    size_t end = 0;
    for (const auto& [kernel, moment] : series.kernels) {
      start = std::min(start, kernel->start);
      end = std::max(end, kernel->end);
    }
    const auto first = first_from(*region, start);
    const auto last = first_from(*region, end);
    if (first >= last) continue;
    Steps steps{series.expected};
    for (auto next = first; next != last; ++next) {
      const auto change = series.unapplied.find({(*next)->range.begin, (*next)->position});
      if (change != series.unapplied.end()) drop_changes_made(series, change->second, steps);
    }
  }
}

void ChangeSeries::look_for_hosts_writes() {
  const auto is_written = [&](const RecordedRegion* region) {
    return series_.at(region).look_at_host();
  };
  std::ranges::any_of(in_use_, is_written) ? drop_changes_made() : between_kernels_.look();
}

void ChangeSeries::after_callback() {
  overtaken_callbacks.after_callback();
  drop_changes_made();
}

void ChangeSeries::note_destination(const RecordedWork& work, const RecordedRegion& region,
                                    const ByteSet& destination) {
  Series& series = series_.at(&region);
  for (auto later = first_from(region, work.end);
       later != region.changes.end() && (*later)->position < series.applied_end; ++later) {
    if (destination.count((*later)->range) != 0) series.put_back(**later, destination);
  }
  destination.for_each(kAllBytes, [&](ByteRange range) { note_written(region, range, work.end); });
}

// What was read when the work had ended is newer than all the changes that were found until then.
void ChangeSeries::note_destinations(const RecordedWork& work) {
  if (series_.contains(work.to.inside)) note_destination(work, *work.to.inside, work.destination());
  for (const RecordedWrites* words : work.writes) {
    if (!series_.contains(words->region)) continue;
    ByteSet bytes;
    restorer_.for_each_range(*words, [&](ByteRange range) { bytes.add(range); });
    note_destination(work, *words->region, bytes);
  }
}

void ChangeSeries::expect_stream_word(const Restorer::StreamWord& word) {
  const auto series = series_.find(word.region);
  if (series != series_.end()) series->second.host.replaced.exempt(word.range);
}

// Changes that were found while the write was pending may be older or newer than it. Those that a
// finished kernel has left to come in their own time must not undo it.
void ChangeSeries::note_stream_word(const RecordedWork& work, const Restorer::StreamWord& word) {
  const auto series = series_.find(word.region);
  if (series == series_.end()) return;
  size_t position = work.start;
  series->second.left.for_each(word.range, [&](ByteRange, size_t end) {
    position = std::max(position, std::min(end, work.end));
  });
  note_written(*word.region, word.range, position);
}

void ChangeSeries::note_written(const RecordedRegion& region, ByteRange range, size_t position) {
  const auto series = series_.find(&region);
  if (series == series_.end()) return;
  series->second.overwrite(range, position);
  series->second.host.note_transferred(range);
  if (!series->second.expected.empty()) expect_as_it_is(region, range);
}

bool ChangeSeries::should_restore(const Restorer::Run& word, std::string_view expected) const {
  if (word.live == word.bytes || word.replaced(word.live)) return true;
  if (word.live != expected) return false;
  // It has been something else since the launch: changed input, or the work of a thread that is
  // further on than it was.
  return word.flipped.empty() || inputs_.is_in_order();
}

void ChangeSeries::doubt_word(const RecordedRegion& region, uint64_t offset) {
  verdicts_.doubt(
      "order",
      fmt::format("results may be wrong: the word at offset {} of {} changed while a kernel could "
                  "write there, and the log cannot tell whether the kernel or the host did that. "
                  "Record and replay with --exact.",
                  offset, region.name));
}

// `words` are to be restored, and those on both sides, which changed with them, are not. The whole
// run is then more likely the host's, whose latest values match the old ones here by chance.
void ChangeSeries::doubt_if_lone(const RecordedRegion& region, const Restorer::Run& words) {
  if (words.bytes.size() <= sizeof(Word) && words.live != words.bytes)
    doubt_word(region, words.offset);
}

ChangeSeries::Starts ChangeSeries::starts_of_claimants(const Series& series,
                                                       const Change& change) const {
  const RecordedWrites& writes = *change.writes;
  const auto holds_it = [&](const analysis::RecordedClaim& claim) {
    return claim.region == writes.region && !claim.range.within(writes.range).empty();
  };
  Starts starts{.last = is_submitted(change) ? 0 : Starts::kNever};
  for (const auto& [kernel, start] : series.kernels) {
    if (writes.position < kernel->start || writes.position >= kernel->end ||
        std::ranges::none_of(kernel->claims, holds_it)) {
      continue;
    }
    starts = {std::min(starts.first, start), std::max(starts.last, start)};
  }
  return starts.last == 0 ? Starts{} : starts;
}

void ChangeSeries::apply(const RecordedWrites& writes) {
  const auto found = series_.find(writes.region);
  if (found == series_.end()) return;
  Series& series = found->second;
  const auto change = series.unapplied.extract({writes.range.begin, writes.position});
  if (!change) return;
  const bool is_dense = change.mapped().is_dense;
  const bool overtakes = series.has_unapplied_before(writes);
  series.applied_end = std::max(series.applied_end, writes.position + 1);
  bool has_skipped = false;
  ByteSet too_early;
  ByteSet restored;
  std::optional<Starts> starts;
  const auto is_the_hosts = [&](const Restorer::Run& word) {
    const HostWrites::Moment written = series.host.written_after(word);
    if (written == 0) return false;
    if (!starts) starts = starts_of_claimants(series, change.mapped());
    if (written >= starts->last) return true;
    // This is a later kernel's result, or a value that the host gave the word on its way.
    if (written >= starts->first && series.host.is_set_back(word))
      doubt_word(*writes.region, word.offset);
    return false;
  };
  const auto choose = [&](const Restorer::Run& run, ByteSet& chosen) {
    // Each unit lies in one page.
    const uint64_t unit = is_dense ? kPageBytes : kWordBytes;
    series.overwritten.for_each(run.range(), [&](ByteRange part, size_t end) {
      if (writes.position < end) return;
      if (const auto offset = series.host.replaced.find_not_set_back(run.part(part)))
        doubt_word(*writes.region, *offset);
      ByteRange taken{part.begin, part.begin};
      run.part(part).for_each_unit(unit, [&](const Restorer::Run& word) {
        const ByteRange range = word.range();
        char* const expected = byte_in(series.expected, range.begin);
        if (is_dense || !expected ||
            (should_restore(word, {expected, range.size()}) && !is_the_hosts(word))) {
          if (expected) word.bytes.copy(expected, range.size());
          taken.end = range.end;
        } else {
          has_skipped = true;
          if (word.live == std::string_view(expected, range.size())) too_early.add(range);
          if (taken.begin != part.begin) doubt_if_lone(*writes.region, run.part(taken));
          chosen.add(std::exchange(taken, {range.end, range.end}));
        }
      });
      chosen.add(taken);
    });
    chosen.for_each(run.range(), [&](ByteRange part) {
      if (!is_dense && series.loose_claims != 0 && series.host.has_had(run.part(part))) {
        doubt_word(*writes.region, part.begin);
      }
      if (overtakes) series.overwrite(part, writes.position);
      if (series.host.pages() != 0) restored.add(part);
      const bool may_be_the_hosts = !is_dense && reached_time_ == 0;
      may_be_the_hosts ? series.host.replaced.remember(run.part(part))
                       : series.host.replaced.forget(part);
    });
  };
  const ByteSet& rest = change.mapped().rest;
  restorer_.restore_some(writes, [&](const Restorer::Run& run, ByteSet& chosen) {
    if (rest.empty()) return choose(run, chosen);
    rest.for_each(run.range(), [&](ByteRange part) { choose(run.part(part), chosen); });
  });
  restored.for_each(kAllBytes, [&](ByteRange part) { series.host.note_restored(part); });
  if (!too_early.empty()) series.put_back(writes, too_early);
  if (has_skipped || (!is_dense && !inputs_.is_in_order())) inputs_.suspect(*writes.region);
}

}  // namespace hsarr::replayer
