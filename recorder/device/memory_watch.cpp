#include "recorder/device/memory_watch.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace hsarr::recorder {
namespace {

using model::InputDigest;
using model::RegionKind;
using model::RegionPtr;
using model::Work;

// A program may watch a flag in host memory, and launch again without making any call that shows
// completion. So regions up to this size are also compared at each launch.
constexpr uint64_t kLargestComparedAtLaunch = 1 << 20;

bool can_be_shadowed(const model::Region& region) {
  return region.cpu_base != 0 && region.writable_end > region.writable_begin;
}

// HIP's kernels that write nothing which a program can see.
bool is_only_set_up(std::string_view kernel) {
  const std::string_view name = kernel.substr(code::kHipBuiltinPrefix.size());
  return name == "initHeap" || name == "gwsInit" || name == "streamOpsWait";
}

// A driver need not clear new device memory. Samples are enough to tell when it has not.
bool looks_used(const model::Region& region, const interpose::DeviceMap& map) {
  constexpr uint64_t kSamples = 4;
  for (uint64_t i = 0; region.cpu_base != 0 && i < kSamples; ++i) {
    std::array<char, 64> sample{};
    const uint64_t at = region.size() / kSamples * i;
    map.read(region.base + at, sample.data(),
             std::min<uint64_t>(sample.size(), region.size() - at));
    if (sample != decltype(sample){}) return true;
  }
  return false;
}

}  // namespace

void MemoryWatch::add(const RegionPtr& region) {
  watched_[region.get()].region = region;
  reach_.add(region);
  const auto after = freed_device_memory_.lower_bound(region->base + region->size());
  const bool was_freed =
      after != freed_device_memory_.begin() && std::prev(after)->second > region->base;
  watched_[region.get()].may_hold_leftovers =
      region->kind() == RegionKind::device && (was_freed || looks_used(*region, map_));
}

void MemoryWatch::forget_regions() {
  watched_.clear();
  reach_.clear();
}

void MemoryWatch::remove(const RegionPtr& region) {
  const auto found = watched_.find(region.get());
  if (found == watched_.end()) return;
  log_pending_changes(found->second);
  watched_.erase(found);
  reach_.remove(region);
  if (region->kind() != RegionKind::device) return;
  uint64_t start = region->base;
  uint64_t end = start + region->size();
  for (auto after = freed_device_memory_.upper_bound(end);
       after != freed_device_memory_.begin() && std::prev(after)->second >= start;) {
    start = std::min(start, std::prev(after)->first);
    end = std::max(end, std::prev(after)->second);
    freed_device_memory_.erase(std::prev(after));
  }
  freed_device_memory_[start] = end;
}

MemoryWatch::Watched* MemoryWatch::watched_at(uint64_t address) {
  const auto found = watched_.find(map_.regions().find(address).get());
  return found == watched_.end() ? nullptr : &found->second;
}

void MemoryWatch::take_snapshots(bool of_all) {
  constexpr uint64_t kLargestGuessed = 1 << 20;
  uint64_t room = 8 << 20;
  for (auto& [region, watched] : watched_) {
    if (mode_ == MemoryMode::none || watched.shadow || !can_be_shadowed(*region)) continue;
    if (!of_all && region->size() > std::min(room, kLargestGuessed)) continue;
    room -= std::min(room, region->size());
    if (watched.snapshot) continue;
    watched.snapshot = std::make_unique<Shadow>(*region, map_, copy_budget_,
                                                reach_.pointer_finder(watched.region));
    watched.is_snapshot_fresh = watched.overwrites.empty();
    has_snapshots_ = true;
  }
}

void MemoryWatch::drop_snapshots() {
  if (!std::exchange(has_snapshots_, false)) return;
  for (auto& [region, watched] : watched_) watched.snapshot.reset();
}

