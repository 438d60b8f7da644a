#include "recorder/device/memory_watch.h"

#include <fmt/core.h>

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

}  // namespace

void MemoryWatch::add(const RegionPtr& region) {
  watched_[region.get()].region = region;
  lowest_ = std::min(lowest_, region->base);
  highest_ = std::max(highest_, region->base + region->size());

  const auto after = freed_device_memory_.lower_bound(region->base + region->size());
  watched_[region.get()].may_hold_leftovers = region->kind() == RegionKind::device &&
                                              after != freed_device_memory_.begin() &&
                                              std::prev(after)->second > region->base;
}

void MemoryWatch::remove(const RegionPtr& region) {
  const auto found = watched_.find(region.get());
  if (found == watched_.end()) return;
  log_pending_changes(found->second);
  watched_.erase(found);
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

Shadow::Visitor MemoryWatch::pointer_finder(Watched& holder, bool* has_addresses) {
  return [this, &holder, has_addresses](std::string_view bytes) {
    const model::Region* latest = holder.region.get();
    for (size_t at = 0; at + sizeof(Word) <= bytes.size(); at += sizeof(Word)) {
      const auto word = api::load<Word>({bytes.data() + at, sizeof(Word)});
      if (model::looks_like_a_pointer(word) && has_addresses) *has_addresses = true;
      if (word - lowest_ >= highest_ - lowest_ || latest->holds(word)) continue;
      if (const RegionPtr target = map_.regions().find(word)) {
        latest = target.get();
        holder.points_to.insert(target);
      }
    }
  };
}

std::vector<MemoryWatch::Watched*> MemoryWatch::named_by(const Work& work, uint32_t author) {
  std::vector<Watched*> named;
  if (!work.kernel) return named;
  const std::string_view arguments = work.arguments;
  const auto add_named = [&](uint64_t address) {
    Watched* watched = watched_at(address);
    if (watched && std::find(named.begin(), named.end(), watched) == named.end())
      named.push_back(watched);
  };
  for (size_t at = 0; at < arguments.size(); at += sizeof(Word)) {
    const Word word = api::load<Word>(arguments.substr(at));
    add_named(word);
    if (!watched_at(word)) add_named(word - 1);
  }
  for (const code::Argument& argument : work.kernel->kernel.arguments) {
    if (!argument.is_pointer() || argument.is_const || argument.offset >= arguments.size())
      continue;
    const Word pointer = api::load<Word>(arguments.substr(argument.offset));
    // The simulator runs HIP's own kernels, which may be given a signal's value.
    if (pointer != 0 && !map_.regions().find_near(pointer) &&
        !code::is_hip_builtin(work.kernel->kernel.name())) {
      note_gap(
          fmt::format("kernel {} was given memory that is neither allocated nor locked through HSA",
                      work.kernel->kernel.name()));
    }
  }
  if (work.kernel->code->writable_end > work.kernel->code->writable_begin)
    add_named(work.kernel->code->base);
  // The kernel may store any of these pointers where we cannot look.
  for (Watched* holder : named) {
    if (holder->region->cpu_base != 0) continue;
    for (const Watched* other : named) holder->handed_with[author].insert(other->region);
  }
  return named;
}

void MemoryWatch::start_shadow(Watched& watched, std::vector<InputDigest>& inputs) {
  if (!can_be_shadowed(*watched.region)) return;
  if (watched.shadow) {
    if (watched.region->is_on_host() && watched.region->size() <= kLargestComparedAtLaunch) {
      log_pending_changes(watched);
    }
    return;
  }
  // ROCr hands freed device memory out again as it is. A kernel that writes what is there already
  // changes nothing, so the replay has to start from the same bytes.
  const bool logs_contents = std::exchange(watched.may_hold_leftovers, false);
  WriteSet leftovers(watched.region->base, {});
  uint64_t offset = 0;
  const Shadow::Visitor find_pointers = pointer_finder(watched);
  watched.shadow =
      std::make_unique<Shadow>(*watched.region, map_, copy_budget_, [&](std::string_view bytes) {
        find_pointers(bytes);
        if (logs_contents && bytes.find_first_not_of('\0') != std::string_view::npos)
          leftovers.add(offset, bytes);
        offset += bytes.size();
      });
  if (watched.region->is_on_host() && watched.is_reached && watched.overwrites.empty()) {
    inputs.push_back({watched.region->base, watched.shadow->digest()});
  }
}

std::vector<MemoryWatch::Watched*> MemoryWatch::reached_by(const Work& work, uint32_t author,
                                                           std::vector<InputDigest>& inputs) {
  std::vector<Watched*> reached = named_by(work, author);
  std::set<const Watched*> seen(reached.begin(), reached.end());
  for (size_t i = 0; i < reached.size(); ++i) {
    Watched& watched = *reached[i];
    watched.is_reached = true;
    start_shadow(watched, inputs);
    for (std::set<RegionPtr>* targets : {&watched.points_to, &watched.handed_with[author]}) {
      std::erase_if(*targets,
                    [&](const RegionPtr& target) { return !watched_.contains(target.get()); });
      for (const RegionPtr& target : *targets) {
        if (seen.insert(&watched_[target.get()]).second) reached.push_back(&watched_[target.get()]);
      }
    }
  }
  if (mode_ != MemoryMode::all) return reached;
  for (auto& [region, watched] : watched_) {
    if (seen.contains(&watched) || region->kind() == RegionKind::kernarg) continue;
    start_shadow(watched, inputs);
    reached.push_back(&watched);
  }
  return reached;
}

MemoryWatch::Pending MemoryWatch::submit(const Work& work, uint64_t number, uint32_t author,
                                         std::vector<InputDigest>& inputs) {
  last_work_ = number;
  Pending pending{number, author, work.transfer};
  if (!work.gap.empty()) note_gap(work.gap);
  if (work.transfer) {
    submit_transfer(work, pending, inputs);
    return pending;
  }
  const bool is_hips_own = work.kernel && code::is_hip_builtin(work.kernel->kernel.name());
  if (is_hips_own && work.kernel->kernel.name().ends_with("ImageToBuffer")) note_image_read();
  has_run_kernels_ |= !is_hips_own;
  if (mode_ == MemoryMode::none) {
    if (!is_hips_own) note_gap("it was recorded with --memory=none, and lacks what kernels wrote");
    return pending;
  }
  for (Watched* watched : reached_by(work, author, inputs)) {
    if (!watched->shadow) continue;
    watched->kernels[number] = author;
    pending.regions.push_back(watched->region);
  }
  return pending;
}

void MemoryWatch::submit_transfer(const Work& work, Pending& pending,
                                  std::vector<InputDigest>& inputs) {
  if (mode_ == MemoryMode::none) return;
  const code::Transfer& transfer = *work.transfer;
  Watched* to = watched_at(transfer.to.address);
  Watched* from = transfer.is_fill() ? nullptr : watched_at(transfer.from.address);
  const bool is_upload = !transfer.is_fill() && (!from || from->region->is_on_host());
  const bool is_download = from && !is_upload && (!to || to->region->is_on_host());
  // The simulator's copy of memory that we cannot read has nothing that kernels wrote.
  pending.logs_destination =
      is_download || (from && from->region->cpu_base == 0 && to && to->region->cpu_base != 0);
  if (to && from) to->points_to.insert(from->points_to.begin(), from->points_to.end());

  if (is_upload && to && !to->region->is_on_host()) {
    const bool is_settled =
        !from || (from->overwrites.empty() && !(from->is_reached && from->shadow));
    bool has_addresses = false;
    const auto digest = interpose::digest_of(transfer.from, transfer.extent, map_,
                                             pointer_finder(*to, &has_addresses));
    if (digest && is_settled) inputs.push_back({0, *digest});
    if (digest && !has_addresses) inputs.push_back({model::kSourceHasNoAddresses, 0});
    // With --memory=all, a staging buffer's new contents are the host's doing.
    if (from && from->shadow && !from->is_reached) {
      from->shadow->absorb(transfer.from.address - from->region->base,
                           transfer.from.span(transfer.extent));
    }
  }
  if (to && to->region->holds(transfer.to.address, transfer.to.span(transfer.extent))) {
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
  watched.shadow->take_changes(changes, pointer_finder(watched));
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
    if (watched.kernels.empty()) watched.shadow.reset();
  }
}

}  // namespace hsarr::recorder
