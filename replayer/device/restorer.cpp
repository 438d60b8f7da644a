#include "replayer/device/restorer.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/analysis/work/work_comparison.h"
#include "core/code/module.h"
#include "core/interpose/live_work.h"
#include "mock_hsa/confinement.h"

namespace hsarr::replayer {
namespace {

uint64_t digest_of(const std::vector<std::span<char>>& stretches) {
  uint64_t digest = 0;
  for (const std::span<char> bytes : stretches)
    digest = digest * 31 + log::hash_of({bytes.data(), bytes.size()}).low;
  return digest;
}

// Memory that the simulator did not allocate is the program's, and a log that is played has none.
bool may_restore(const model::Region* region, uint64_t address, uint64_t size) {
  const bool is_allocated = region && region->kind() != model::RegionKind::locked;
  return is_allocated || mock::is_in_confinement(address, size);
}

}  // namespace

void Restorer::warn_of_loss(std::string_view cause) {
  verdicts_.doubt(std::string(cause),
                  fmt::format("results may be wrong: some memory that a device wrote "
                              "could not be restored, because {}.",
                              cause));
}

Restorer::Run Restorer::Run::part(ByteRange range) const {
  const auto cut = [&](std::string_view all) {
    return all.empty() ? all : all.substr(range.begin - offset, range.size());
  };
  return {range.begin, cut(bytes), cut(flipped), cut(live)};
}

bool Restorer::Run::replaced(std::string_view before) const {
  for (size_t i = 0; i < flipped.size(); ++i) {
    if ((before[i] ^ flipped[i]) != bytes[i]) return false;
  }
  return !flipped.empty();
}

// `visit(run)` returns whether to go on.
template <class Visit>
void Restorer::for_each_run(const RecordedWrites& writes, const Visit& visit) {
  for (const RecordedWrites::Part& part : writes.parts) {
    const auto runs = log::items_of<log::Run>(blobs_.written(part.runs).value_or(""));
    const std::string all_flipped(blobs_.written(part.flipped).value_or(""));
    std::string_view bytes = blobs_.written(part.bytes).value_or("");
    std::string_view flipped = all_flipped;
    if (flipped.size() != bytes.size()) flipped = {};
    if (runs.empty()) return warn_of_loss("the log lacks it");
    for (const log::Run run : runs) {
      if (run.size > bytes.size()) return warn_of_loss("the log lacks it");
      if (!visit(Run{part.offset + run.offset, bytes.substr(0, run.size),
                     flipped.substr(0, run.size)}))
        return;
      bytes.remove_prefix(run.size);
      if (!flipped.empty()) flipped.remove_prefix(run.size);
    }
  }
}

bool Restorer::put(uint64_t address, std::string_view bytes, Bytes bounds,
                   std::vector<Bytes>* written) {
  const uint64_t at = address - api::to_word(bounds.data());
  if (at > bounds.size() || bytes.size() > bounds.size() - at) {
    warn_of_loss("it lies outside the live allocation");
    return false;
  }
  const Bytes to = bounds.subspan(at, bytes.size());
  bytes.copy(to.data(), to.size());
  // Half of a pointer may have been left as it was, so whole words are looked at.
  const uint64_t lead = std::min<uint64_t>(at, address % sizeof(Word));
  moved_.translate(bounds.subspan(
      at - lead, std::min(bounds.size() - (at - lead), (lead + to.size() + 7) / 8 * 8)));
  if (written) written->push_back(to);
  return true;
}

void Restorer::write(const RecordedWrites& writes, uint64_t first, Bytes bounds,
                     std::vector<Bytes>* written) {
  for_each_run(writes,
               [&](const Run& run) { return put(first + run.offset, run.bytes, bounds, written); });
}

// Each goes to the variable of its name. One that the rebuilt code lacks can no longer be read.
void Restorer::restore_variables(const RecordedWrites& writes, const Pairing& pairing) {
  code::Module* const module = pairing.recorded->module();
  if (!module) return warn_of_loss("the log lacks its code object");
  const Bytes bounds(api::from_word<char*>(pairing.live->cpu_base), pairing.live->size());
  for_each_run(writes, [&](const Run& run) {
    uint64_t offset = run.offset;
    std::string_view bytes = run.bytes;
    for (uint64_t size = 0; !bytes.empty(); offset += size, bytes.remove_prefix(size)) {
      const code::Definition* variable = module->definition_at(offset);
      size = std::min<uint64_t>(bytes.size(),
                                variable ? variable->address + variable->size - offset : 1);
      const std::optional<uint64_t> at = variable ? pairing.live_offset(offset) : std::nullopt;
      if (at && !put(pairing.live->cpu_base + *at, bytes.substr(0, size), bounds, nullptr))
        return false;
    }
    return true;
  });
}

void Restorer::restore_region(const RecordedWrites& writes) {
  const Pairing* pairing = pairs_.of(writes.region);
  // This run has unlocked it sooner. What was written came through a later lock of the same memory.
  if (!pairing && writes.region->kind() == model::RegionKind::locked &&
      pairs_.is_confirmed(writes.region)) {
    return;
  }
  if (!pairing || pairing->live->cpu_base == 0)
    return warn_of_loss("this run has not made its allocation");
  const model::Region& live = *pairing->live;
  if (!may_restore(&live, live.cpu_base, live.size())) return;
  if (analysis::is_rebuilt(*writes.region, live)) return restore_variables(writes, *pairing);
  const auto check = checks_.find(&live);
  std::vector<Bytes>* written = check == checks_.end() ? nullptr : &check->second.restored;
  write(writes, live.cpu_base + pairing->shift, {api::from_word<char*>(live.cpu_base), live.size()},
        written);
  if (written) check->second.digest = digest_of(*written);
}

void Restorer::compare(const RecordedWrites& writes, const std::function<void(const Run&)>& visit) {
  const Pairing* pairing = pairs_.of(writes.region);
  if (pairing && pairing->live->cpu_base != 0 &&
      !analysis::is_rebuilt(*writes.region, *pairing->live))
    restore_some(writes, [&](const Run& run, ByteSet&) { visit(run); });
}

void Restorer::restore_some(const RecordedWrites& writes, const Chooser& choose) {
  const Pairing* pairing = pairs_.of(writes.region);
  if (!pairing || pairing->live->cpu_base == 0 ||
      analysis::is_rebuilt(*writes.region, *pairing->live))
    return restore_region(writes);
  const model::Region& live = *pairing->live;
  if (!may_restore(&live, live.cpu_base, live.size())) return;
  const Bytes bounds(api::from_word<char*>(live.cpu_base), live.size());
  for_each_run(writes, [&](Run run) {
    const uint64_t at = pairing->shift + run.offset;
    if (!live.holds(live.base + at, run.bytes.size())) {
      warn_of_loss("it lies outside the live allocation");
      return false;
    }
    run.live = {bounds.data() + at, run.bytes.size()};
    ByteSet chosen;
    choose(run, chosen);
    chosen.for_each(run.range(), [&](ByteRange part) {
      put(live.cpu_base + pairing->shift + part.begin, run.part(part).bytes, bounds, nullptr);
    });
    return true;
  });
}

void Restorer::restore_first_contents(const RecordedRegion& region) {
  const Pairing* pairing = region.first_contents.empty() ? nullptr : pairs_.of(&region);
  if (!pairing || std::exchange(begun_[&region], pairing->live).lock() == pairing->live) return;
  for (const RecordedWrites* writes : region.first_contents) restore_region(*writes);
}

std::vector<Restorer::StreamWord> Restorer::words_of(const model::Work& live) const {
  std::vector<StreamWord> words;
  for (const code::StreamOperation& write : interpose::words_written_by(live, map_)) {
    const RecordedRegion* const region = pairs_.of(map_.regions().find(write.address).get());
    const Pairing* const pairing = region ? pairs_.of(region) : nullptr;
    if (!pairing) continue;
    const uint64_t offset = write.address - pairing->live->base - pairing->shift;
    words.push_back({region, ByteRange{offset, offset + write.size()}.within({0, region->size()})});
  }
  return words;
}

void Restorer::restore_within(const RecordedWrites& writes, const ByteSet& bytes) {
  const auto may_overlap = [&](const RecordedWrites::Part& part) {
    return bytes.count({part.offset, part.offset + log::kBlobBytes}) != 0;
  };
  if (std::ranges::none_of(writes.parts, may_overlap)) return;
  restore_some(writes, [&](const Run& run, ByteSet& chosen) {
    bytes.for_each(run.range(), [&](ByteRange part) { chosen.add(part); });
  });
}

void Restorer::keep_first_contents_from(const RecordedWork& work,
                                        std::span<const StreamWord> words) {
  if (is_format_1_) return;
  if (work.to.inside && !work.to.inside->first_contents.empty()) {
    const ByteSet destination = work.destination();
    for (const RecordedWrites* writes : work.to.inside->first_contents) {
      if (writes->last_work >= work.number) restore_within(*writes, destination);
    }
  }
  // The CPU may first have touched such a word to watch for the write.
  for (const auto& [region, range] : words) {
    ByteSet bytes;
    bytes.add(range);
    for (const RecordedWrites* writes : region->first_contents) {
      if (work.duration && writes->found_at > work.ended_at) restore_within(*writes, bytes);
    }
  }
}

void Restorer::for_each_range(const RecordedWrites& writes,
                              const std::function<void(ByteRange)>& visit) {
  for (const RecordedWrites::Part& part : writes.parts) {
    for (const auto run : log::items_of<log::Run>(blobs_.written(part.runs).value_or("")))
      visit({part.offset + run.offset, part.offset + run.offset + run.size});
  }
}

void Restorer::read(const RecordedRegion& region, ByteRange range, char* to) const {
  const Pairing* pairing = pairs_.of(&region);
  if (!pairing) return;
  const model::Region& live = *pairing->live;
  const uint64_t at = pairing->shift + range.begin;
  if (live.cpu_base != 0 && live.holds(live.base + at, range.size()) &&
      may_restore(&live, live.cpu_base, live.size())) {
    map_.read(live.base + at, to, range.size());
  }
}

void Restorer::restore(const RecordedWork& work, const std::optional<code::Transfer>& copy) {
  const model::RegionPtr destination = copy ? map_.regions().find(copy->to.address) : nullptr;
  stop_checking(destination.get());
  if (copy) moved_.note_transfer(work, *copy);
  for (const RecordedWrites* writes : work.writes) {
    if (writes->region && !is_format_1_) {
      restore_region(*writes);
    } else if (writes->region) {
      // Work can finish here in another order than it did, and what was found later is newer.
      std::set<size_t>& applied = applied_[writes->region];
      for (auto next = applied.insert(writes->position).first; next != applied.end(); ++next) {
        const bool is_own = std::find(work.writes.begin(), work.writes.end(),
                                      writes->region->writes[*next]) != work.writes.end();
        if (*next == writes->position || !is_own) restore_region(*writes->region->writes[*next]);
      }
    } else if (copy) {
      const uint64_t size = copy->to.span(copy->extent);
      if (destination &&
          (destination->cpu_base == 0 || !destination->holds(copy->to.address, size))) {
        return warn_of_loss("it lies outside the live allocation");
      }
      const uint64_t first = destination
                                 ? destination->cpu_base + (copy->to.address - destination->base)
                                 : copy->to.address;
      if (!may_restore(destination.get(), first, size)) return;
      write(*writes, first, {api::from_word<char*>(first), size}, nullptr);
    }
  }
}

void Restorer::expect_untouched_until_seen(const RecordedWork& work) {
  if (!is_format_1_) return;
  for (const RecordedWrites* writes : work.writes) {
    const Pairing* pairing = pairs_.of(writes->region);
    if (pairing && pairing->live->is_on_host())
      checks_[pairing->live.get()] = {.region = writes->region};
  }
}

void Restorer::note_signal_submitted(Word signal) {
  for (auto& [live, check] : checks_) check.signals.insert(signal);
}

void Restorer::note_signal_seen(std::optional<Word> signal) {
  std::erase_if(checks_, [&](const auto& entry) {
    const Check& check = entry.second;
    if (check.restored.empty() ||
        (signal ? !check.signals.contains(*signal) : check.signals.empty()))
      return false;
    if (digest_of(check.restored) != check.digest) {
      verdicts_.doubt("touched", fmt::format("results may be wrong: the program changed {} while a "
                                             "kernel was using it, and the log cannot "
                                             "tell its writes from the kernel's.",
                                             check.region->name));
    }
    return true;
  });
}

}  // namespace hsarr::replayer