// A program also writes to device memory by itself, as HIP 5 does for small copies. A large region
// of it is not worth a replay's time while it holds what the last kernel left.
void MemoryWatch::add_input(Watched& watched, std::vector<InputDigest>& inputs) const {
  const model::Region& region = *watched.region;
  const bool is_unchanged = !region.is_on_host() && region.size() > kLargestComparedAtLaunch &&
                            watched.last_seen == watched.shadow->contents();
  // Another process may write to what it shares at any time.
  if (watched.is_reached && !watched.is_image && watched.overwrites.empty() && !is_unchanged &&
      region.kind() != RegionKind::code && !region.is_imported) {
    inputs.push_back({region.base, watched.shadow->digest()});
  }
}

void MemoryWatch::start_shadow(Watched& watched, bool has_started,
                               std::vector<InputDigest>& inputs) {
  const model::Region& region = *watched.region;
  if (!can_be_shadowed(region)) return;
  if (watched.shadow) {
    if (!has_started && region.is_on_host() && region.size() <= kLargestComparedAtLaunch) {
      log_pending_changes(watched);
    }
    return;
  }
  // ROCr hands freed device memory out again as it is. A kernel that writes what is there already
  // changes nothing, so the replay has to start from the same bytes.
  const bool has_leftovers = std::exchange(watched.may_hold_leftovers, false);
  std::unique_ptr<Shadow> snapshot = std::move(watched.snapshot);
  if (has_started && snapshot && !has_leftovers) {
    watched.shadow = std::move(snapshot);
    if (watched.is_snapshot_fresh) add_input(watched, inputs);
    return;
  }
  if (has_started && !snapshot) {
    note_gap(
        "a doorbell was rung by a plain store, with no call just before it to reserve the slot, so "
        "what the kernel was given is not known");
  }

  WriteSet leftovers(region.base, {});
  uint64_t offset = 0;
  const Shadow::Visitor find_pointers = reach_.pointer_finder(watched.region);
  watched.shadow =
      std::make_unique<Shadow>(region, map_, copy_budget_, [&](std::string_view bytes) {
        find_pointers(bytes);
        if (has_leftovers && !has_started &&
            bytes.find_first_not_of('\0') != std::string_view::npos) {
          leftovers.add(offset, bytes);
        }
        offset += bytes.size();
      });
  has_started ? watched.shadow->forget_contents() : add_input(watched, inputs);
}

void MemoryWatch::end_shadow(Watched& watched) {
  if (!watched.shadow) return;
  watched.last_seen = watched.shadow->contents();
  watched.is_snapshot_fresh = false;
  watched.snapshot = std::move(watched.shadow);
  if (!has_snapshots_) watched.snapshot.reset();
}

void MemoryWatch::submit_kernel(const Work& work, Pending& pending,
                                std::vector<InputDigest>& inputs) {
  if (Watched* code = watched_at(work.packet.kernel_object);
      code && work.kernel && !pending.has_started && !code->shadow && code->overwrites.empty()) {
    const std::optional<uint64_t> digest = interpose::digest_of_variables(*work.kernel, map_);
    if (digest) inputs.push_back({code->region->base, *digest});
  }
  for (const auto& [offset, resource] : work.resources) {
    if (Watched* pixels = watched_at(resource.data)) pixels->is_image = true;
  }
  std::set<const Watched*> seen;
  const auto watch = [&](Watched& watched) {
    if (!seen.insert(&watched).second) return;
    start_shadow(watched, pending.has_started, inputs);
    if (!watched.shadow) return;
    watched.kernels[pending.number] = pending.author;
    pending.regions.push_back(watched.region);
  };
  reach_.for_each_reached(work, pending.author, [&](const RegionPtr& region) {
    Watched& watched = watched_.at(region.get());
    watched.is_reached = true;
    watched.last_writer = pending.number;
    watch(watched);
  });
  if (mode_ != MemoryMode::all) return;
  for (auto& [region, watched] : watched_) {
    if (region->kind() != RegionKind::kernarg) watch(watched);
  }
}

