// Regions and work as they come and go. The rest of MemoryWatch is in the files that its header
// names.
#include "recorder/device/memory_watch.h"

#include <fmt/format.h>

namespace hsarr::recorder {

using model::RegionKind;
using model::RegionPtr;

void MemoryWatch::add(const RegionPtr& region) {
  reach_.add(region);
  const auto watched = std::make_shared<Watched>(region, map_, copy_budget_);
  watched_[region.get()] = watched;
  if (region->cpu_base == 0 || mode_ == MemoryMode::none) return;
  if (!region->is_in_device_memory || (region->is_imported && region->size() <= kLargestShared)) {
    watched->visible.add({region->writable_begin, region->writable_end});
    reach_.note_visible(region);
  } else if (region->kind() != RegionKind::code) {
    guard(*watched, watched->all());
  }
}

void MemoryWatch::remove(const RegionPtr& region) {
  const auto node = watched_.extract(region.get());
  if (!node) return;
  Watched& watched = *node.mapped();
  if (watched.use_of(watched.all()).kernels != 0) watched.compare(watched.all(), Copies::none);
  log_final_digest(watched);
  unguard(watched);
  watched.visible = {};
  reach_.remove(region);
}

void MemoryWatch::finish() {
  for (auto& [region, watched] : watched_) log_final_digest(*watched);
  constexpr uint64_t kWorthSaying = 1'000'000'000;
  const uint64_t spent = std::exchange(time_comparing_, 0);
  if (spent < kWorthSaying || spent < now() / 2) return;
  const model::Region& region = *costliest_.first;
  report(fmt::format(
      "comparing memory took {:.1f} s of the recording's {:.1f} s, and {:.1f} s of that went on "
      "the {:.1f} MiB of {} memory at {:#x}, which thread {} allocated. Kernels use it while the "
      "CPU sees it. To record faster, give their results a small allocation of their own, or keep "
      "them on the device and copy them back.",
      double(spent) / 1e9, double(now()) / 1e9, double(costliest_.second) / 1e9,
      double(region.size()) / (1 << 20), region.is_in_device_memory ? "device" : "host",
      region.base, region.identity.lineage));
}

void MemoryWatch::forget_regions() {
  for (auto& [region, watched] : watched_) {
    unguard(*watched);
    watched->visible = {};
  }
  watched_.clear();
  reach_.clear();
}

const MemoryWatch::WatchedPtr& MemoryWatch::watched_at(uint64_t address) const {
  const model::Region* const region = map_.regions().find(address).get();
  const auto found = region ? watched_.find(region) : watched_.end();
  return found == watched_.end() ? unwatched_ : found->second;
}

uint64_t MemoryWatch::now() {
  const ThreadRecording* const thread = this_thread_recording();
  return thread ? thread->writer.file().clock().about_now() : 0;
}

void MemoryWatch::note_time_comparing(Watched& watched, uint64_t since) {
  const uint64_t spent = std::max(now(), since) - since;
  time_comparing_ += spent;
  watched.time_comparing += spent;
  if (watched.time_comparing > costliest_.second)
    costliest_ = {watched.region, watched.time_comparing};
}

void MemoryWatch::submit(model::Work&& work, const Submitted& submitted, const Announce& announce) {
  last_work_ = submitted.number;
  if (const model::Region* code = work.kernel ? work.kernel->code.get() : nullptr;
      code && !work.transfer && work.arguments.empty() && work.gap.empty() &&
      code->writable_end == code->writable_begin && mode_ == MemoryMode::arguments) {
    return announce(work, {});  // It has been given nothing to write to.
  }
  Pending& pending = pending_.try_emplace(pending_.end(), last_work_, std::move(work))->second;
  if (!pending.work.gap.empty()) note_gap(pending.work.gap);
  pending.work.transfer ? submit_transfer(pending, announce)
                        : submit_kernel(pending, submitted, announce);
}

void MemoryWatch::copy_now(model::Work&& copy, uint64_t number, const Announce& announce) {
  last_work_ = number;
  Pending pending(std::move(copy));
  pending.is_cpu_copy = true;
  submit_transfer(pending, announce);
  const code::Transfer& transfer = *pending.work.transfer;
  copy_unseen(api::from_word<void*>(transfer.to.address),
              api::from_word<const void*>(transfer.from.address), transfer.extent.width);
  if (mode_ != MemoryMode::none) complete_transfer(number, pending);
  if (has_visible_launches_) latest_completion_ = now();
}

void MemoryWatch::complete(std::span<const uint64_t> numbers) {
  // Whatever compares memory comes first. The changes that it finds are then older than any of
  // these transfers' destinations, which a replay may put in place after them.
  RecycledVector<uint64_t> kernels;
  for (const uint64_t number : numbers) {
    if (claiming_kernels_.contains(number)) kernels.push_back(number);
  }
  std::vector<OwnWord> words;
  if (!kernels.empty()) complete_kernels(kernels, words);
  for (const uint64_t number : numbers) {
    if (stream_kernels_.erase(number) != 0) complete_stream_words(number);
  }
  std::vector<WatchedPtr> frozen = freeze_shared_destinations(numbers);
  log_own_words(words, frozen);
  for (const uint64_t number : numbers) {
    const auto work = pending_.extract(number);
    if (work && work.mapped().work.transfer && mode_ != MemoryMode::none)
      complete_transfer(number, work.mapped());
  }
  for (const WatchedPtr& watched : frozen) watched->thaw();
  if (has_visible_launches_) latest_completion_ = now();
}

void MemoryWatch::note_image_read() const {
  if (has_run_kernels_)
    note_gap("an image was read back, and what kernels write to images is not recorded");
}

}  // namespace hsarr::recorder
