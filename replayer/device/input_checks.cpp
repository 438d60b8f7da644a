#include "replayer/device/input_checks.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/interpose/live_work.h"
#include "replayer/device/work_text.h"

namespace hsarr::replayer {
namespace {

using model::RegionKind;

// Whether a whole region holds the same in every run. Threads fill their parts of one at their own
// pace, and HIP locks the whole pages around the data that its own kernels move.
bool can_be_compared(const RecordedRegion& region, const RecordedWork& work) {
  const bool is_hips_own = code::is_hip_builtin(work.kernel);
  if (region.kind() == RegionKind::locked && is_hips_own) return false;
  return !region.is_shared || (region.kind() == RegionKind::host && !is_hips_own);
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
  return {{}, {pairing->live->base}, {pairing->live->size()}};
}

std::set<const RecordedWork*> InputChecks::writers_of(const Check& check) const {
  const code::Transfer memory = memory_of(check);
  const uint64_t begin = memory.from.address;
  const uint64_t end = begin + memory.from.span(memory.extent);

  std::set<const RecordedWork*> writers;
  for (const auto& [work, unfinished] : unfinished_) {
    const auto is_here = [&](const RecordedWrites* writes) {
      return writes->region == check.region;
    };
    if ((unfinished.to.address < end && begin < unfinished.to.address + unfinished.span) ||
        std::ranges::any_of(work->writes, is_here)) {
      writers.insert(work);
    }
  }
  return writers;
}

void InputChecks::run(const Check& check) {
  const code::Transfer memory = memory_of(check);
  if (memory.extent.width == 0) return;
  const bool is_of_variables = check.region && check.region->kind() == RegionKind::code;
  if (is_of_variables && !check.live.kernel) return;
  const std::optional<uint64_t> digest =
      is_of_variables ? interpose::digest_of_variables(*check.live.kernel, map_)
                      : interpose::digest_of(memory.from, memory.extent, map_);
  if (digest.value_or(check.digest) == check.digest) return;
  const std::string work = work_text(check.live, map_, pairs_);
  if (verdicts_.suppressions().covers_input(work)) return;
  verdicts_.doubt(
      "inputs", fmt::format("results may be wrong: at call {} ({}), the data in {} is not what was "
                            "recorded. Kernels do not run in a replay, so the results are those of "
                            "the recorded data.",
                            check.recorded->call, work,
                            is_of_variables ? "the kernel's variables"
                            : check.region  ? check.region->name
                                            : "the source"));
}

void InputChecks::submitted(const RecordedWork& recorded, const model::Work& live) {
  for (const auto& [region, digest] : recorded.input_digests) {
    if (region && !can_be_compared(*region, recorded)) continue;
    Check check{&recorded, live, region, digest};
    if (!region) {
      if (!recorded.was_refused) copies_.emplace(&recorded, std::move(check));
      continue;
    }
    check.awaited = writers_of(check);
    check.awaited.empty() ? run(check) : waiting_.push_back(std::move(check));
  }
  if (recorded.was_refused || (recorded.writes.empty() && !live.transfer)) return;
  const code::Transfer transfer = live.transfer.value_or(code::Transfer{});
  unfinished_[&recorded] = {transfer.to, transfer.to.span(transfer.extent)};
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
    if (check->awaited.empty()) run(*check);
    check = check->awaited.empty() ? waiting_.erase(check) : std::next(check);
  }
}

void InputChecks::clear() {
  unfinished_.clear();
  copies_.clear();
  waiting_.clear();
}

}  // namespace hsarr::replayer