MemoryWatch::Pending MemoryWatch::submit(const Work& work, Pending pending,
                                         std::vector<InputDigest>& inputs) {
  last_work_ = pending.number;
  pending.transfer = work.transfer;
  if (!work.gap.empty()) note_gap(work.gap);
  if (work.transfer) {
    submit_transfer(work, pending, inputs);
    return pending;
  }
  const bool is_hips_own = work.kernel && code::is_hip_builtin(work.kernel->kernel.name());

  has_run_kernels_ |= !is_hips_own;
  if (mode_ != MemoryMode::none) {
    submit_kernel(work, pending, inputs);
  } else if (!is_hips_own || !is_only_set_up(work.kernel->kernel.name())) {
    note_gap("it was recorded with --memory=none, and lacks what kernels wrote");
  }
  return pending;
}

void MemoryWatch::submit_transfer(const Work& work, Pending& pending,
                                  std::vector<InputDigest>& inputs) {
  if (mode_ == MemoryMode::none) return;
  const code::Transfer& transfer = *work.transfer;
  Watched* to = watched_at(transfer.to.address);
  Watched* from = transfer.is_fill() ? nullptr : watched_at(transfer.from.address);
  const bool is_upload =
      !transfer.is_fill() && !work.reads_image && (!from || from->region->is_on_host());
  const bool is_download = from && !is_upload && (!to || to->region->is_on_host());
  // The simulator's copy of memory that we cannot read has nothing that kernels wrote.
  const bool is_source_unknown = work.reads_image || (from && from->region->cpu_base == 0);
  pending.logs_destination =
      is_download || (is_source_unknown && (!to || to->region->cpu_base != 0));
  if (to && from) reach_.note_copy(from->region, to->region);
  if (to) to->is_snapshot_fresh = false;
  if (to && !transfer.is_fill() && !work.reads_image && !work.arguments.empty())
    to->is_image = true;

  if (is_upload && to && !to->region->is_on_host()) {
    const bool is_settled =
        !from || (from->overwrites.empty() && !(from->is_reached && from->shadow));
    bool has_addresses = false;
    const auto digest = interpose::digest_of(transfer.from, transfer.extent, map_,
                                             reach_.pointer_finder(to->region, &has_addresses));
    if (digest && is_settled) inputs.push_back({0, *digest});
    const bool may_wait = work.completion_signal != 0 || work.kernel;
    if (is_settled && from && may_wait) pending.source_digest = digest;
    if (digest && !has_addresses) inputs.push_back({model::kSourceHasNoAddresses, 0});
    // With --memory=all, a staging buffer's new contents are the host's doing.
    if (from && from->shadow && !from->is_reached) {
      from->shadow->absorb(transfer.from.address - from->region->base,
                           transfer.from.span(transfer.extent));
    }
  }
  if (to && to->region->holds(transfer.to.address, transfer.to.span(transfer.extent))) {
    to->last_writer = pending.number;
    to->overwrites.push_back({pending.number, transfer.to, transfer.extent});
    pending.regions.push_back(to->region);
  }
}

void MemoryWatch::add_rows(WriteSet& set, const code::Rows& rows, const code::Box& extent,
                           uint64_t origin) const {
  std::string buffer;
  model::for_each_stretch(rows, extent, [&](uint64_t offset, uint64_t size) {
    buffer.resize(size);
    if (!map_.read(rows.address + offset, buffer.data(), size)) {
      return note_gap("the destination of a copy could not be read");
    }
    set.add(rows.address + offset - origin, buffer);
  });
}

void MemoryWatch::complete_transfer(const Pending& pending) {
  const code::Transfer& transfer = *pending.transfer;
  const Watched* from = pending.source_digest ? watched_at(transfer.from.address) : nullptr;
  if (from && from->last_writer < pending.number) {
    const std::optional<uint64_t> digest =
        interpose::digest_of(transfer.from, transfer.extent, map_);
    ThreadRecording* const thread = this_thread_recording();
    if (digest && digest != pending.source_digest && thread) {
      thread->writer.add_event(log::event::LateSource{pending.number, *digest});
    }
  }
  if (pending.logs_destination) {
    WriteSet destination(0, {pending.number});
    add_rows(destination, transfer.to, transfer.extent, transfer.to.address);
  }
  const auto found =
      pending.regions.empty() ? watched_.end() : watched_.find(pending.regions[0].get());
  if (found == watched_.end()) return;
  Watched& to = found->second;
  for (Overwrite& overwrite : to.overwrites) {
    if (overwrite.transfer == pending.number) overwrite.last_work_before_its_end = last_work_;
  }
  if (to.shadow && !to.is_reached) {
    to.shadow->absorb(transfer.to.address - to.region->base, transfer.to.span(transfer.extent));
  }
  if (!to.shadow || !to.is_reached) {
    std::erase_if(to.overwrites,
                  [&](const Overwrite& one) { return one.transfer == pending.number; });
  }
}

