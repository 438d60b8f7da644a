#include "replayer/device/input_checks.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/interpose/live_work.h"
#include "core/model/pointer_words.h"
#include "replayer/device/work_text.h"

namespace hsarr::replayer {
namespace {

using model::RegionKind;

// Whether a whole region holds the same in every run. Threads fill their parts of one at their own
// pace, and HIP locks the whole pages around the data that its own kernels move.
bool can_be_compared(const RecordedRegion& region, const RecordedWork& work) {
  const bool is_hips_own = code::is_hip_builtin(work.kernel);
  if (region.kind() == RegionKind::locked && is_hips_own) return false;
  return !region.is_shared || !region.final_digests.empty() ||
         (region.kind() == RegionKind::host && !is_hips_own);
}

}  // namespace

// As the source of a transfer. It is empty if the region has no live partner of its size.
code::Transfer InputChecks::memory_of(const Check& check) const {
  if (!check.region) return check.live.transfer.value_or(code::Transfer{});
  const Pairing* pairing = pairs_.of(check.region);
  const bool is_code = check.region->kind() == RegionKind::code;
  if (!pairing ||
      (!is_code && (pairing->shift != 0 || pairing->live->size() != check.region->size()))) {
    return {};
  }
  const ByteRange part = check.part.value_or(ByteRange{0, pairing->live->size()});
  return {{}, {pairing->live->base + part.begin}, {part.size()}};
}

std::set<const RecordedWork*> InputChecks::writers_of(const Check& check) const {
  const code::Transfer memory = memory_of(check);
  const uint64_t begin = memory.from.address;
  const uint64_t end = begin + memory.from.span(memory.extent);

  std::set<const RecordedWork*> writers;
  for (const auto& [work, addresses] : unfinished_) {
    const auto is_here = [&](const RecordedWrites* writes) {
      return writes->region == check.region;
    };
    const auto claims_it = [&](const analysis::RecordedClaim& claim) {
      return claim.region == check.region &&
             !claim.range.within(check.part.value_or(kAllBytes)).empty();
    };
    if (addresses.count({begin, end}) != 0 || std::ranges::any_of(work->writes, is_here) ||
        std::ranges::any_of(work->claims, claims_it)) {
      writers.insert(work);
    }
  }
  return writers;
}

// A pointer to an allocation that could not be made at its recorded address is no change of input.
uint64_t InputChecks::digest_with_recorded_addresses(const code::Transfer& memory) const {
  uint64_t digest = 0;
  interpose::digest_of(memory.from, memory.extent, map_, [&](std::string_view live) {
    std::string bytes(live);
    for (size_t at = -memory.from.address % sizeof(Word); at + sizeof(Word) <= bytes.size();
         at += sizeof(Word)) {
      const auto word = api::load<Word>(live.substr(at));
      const RecordedRegion* const recorded =
          model::may_be_an_address(word) ? pairs_.of(map_.regions().find(word).get()) : nullptr;
      if (const Pairing* const pairing = recorded ? pairs_.of(recorded) : nullptr) {
        api::bytes_of(recorded->base + (word - pairing->live->base - pairing->shift))
            .copy(&bytes[at], sizeof(Word));
      }
    }
    digest = interpose::digest_with(digest, bytes);
  });
  return digest;
}

bool InputChecks::differs(const Check& check) const {
  const code::Transfer memory = memory_of(check);
  const bool is_of_variables = check.region && check.region->kind() == RegionKind::code;
  if (memory.extent.width == 0 || (is_of_variables && !check.live.kernel)) return false;
  const std::optional<uint64_t> digest =
      is_of_variables ? interpose::digest_of_variables(*check.live.kernel, map_)
                      : interpose::digest_of(memory.from, memory.extent, map_);
  return digest.value_or(check.digest) != check.digest &&
         (is_of_variables || digest_with_recorded_addresses(memory) != check.digest);
}

void InputChecks::run(const Check& check, bool is_on_time) {
  const bool may_wait =
      check.region && has_final_digests_ && check.region->kind() != RegionKind::code;
  const bool is_proof = !may_wait || (is_on_time && is_in_order());
  const auto suspect = suspects_.find(check.region);
  if ((!is_proof && suspect != suspects_.end() && !suspect->second.empty()) || !differs(check))
    return;
  const std::string work = work_text(check.live, map_, pairs_);
  if (is_proof || verdicts_.suppressions().covers_input(work)) excused_.insert(check.region);
  if (verdicts_.suppressions().covers_input(work)) return;
  std::string message = fmt::format(
      "results may be wrong: at call {} ({}), the data in {} is not what was "
      "recorded. Kernels do not run in a replay, so the results are those of "
      "the recorded data.",
      check.recorded->call, work,
      !check.region                              ? "the source"
      : check.region->kind() == RegionKind::code ? "the kernel's variables"
                                                 : check.region->name);
  if (is_proof) return verdicts_.doubt("inputs", message);
  suspects_[check.region] = std::move(message);
}

void InputChecks::end_region(const RecordedRegion& region) {
  const auto suspect = suspects_.extract(&region);
  if ((!suspect && !region.was_skimmed) || !excused_.insert(&region).second) return;
  const auto has_changed = [&](const analysis::RecordedDigest& last) {
    return differs({nullptr, {}, &region, last.digest, last.range});
  };
  if (std::ranges::none_of(region.final_digests, has_changed)) return;
  verdicts_.doubt("inputs",
                  suspect && !suspect.mapped().empty()
                      ? suspect.mapped()
                      : fmt::format("results may be wrong: as its use ends, the data in {} is not "
                                    "what was recorded. Either the program has put other data "
                                    "there, or its writes were taken for a kernel's.",
                                    region.name));
}

void InputChecks::submitted(const RecordedWork& recorded, const model::Work& live) {
  const auto add = [&](Check check) {
    if (!can_be_compared(*check.region, recorded)) return;
    check.awaited = writers_of(check);
    check.awaited.empty() ? run(check) : waiting_.push_back(std::move(check));
  };
  for (const auto& [region, digest] : recorded.input_digests) {
    if (region) {
      add({&recorded, live, region, digest});
    } else if (!recorded.was_refused) {
      copies_.emplace(&recorded, Check{&recorded, live, nullptr, digest});
    }
  }
  for (const auto& [region, range, digest] : recorded.partial_digests)
    add({&recorded, live, region, digest, range});
  ByteSet addresses;
  if (const auto& transfer = live.transfer)
    addresses.add(
        {transfer->to.address, transfer->to.address + transfer->to.span(transfer->extent)});
  for (const code::StreamOperation& word : interpose::words_written_by(live, map_))
    addresses.add({word.address, word.address + word.size()});
  if (!recorded.was_refused && (recorded.has_results() || !addresses.empty()))
    unfinished_[&recorded] = std::move(addresses);
}

// A kernel that did not wait for that work cannot have relied on what the memory held.
void InputChecks::started(const RecordedWork& recorded) {
  if (const auto copy = copies_.extract(&recorded)) run(copy.mapped());
  std::erase_if(waiting_, [&](const Check& check) { return check.recorded == &recorded; });
}

void InputChecks::finished(const RecordedWork& recorded) {
  unfinished_.erase(&recorded);
  for (auto check = waiting_.begin(); check != waiting_.end();) {
    check->awaited.erase(&recorded);
    if (check->awaited.empty()) run(*check, false);
    check = check->awaited.empty() ? waiting_.erase(check) : std::next(check);
  }
}

void InputChecks::clear() {
  unfinished_.clear();
  copies_.clear();
  waiting_.clear();
}

}  // namespace hsarr::replayer
