#include "replayer/device/restorer.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/log/reader.h"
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

Restorer::Restorer(const std::string& log_path, std::map<log::Hash, log::Position> blobs,
                   const interpose::DeviceMap& map, const RegionPairs& pairs, Verdicts& verdicts)
    : blobs_(std::move(blobs)), map_(map), pairs_(pairs), verdicts_(verdicts) {
  if (!blobs_.empty()) stream_.emplace(log_path);
}

void Restorer::warn_of_loss(std::string_view cause) {
  verdicts_.warn(std::string(cause),
                 fmt::format("results may be wrong: some memory that a device wrote "
                             "could not be restored, because {}.",
                             cause));
}

std::optional<std::string_view> Restorer::load(const std::string& stored) {
  if (stored.empty()) return std::nullopt;
  const std::string_view rest = std::string_view(stored).substr(1);
  if (stored[0] == log::kInline) return rest;
  const auto blob = blobs_.find(api::load<log::Hash>(rest));
  if (blob == blobs_.end()) return std::nullopt;
  return log::read_blob(*stream_, blob->second, blob->first, message_);
}

void Restorer::write(const RecordedWrites& writes, uint64_t first, Bytes bounds,
                     std::vector<Bytes>* written) {
  for (const RecordedWrites::Part& part : writes.parts) {
    const auto runs = log::items_of<log::Run>(load(part.runs).value_or(""));
    std::string_view bytes = load(part.bytes).value_or("");
    if (runs.empty()) return warn_of_loss("the log lacks it");
    for (const log::Run run : runs) {
      if (run.size > bytes.size()) return warn_of_loss("the log lacks it");
      const uint64_t at = first + part.offset + run.offset - api::to_word(bounds.data());
      if (at > bounds.size() || run.size > bounds.size() - at) {
        return warn_of_loss("it lies outside the live allocation");
      }
      const Bytes to = bounds.subspan(at, run.size);
      bytes.copy(to.data(), to.size());
      bytes.remove_prefix(run.size);
      // Half of a pointer may have been left as it was, so whole words are looked at.
      const uint64_t lead = std::min<uint64_t>(at, api::to_word(to.data()) % sizeof(Word));
      translate_pointers(bounds.subspan(
          at - lead, std::min(bounds.size() - (at - lead), (lead + run.size + 7) / 8 * 8)));
      if (written) written->push_back(to);
    }
  }
}

void Restorer::translate_pointers(Bytes bytes) {
  const std::map<uint64_t, Pairing>& displaced = pairs_.displaced();
  if (displaced.empty()) return;
  const uint64_t lowest = displaced.begin()->first;
  const uint64_t range =
      displaced.rbegin()->first + displaced.rbegin()->second.recorded->size() - lowest;
  for (size_t at = -api::to_word(bytes.data()) % sizeof(Word); at + sizeof(Word) <= bytes.size();
       at += sizeof(Word)) {
    const auto word = api::load<Word>({&bytes[at], sizeof(Word)});
    if (word - lowest >= range) continue;
    const Pairing& pairing = std::prev(displaced.upper_bound(word))->second;
    if (!pairing.recorded->holds(word) || map_.regions().find(word)) continue;
    api::bytes_of(pairing.live_address(word - pairing.recorded->base))
        .copy(&bytes[at], sizeof(Word));
    verdicts_.warn(
        "translated",
        fmt::format("restored data has a word that points into {}, which lies elsewhere in this "
                    "run, so it was "
                    "translated. If it was a number and not a pointer, results are wrong.",
                    pairing.recorded->name));
  }
}

void Restorer::restore_region(const RecordedWrites& writes) {
  const Pairing* pairing = pairs_.of(writes.region);
  if (!pairing || pairing->live->cpu_base == 0)
    return warn_of_loss("this run has not made its allocation");
  const model::Region& live = *pairing->live;
  if (!may_restore(&live, live.cpu_base, live.size())) return;
  const auto check = checks_.find(&live);
  std::vector<Bytes>* written = check == checks_.end() ? nullptr : &check->second.restored;
  write(writes, live.cpu_base + pairing->shift, {api::from_word<char*>(live.cpu_base), live.size()},
        written);
  if (written) check->second.digest = digest_of(*written);
}

void Restorer::restore_leftovers(const RecordedRegion& region) {
  if (region.leftovers) restore_region(*region.leftovers);
}

void Restorer::restore(const RecordedWork& work, const std::optional<code::Transfer>& copy) {
  const model::RegionPtr destination = copy ? map_.regions().find(copy->to.address) : nullptr;
  stop_checking(destination.get());
  for (const RecordedWrites* writes : work.writes) {
    if (writes->region) {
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
      verdicts_.warn("touched", fmt::format("results may be wrong: the program changed {} while a "
                                            "kernel was using it, and the log cannot "
                                            "tell its writes from the kernel's.",
                                            check.region->name));
    }
    return true;
  });
}

}  // namespace hsarr::replayer
