// MemoryWatch's dealings with kernels.
//
// A launch reads what its kernel may write, so that the host's earlier writes stay out of the log,
// and takes digests of what it is given. A large region is *skimmed*: unless the host has had time
// to fill it, only the pages near the arguments and those that kernels have changed are read. That
// leaves one pass for each wait where a kernel may write anywhere, and none where it only reads.
#include <algorithm>

#include "core/code/module.h"
#include "core/interpose/owners.h"
#include "recorder/device/memory_watch.h"

namespace hsarr::recorder {
namespace {

using model::RegionKind;

constexpr uint64_t kLargestAlwaysRead = 256 << 10;
constexpr uint64_t kLargestCopied = 1 << 20;
constexpr uint64_t kNearBytes = 64 << 10;
// No host fills memory faster.
constexpr uint64_t kBytesPerNanosecond = 20;
constexpr uint64_t kLargestLoggedWhole = 16 << 20;

// HIP's kernels that write nothing which a program can see.
bool is_only_set_up(std::string_view kernel) {
  const std::string_view name = kernel.substr(code::kHipBuiltinPrefix.size());
  return name == "initHeap" || name == "gwsInit";
}

ByteSet near_pointers(const Reach::Reached& reached) {
  ByteSet near;
  for (const uint64_t pointer : reached.pointers) near.add({pointer, pointer + kNearBytes});
  return near;
}

template <class Event>
void log_event(const Event& event) {
  if (ThreadRecording* const thread = this_thread_recording()) thread->writer.add_event(event);
}

}  // namespace

struct MemoryWatch::Digests {
  std::vector<model::InputDigest> whole;
  std::vector<log::event::Digest> partial;
};

bool MemoryWatch::is_worth_reading_whole(const Watched& watched) const {
  const uint64_t size = watched.visible.count(watched.all());
  const uint64_t since = std::max(watched.launched_at, latest_completion_);
  return size <= kLargestAlwaysRead || !watched.is_reached || mode_ == MemoryMode::all ||
         now() > since + size / kBytesPerNanosecond;
}

std::vector<Reach::Reached> MemoryWatch::reached_by(const model::Work& dispatch) {
  if (mode_ == MemoryMode::all) return reach_.everything(dispatch);
  return reach_.of(dispatch, [&](const Reach::Reached& reached) {
    Watched& watched = *watched_.at(reached.region.get());
    const uint64_t start = now();
    const auto search = [&](ByteRange range) {
      watched.read(range, [&](uint64_t, std::string_view bytes) {
        reach_.find_pointers(bytes, watched.found);
      });
    };
    if (is_worth_reading_whole(watched)) {
      search(watched.all());
    } else {
      near_pointers(reached).for_each(watched.all(), search);
    }
    note_time_comparing(watched, start);
  });
}

void MemoryWatch::add_digests(const model::Work& dispatch, const Reach::Reached& reached,
                              bool is_thorough, Digests& digests) const {
  const Watched& watched = *watched_.at(reached.region.get());
  const model::Region& region = *reached.region;
  // Another process may write to what it shares at any time.
  if (watched.is_image || region.is_imported || watched.found.has_moving_addresses) return;
  const bool is_all_idle = watched.is_idle(watched.all());
  if (region.kind() == RegionKind::code) {
    const auto is_visible = [&](const code::Definition* variable) {
      return watched.visible.count({variable->address, variable->address + variable->size}) ==
             variable->size;
    };
    if (is_all_idle && reached.region == dispatch.kernel->code &&
        std::ranges::all_of(region.module()->variables_of(dispatch.kernel->kernel), is_visible)) {
      if (const auto digest = interpose::digest_of_variables(*dispatch.kernel, map_))
        digests.whole.push_back({region.base, *digest});
    }
    return;
  }
  const auto add_part = [&](ByteRange part) {
    const auto digest = watched.is_idle(part)
                            ? interpose::digest_of({region.base + part.begin}, {part.size()}, map_)
                            : std::nullopt;
    if (!digest) return;
    if (part.size() == region.size()) return digests.whole.push_back({region.base, *digest});
    digests.partial.push_back({last_work_, region.base, part.begin, part.end, *digest});
  };
  if (is_thorough && is_all_idle) return watched.visible.for_each(watched.all(), add_part);
  near_pointers(reached).for_each(
      watched.all(), [&](ByteRange near) { watched.visible.for_each(near, add_part); });
}

// With several threads, a replay needs to know which words changed, and from what. A thread may
// write beside a kernel though it submits no work there.
MemoryWatch::Copies MemoryWatch::copies_for(const Watched& watched,
                                            const Reach::Write& write) const {
  if (write.range.size() <= kLargestCopied) return Copies::lasting;
  if (write.is_dense()) return Copies::none;
  if (watched.is_shared) return Copies::lasting;
  const bool has_room = watched.visible.count(write.range) + kMostCopied / 2 <= copy_budget_;
  return has_room && interpose::has_started_threads() ? Copies::spare : Copies::none;
}

void MemoryWatch::read_before_launch(const Reach::Reached& reached, bool is_thorough) {
  Watched& watched = *watched_.at(reached.region.get());
  const ByteSet near = near_pointers(reached);
  const bool is_whole = is_thorough || watched.is_shared || watched.has_unread_changes;
  for (const Reach::Write& write : reached.writes) {
    const ByteRange range = write.range;
    const bool is_dense = write.is_dense();
    const bool is_among_threads = !is_dense && interpose::has_started_threads();
    const bool is_small = range.size() <= (is_among_threads ? kLargestCopied : kLargestAlwaysRead);
    if (!is_dense)
      near.for_each(range, [&](ByteRange part) { watched.compare(part, Copies::lasting); });
    if (is_whole || is_small) {
      watched.compare(range, copies_for(watched, write));
      if (range.size() == watched.region->size()) watched.has_unread_changes = false;
    } else {
      watched.compare_likely_pages(range,
                                   is_among_threads ? copies_for(watched, write) : Copies::none);
      watched.was_skimmed = true;
    }
  }
}

void MemoryWatch::claim(uint64_t number, Pending& pending, const Reach::Reached& reached) {
  const WatchedPtr& watched = watched_.at(reached.region.get());
  for (const Reach::Write& write : reached.writes) {
    const ByteRange range = write.range;
    watched->begin_kernel(number, range);
    pending.claims.push_back({watched, range});
    pending.is_dense &= write.is_dense();
    claiming_kernels_.insert(number);
    has_claims_ = true;
    if (ThreadRecording* const thread = this_thread_recording();
        thread && write.density == gpu::Density::sparse && interpose::has_started_threads()) {
      thread->writer.file().mark_loose_threads();
    }
    log_event(
        log::event::Claim{number, reached.region->base, range.begin, range.end, write.is_dense()});
  }
}

// What was read may already have had some of the kernel's writes in it.
void MemoryWatch::log_start_as_changed(const Reach::Reached& reached) {
  Watched& watched = *watched_.at(reached.region.get());
  for (const auto [range, density] : reached.writes) {
    if (watched.visible.count(range) > kLargestLoggedWhole ||
        (watched.is_shared && density == gpu::Density::sparse && !process().exact)) {
      note_gap("a kernel started before its doorbell was seen, so what it wrote is not known");
    } else {
      watched.log_as_changed(range);
    }
  }
}

void MemoryWatch::submit_kernel(Pending& pending, const Submitted& submitted,
                                const Announce& announce) {
  const model::Work& work = pending.work;
  const bool is_hips_own = work.kernel && code::is_hip_builtin(work.kernel->kernel.name());
  has_run_kernels_ |= !is_hips_own;
  if (is_hips_own && code::stream_kernel_of(work.kernel->kernel) != code::StreamKernel::none) {
    if (mode_ != MemoryMode::none) submit_stream_words(pending, submitted);
    return announce(work, {});
  }
  if (mode_ == MemoryMode::none) {
    if (!is_hips_own || !is_only_set_up(work.kernel->kernel.name()))
      note_gap("it was recorded with --memory=none, and lacks what kernels wrote");
    return announce(work, {});
  }
  for (const auto& [offset, resource] : work.resources) {
    if (const WatchedPtr& pixels = watched_at(resource.data)) pixels->is_image = true;
  }
  std::vector<Reach::Reached> all_reached = reached_by(work);
  if (all_reached.empty()) return announce(work, {});

  Digests digests;
  std::vector<model::InputDigest> early_digests;
  for (const Reach::Reached& reached : all_reached) {
    Watched& watched = *watched_.at(reached.region.get());
    const uint64_t start = now();
    const bool is_thorough = is_worth_reading_whole(watched);
    watched.is_shared |= watched.is_reached && watched.author != submitted.author;
    // With --memory=all, a staging buffer holds whatever the runtime left there.
    if (reached.is_given) add_digests(work, reached, is_thorough, digests);
    note_stream_words_beneath(pending, reached);
    read_before_launch(reached, is_thorough);
    if (const auto digest = std::exchange(watched.early_digest, {}); digest && reached.is_given)
      early_digests.push_back({reached.region->base, *digest});
    watched.is_reached |= reached.is_given;
    watched.author = submitted.author;
    note_time_comparing(watched, start);
  }
  const bool has_started = submitted.has_started();
  if (has_started)
    digests = {submitted.is_plainly_rung ? early_digests : decltype(early_digests){}};
  announce(work, log::bytes_of_all(digests.whole));
  for (const log::event::Digest& digest : digests.partial) log_event(digest);
  for (Reach::Reached& reached : all_reached) {
    // Without the words that it replaced, a replay could not tell which are the kernel's.
    for (Reach::Write& write : reached.writes) {
      if (has_started && write.density == gpu::Density::conditional)
        write.density = gpu::Density::dense;
    }
    claim(submitted.number, pending, reached);
    if (has_started) log_start_as_changed(reached);
    watched_.at(reached.region.get())->launched_at = now();
  }
  has_visible_launches_ = true;
}

// One pass over all that some kernels have claimed. Where that is one kernel's, it gets the credit.
void MemoryWatch::compare_claims(std::span<const uint64_t> kernels, bool are_over) {
  std::map<Watched*, std::pair<ByteSet, uint64_t>> claimed;
  for (const uint64_t number : kernels) {
    for (const auto& [watched, range] : pending_.at(number).claims) {
      auto& [ranges, latest] = claimed[watched.get()];
      ranges.add(range);
      latest = std::max(latest, number);
    }
  }
  for (const auto& [watched, claims] : claimed) {
    const uint64_t start = now();
    const uint64_t work = are_over ? claims.second : 0;
    claims.first.for_each(kAllBytes, [&, own = watched](ByteRange range) {
      own->compare(range, Copies::none, work);
    });
    note_time_comparing(*watched, start);
  }
}

void MemoryWatch::complete_kernels(std::span<const uint64_t> numbers, std::vector<OwnWord>& words) {
  const auto is_dense = [&](uint64_t number) { return pending_.at(number).is_dense; };
  if (!process().exact && !std::ranges::all_of(numbers, is_dense))
    process().thread_rest().await_others();
  compare_claims(numbers, true);
  for (const uint64_t number : numbers) {
    const Pending& kernel = pending_.at(number);
    end_stream_words_beneath(number, kernel, words);
    for (const auto& [watched, range] : kernel.claims) watched->end_kernel(range);
    pending_.erase(number);
    claiming_kernels_.erase(number);
  }
  has_claims_ = !claiming_kernels_.empty();
}

void MemoryWatch::log_changes_so_far() {
  compare_claims(std::vector(claiming_kernels_.begin(), claiming_kernels_.end()), false);
}

void MemoryWatch::digest_small_regions() {
  uint64_t room = 8 << 20;
  for (const auto& [region, watched] : watched_) {
    watched->early_digest.reset();
    if (region->kind() == RegionKind::code || region->is_imported || watched->is_image ||
        region->size() > std::min(room, kLargestCopied) ||
        watched->visible.count(watched->all()) != region->size() ||
        !watched->is_idle(watched->all())) {
      continue;
    }
    room -= region->size();
    watched->early_digest = interpose::digest_of({region->base}, {region->size()}, map_);
  }
}

// No thread uses a region as it ends, so this digest holds in whatever order they ran.
void MemoryWatch::log_final_digest(Watched& watched) {
  const model::Region& region = *watched.region;
  if (!std::exchange(watched.is_reached, false) || region.kind() == RegionKind::code ||
      watched.is_image || watched.is_exported || region.is_imported ||
      watched.found.has_moving_addresses) {
    return;
  }
  watched.visible.for_each(watched.all(), [&](ByteRange part) {
    if (const auto digest = interpose::digest_of({region.base + part.begin}, {part.size()}, map_)) {
      log_event(
          log::event::FinalDigest{region.base, part.begin, part.end, *digest, watched.was_skimmed});
    }
  });
}

}  // namespace hsarr::recorder
