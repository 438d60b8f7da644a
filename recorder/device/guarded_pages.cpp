// MemoryWatch's dealings with device memory that the CPU can reach.
#include "core/interpose/owners.h"
#include "recorder/device/memory_watch.h"
#include "recorder/device/page_guard.h"

namespace hsarr::recorder {
namespace {

// A program that goes through memory in order gets this much at a time, at most.
constexpr uint64_t kLongestRun = 64 * kPageBytes;
// Each piece is a mapping, and a process may have some 65,000.
constexpr size_t kMostPieces = 1024;

ByteRange addresses_of(const model::Region& region, ByteRange offsets) {
  return {region.cpu_base + offsets.begin, region.cpu_base + offsets.end};
}

bool is_blank(std::string_view bytes) { return bytes.find_first_not_of('\0') == bytes.npos; }

}  // namespace

void MemoryWatch::guard(Watched& watched, ByteRange range) {
  if (range.empty() || !watched.guarded.empty()) return;
  catch_faults(on_fault_);
  watched.guarded = range.rounded_to(kPageBytes);
  if (!allow(addresses_of(*watched.region, watched.guarded), Access::none))
    open(watched_.at(watched.region.get()), watched.guarded);
}

// ROCr keeps freed memory, and uses it itself.
void MemoryWatch::unguard(Watched& watched) {
  if (watched.guarded.empty()) return;
  watched.twin.reset();
  allow(addresses_of(*watched.region, std::exchange(watched.guarded, {})), Access::all);
}

void MemoryWatch::note_frozen(Word executable) {
  for (const auto& [region, watched] : watched_) {
    if (region->executable == executable && region->is_in_device_memory && region->cpu_base != 0 &&
        mode_ != MemoryMode::none) {
      guard(*watched, {region->writable_begin, region->writable_end});
    }
  }
}

// The other process's CPU may read what this one's kernels write.
void MemoryWatch::note_exported(uint64_t address) {
  const WatchedPtr& watched = watched_at(address);
  if (!watched) return;
  if (watched->region->size() <= kLargestShared) open(watched, watched->guarded);
  watched->is_exported = true;
}

bool MemoryWatch::open_page(uint64_t address) {
  const WatchedPtr& watched = watched_at(address / kPageBytes * kPageBytes);
  if (!watched) return false;
  const uint64_t page = (address - watched->region->base) / kPageBytes * kPageBytes;
  if (ByteRange{page, page + 1}.within(watched->guarded).empty()) return false;
  // Another thread may have opened it meanwhile. If the fault comes again, it is the program's.
  [[gnu::tls_model("initial-exec")]] static constinit thread_local uint64_t retried = 0;
  if (watched->opened.count({page, page + 1}) != 0)
    return std::exchange(retried, address) != address;
  retried = 0;
  has_been_touched_ = true;

  if (watched->is_exported || watched->region->is_imported)
    note_gap("the CPU used a large allocation of device memory that is shared between processes");
  const uint64_t before = std::min(page, kLongestRun);
  uint64_t run = 0;
  watched->opened.for_each({page - before, page},
                           [&](ByteRange piece) { run = piece.end == page ? piece.size() : 0; });
  open(watched, watched->opened.piece_count() < kMostPieces
                    ? ByteRange{page, page + std::max(run, kPageBytes)}.within(watched->guarded)
                    : watched->guarded);
  return true;
}

// Nobody has seen these pages yet, so a replay can start with what they hold now.
void MemoryWatch::open(const WatchedPtr& watched, ByteRange pages) {
  const model::Region& region = *watched->region;
  const bool is_first = watched->visible.empty();
  const bool is_written = reach_.may_be_written(region);
  // Until then, a replay has the same code and has repeated the same uploads.
  const bool is_known = region.is_imported || (!is_written && region.module());
  std::vector<ByteRange> closed;
  watched->opened.for_each_gap(pages, [&](ByteRange gap) { closed.push_back(gap); });
  WriteSet contents(log::event::Writers{region.base});
  for (const ByteRange gap : closed) {
    allow(addresses_of(region, gap), Access::read);
    watched->reveal(gap, last_work_, [&](uint64_t offset, std::string_view bytes) {
      const ByteRange range{offset, offset + bytes.size()};
      const auto log = [&](ByteRange part) {
        const std::string_view own = bytes.substr(part.begin - offset, part.size());
        if (!is_known && (is_written || !is_blank(own))) contents.add(part.begin, own);
      };
      is_written ? watched->stream_words.for_each_other(offset, bytes, log)
                 : watched->uploaded.for_each_gap(range, log);
    });
    watched->opened.add(gap);
    if (!allow(addresses_of(region, gap), Access::all)) {
      note_gap("the process ran out of mappings, so device memory could not be watched");
      return unguard(*watched);
    }
  }
  if (!is_first || watched->visible.empty()) return;
  reach_.note_visible(watched->region);
  claim_for_pending_work(watched);
}

void MemoryWatch::claim_for_pending_work(const WatchedPtr& watched) {
  for (auto& [number, pending] : pending_) {
    if (stream_kernels_.contains(number)) continue;
    if (!pending.work.transfer) {
      for (const Reach::Reached& reached : reached_by(pending.work)) {
        if (reached.region != watched->region) continue;
        note_stream_words_beneath(pending, reached);
        claim(number, pending, reached);
      }
    } else if (watched_at(pending.work.transfer->to.address) == watched) {
      claim_destination(number, pending, watched);
      pending.logs_destination = true;
    }
  }
}

void MemoryWatch::with_access(uint64_t address, uint64_t size,
                              const std::function<void()>& access) {
  if (use_key(access)) return;
  const WatchedPtr& watched = watched_at(address);
  if (!watched) return access();
  const uint64_t offset = address - watched->region->base;
  const ByteRange pages =
      ByteRange{offset, offset + size}.rounded_to(kPageBytes).within(watched->guarded);
  const auto set = [&](Access how) {
    watched->opened.for_each_gap(
        pages, [&](ByteRange gap) { allow(addresses_of(*watched->region, gap), how); });
  };
  set(Access::all);
  access();
  set(Access::none);
}

// Lifting the protection and putting it back interrupts every core that runs the process, and lets
// another thread's first touch through unseen. A second mapping does neither, but is slow to make.
char* MemoryWatch::twin_of(const void* address, size_t size) {
  constexpr uint32_t kCopiesWorthAMapping = 16;
  constexpr uint64_t kTwinsOnSuspicion = 256;
  const uint64_t first = api::to_word(address);
  const WatchedPtr& watched = watched_at(first);
  if (!watched || watched->guarded.empty()) return nullptr;
  // A program that has not touched any so far is unlikely to begin.
  const bool may_be_touched =
      interpose::has_started_threads() && (has_been_touched_ || twins_ < kTwinsOnSuspicion);
  if (!watched->twin && (may_be_touched || ++watched->cpu_copies > kCopiesWorthAMapping)) {
    watched->twin.emplace(addresses_of(*watched->region, watched->guarded));
    ++twins_;
  }
  return watched->twin ? watched->twin->twin_of({first, first + size}) : nullptr;
}

void MemoryWatch::copy_unseen(void* to, const void* from, size_t size) {
  const std::function<void()> copy = [&] { std::memcpy(to, from, size); };
  if (use_key(copy)) return;
  if (char* const twin = twin_of(to, size)) to = twin;
  if (const char* const twin = twin_of(from, size)) from = twin;
  with_access(api::to_word(to), size, [&] { with_access(api::to_word(from), size, copy); });
}

}  // namespace hsarr::recorder