void MemoryWatch::log_changes(Watched& watched, const std::set<uint64_t>& works) {
  WriteSet changes(watched.region->base, {works.begin(), works.end()});
  watched.shadow->take_changes(changes, reach_.pointer_finder(watched.region));
  const uint32_t author = watched.kernels.begin()->second;
  const bool is_shared = std::any_of(watched.kernels.begin(), watched.kernels.end(),
                                     [&](const auto& kernel) { return kernel.second != author; });
  if (!changes.is_empty() && is_shared && watched.region->is_on_host()) {
    note_gap(
        "kernels of several threads wrote one host allocation at the same time, and their "
        "writes could not be told apart");
  }
  for (const Overwrite& overwrite : watched.overwrites) {
    if (overwrite.last_work_before_its_end)
      add_rows(changes, overwrite.rows, overwrite.extent, watched.region->base);
  }
}

// What is found now may be the doing of any thread's latest kernel.
void MemoryWatch::log_pending_changes(Watched& watched) {
  if (!watched.shadow) return;
  std::map<uint32_t, uint64_t> latest;
  for (const auto& [number, author] : watched.kernels) latest[author] = number;
  std::set<uint64_t> works;
  for (const auto& [author, number] : latest) works.insert(number);
  log_changes(watched, works);
}

void MemoryWatch::log_changes_so_far() {
  for (auto& [region, watched] : watched_) log_pending_changes(watched);
}

void MemoryWatch::note_image_read() const {
  if (has_run_kernels_)
    note_gap("an image was read back, and what kernels write to images is not recorded");
}

void MemoryWatch::complete(const std::vector<std::vector<Pending>>& batches) {
  // The host cannot have seen the inside of a batch, so only its last kernel on a region counts.
  std::map<const model::Region*, std::set<uint64_t>> writers;
  for (const std::vector<Pending>& batch : batches) {
    std::map<std::pair<const model::Region*, uint32_t>, uint64_t> last;
    for (const Pending& work : batch) {
      if (work.transfer) {
        complete_transfer(work);
        continue;
      }
      for (const RegionPtr& region : work.regions) last[{region.get(), work.author}] = work.number;
    }
    for (const auto& [key, number] : last) writers[key.first].insert(number);
  }
  for (auto& [region, works] : writers) {
    if (!watched_.contains(region)) continue;
    // Another thread's kernel may have written some of this, and may come first on replay.
    Watched& watched = watched_[region];
    std::set<uint32_t> authors;
    for (const uint64_t number : works) authors.insert(watched.kernels[number]);
    for (const auto& [number, author] : watched.kernels) {
      if (authors.insert(author).second) works.insert(number);
    }
    log_changes(watched, works);
  }

  for (const std::vector<Pending>& batch : batches) {
    for (const Pending& work : batch) {
      for (const RegionPtr& region : work.regions) {
        if (watched_.contains(region.get())) watched_[region.get()].kernels.erase(work.number);
      }
    }
  }
  for (const auto& entry : writers) {
    if (!watched_.contains(entry.first)) continue;
    Watched& watched = watched_[entry.first];
    const uint64_t oldest = watched.kernels.empty() ? UINT64_MAX : watched.kernels.begin()->first;
    std::erase_if(watched.overwrites, [&](const Overwrite& overwrite) {
      return overwrite.last_work_before_its_end && *overwrite.last_work_before_its_end < oldest;
    });
    if (watched.kernels.empty()) end_shadow(watched);
  }
}

}  // namespace hsarr::recorder
