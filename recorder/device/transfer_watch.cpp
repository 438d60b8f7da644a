// MemoryWatch's dealings with copies and fills.
#include "recorder/device/memory_watch.h"

namespace hsarr::recorder {
namespace {

ByteRange span_in(const model::Region& region, const code::Rows& rows, const code::Box& extent) {
  const uint64_t offset = rows.address - region.base;
  return {offset, offset + std::min(rows.span(extent), region.size() - offset)};
}

}  // namespace

void MemoryWatch::claim_destination(uint64_t number, Pending& pending, const WatchedPtr& to) {
  destination_in(*to->region, *pending.work.transfer).for_each(kAllBytes, [&](ByteRange range) {
    pending.logs_destination |= to->use_of(range).kernels != 0;
    to->begin_transfer(number, range);
    pending.claims.push_back({to, range});
  });
  to->early_digest.reset();
}

void MemoryWatch::submit_transfer(Pending& pending, const Announce& announce) {
  std::vector<model::InputDigest> inputs;
  if (mode_ != MemoryMode::none) watch_transfer(pending, inputs);
  announce(pending.work, log::bytes_of_all(inputs));
}

void MemoryWatch::watch_transfer(Pending& pending, std::vector<model::InputDigest>& inputs) {
  const model::Work& work = pending.work;
  const code::Transfer& transfer = *work.transfer;
  const WatchedPtr& to = watched_at(transfer.to.address);
  const WatchedPtr& from = transfer.is_fill() ? unwatched_ : watched_at(transfer.from.address);
  const bool is_from_host =
      !transfer.is_fill() && !work.reads_image && (!from || from->region->is_on_host());
  bool is_repeatable = transfer.is_fill() || is_from_host;
  if (from && is_from_host) {
    pending.source = {from, span_in(*from->region, transfer.from, transfer.extent)};
    is_repeatable = from->is_idle(pending.source->range);
    from->hold();
  }
  pending.logs_destination = !is_repeatable;
  if (!to) return;
  if (!transfer.is_fill() && !work.reads_image && !work.arguments.empty()) to->is_image = true;
  if (!to->visible.empty()) claim_destination(last_work_, pending, to);
  if (to->region->is_on_host()) return;

  if (!is_repeatable) reach_.note_written(*to->region);
  if (!to->guarded.empty() && !reach_.may_be_written(*to->region)) {
    destination_in(*to->region, transfer).for_each(kAllBytes, [&](ByteRange range) {
      to->uploaded.add(range);
    });
  }
  if (!is_from_host) return;
  Reach::Found found;
  const auto digest = interpose::digest_of(transfer.from, transfer.extent, map_,
                                           [&](auto bytes) { reach_.find_pointers(bytes, found); });
  is_repeatable &= !found.has_moving_addresses;
  if (digest && is_repeatable) inputs.push_back({0, *digest});
  if (digest && !found.has_addresses) inputs.push_back({model::kSourceHasNoAddresses, 0});
  const bool may_wait = work.completion_signal != 0 || work.kernel;
  if (is_repeatable && from && may_wait) pending.source_digest = digest.value_or(0);
}

void MemoryWatch::log_destination(uint64_t number, const Pending& pending) {
  const code::Transfer& transfer = *pending.work.transfer;
  WriteSet destination(log::event::Writers{0, api::bytes_of(number)});
  for (const auto& [to, range] : pending.claims) {
    const uint64_t first = transfer.to.address - to->region->base;
    to->absorb(range, [&](uint64_t offset, auto bytes) { destination.add(offset - first, bytes); });
  }
  const WatchedPtr& to = watched_at(transfer.to.address);
  if (!pending.claims.empty() || (to && !to->region->is_on_host())) return;
  if (pending.is_cpu_copy) {
    return destination.add(
        0, {api::from_word<const char*>(transfer.to.address), transfer.extent.width});
  }
  std::string buffer;
  model::for_each_stretch(transfer.to, transfer.extent, [&](uint64_t offset, uint64_t size) {
    buffer.resize(size);
    if (!map_.read(transfer.to.address + offset, buffer.data(), size))
      return note_gap("the destination of a copy could not be read");
    destination.add(offset, buffer);
  });
}

// Transfers that are seen to end together may have run in any order, and a later kernel may be at
// work on their bytes. Had each its own reading, a replay could end on the oldest, and so lack
// results that the newest has already taken for no change.
std::vector<MemoryWatch::WatchedPtr> MemoryWatch::freeze_shared_destinations(
    std::span<const uint64_t> numbers) {
  struct Written {
    ByteSet once;
    ByteSet again;
  };
  if (numbers.size() < 2 || claiming_kernels_.empty()) return {};
  std::map<WatchedPtr, Written> destinations;
  for (const uint64_t number : numbers) {
    const auto pending = pending_.find(number);
    if (pending == pending_.end() || !pending->second.work.transfer) continue;
    for (const auto& [to, range] : pending->second.claims) {
      if (to->use_of(range).kernels == 0) continue;
      Written& written = destinations[to];
      written.once.for_each(range, [&](ByteRange part) { written.again.add(part); });
      written.once.add(range);
    }
  }
  std::vector<WatchedPtr> frozen;
  for (const auto& [to, written] : destinations) {
    frozen.push_back(to);
    written.again.for_each(kAllBytes, [&](ByteRange range) { frozen.back()->freeze(range); });
  }
  return frozen;
}

// Where other work was at the same bytes, a replay may put its results in place in another order.
void MemoryWatch::complete_transfer(uint64_t number, Pending& pending) {
  const code::Transfer& transfer = *pending.work.transfer;
  if (pending.source) {
    const auto& [from, range] = *pending.source;
    const bool is_overwritten = from->use_of(range).last_writer > number;
    pending.logs_destination |= is_overwritten;
    uint64_t digest = 0;
    if (pending.source_digest != 0 && !is_overwritten && !from->visible.empty())
      digest = interpose::digest_of(transfer.from, transfer.extent, map_).value_or(0);
    ThreadRecording* const thread = this_thread_recording();
    if (thread && digest != pending.source_digest)
      thread->writer.add_event(log::event::LateSource{number, digest});
    from->release();
  }
  for (const auto& [to, range] : pending.claims)
    pending.logs_destination |= to->use_of(range).last_kernel > number;
  if (pending.logs_destination) log_destination(number, pending);
  for (const auto& [to, range] : pending.claims) {
    to->has_unread_changes |= !pending.logs_destination;
    to->end_transfer(range);
  }
}

}  // namespace hsarr::recorder
