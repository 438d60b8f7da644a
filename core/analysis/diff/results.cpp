#include "core/analysis/diff/results.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/analysis/work/work_text.h"

namespace hsarr::analysis {
namespace {

namespace event = log::event;

// One part of a result, laid out from a whole word before its first byte.
struct Stretch {
  Stretch(const RecordedWrites::Part& part, Input& input) : start(part.offset / 8 * 8) {
    const std::string data(input.blobs().written(part.bytes).value_or(""));
    size_t used = 0;
    for (const auto run : log::items_of<log::Run>(input.blobs().written(part.runs).value_or(""))) {
      const uint64_t at = part.offset - start + run.offset;
      if (run.size > data.size() - used || at + run.size > log::kBlobBytes + 8) break;
      bytes.resize(std::max<size_t>(bytes.size(), (at + run.size + 7) / 8 * 8));
      mask.resize(bytes.size());
      data.copy(&bytes[at], run.size, std::exchange(used, used + run.size));
      std::fill_n(&mask[at], run.size, '\xff');
    }
  }

  static Word word_at(std::string_view text, uint64_t at) {
    return api::load<Word>(text.substr(at));
  }

  uint64_t start;
  std::string bytes;
  std::string mask;  // all ones where a byte was written
};

struct ChangedWord {
  uint64_t offset;
  Both<int32_t> values;
  bool may_be_an_address;
};

// The first that is surely no address; failing that, the first that may be half of one.
std::optional<ChangedWord> first_change(const Stretch& a, const Stretch& b) {
  std::optional<ChangedWord> doubtful;
  const uint64_t end = std::min(a.start + a.bytes.size(), b.start + b.bytes.size());
  for (uint64_t at = std::max(a.start, b.start); at < end; at += sizeof(Word)) {
    const Word mask =
        Stretch::word_at(a.mask, at - a.start) & Stretch::word_at(b.mask, at - b.start);
    const Word x = Stretch::word_at(a.bytes, at - a.start) & mask;
    const Word y = Stretch::word_at(b.bytes, at - b.start) & mask;
    if (x == y || (looks_like_a_pointer(x) && looks_like_a_pointer(y))) continue;
    const int shift = static_cast<uint32_t>(x ^ y) == 0 ? 32 : 0;
    const ChangedWord changed{at + shift / 8,
                              {static_cast<int32_t>(x >> shift), static_cast<int32_t>(y >> shift)},
                              mask == UINT32_MAX && (x ^ y) % 4096 == 0};
    if (!changed.may_be_an_address) return changed;
    if (!doubtful) doubtful = changed;
  }
  return doubtful;
}

std::optional<uint64_t> digest_of_source(const RecordedWork& work) {
  for (const auto& [region, digest] : work.input_digests) {
    if (!region) return digest;
  }
  return std::nullopt;
}

}  // namespace

std::optional<WorkResult> ResultCollector::add(const log::Record& record) {
  std::optional<WorkResult> finished;
  if (const auto open = open_.find(record.thread);
      open != open_.end() && !record.as<event::Gap>() && !record.as<event::Flipped>()) {
    if (const auto write = record.as<event::Write>()) {
      open->second.parts.push_back(
          {write->offset, std::string(write->runs), std::string(write->bytes)});
    } else {
      finished = std::move(open_.extract(open).mapped());
    }
  }
  if (const auto writers = record.as<event::Writers>()) {
    const auto numbers = log::items_of<uint64_t>(writers->works);
    const auto work = numbers.size() == 1 ? recent_.find(numbers[0]) : recent_.end();
    if (work != recent_.end() && (writers->region == 0 || work->second->is_over))
      begin_result(work->second, writers->region, record.thread);
  } else if (const auto changes = record.as<event::Changes>()) {
    if (const auto work = recent_.find(changes->work); work != recent_.end())
      begin_result(work->second, changes->region, record.thread);
  } else if (const auto time = record.as<event::WorkTime>()) {
    for (const uint64_t number : log::items_of<uint64_t>(time->works)) {
      const auto work = recent_.find(number);
      if (work != recent_.end()) work->second->is_over = true;
    }
  } else if (const auto late = record.as<event::LateSource>();
             late && recent_.contains(late->work)) {
    recent_[late->work]->work.replace_source_digest(late->digest);
  } else if (const auto start = record.as<event::RegionStart>()) {
    const bool is_on_device = start->kind == model::RegionKind::device;
    const bool was_freed =
        start->base < highest_freed_ && start->base + start->size > lowest_freed_;
    uses_[start->base] = {start->size, is_on_device, is_on_device && was_freed};
  } else if (const auto end = record.as<event::RegionEnd>()) {
    if (const auto use = uses_.extract(end->base); use && use.mapped().is_on_device) {
      lowest_freed_ = std::min(lowest_freed_, use.key());
      highest_freed_ = std::max(highest_freed_, use.key() + use.mapped().size);
    }
  }
  return finished;
}

void ResultCollector::begin_result(const WorkPtr& work, uint64_t region, uint32_t thread) {
  if (region == 0) {
    open_[thread] = {work, WorkResult::kDestination, work->has_steady_source};
  } else if (const auto use = uses_.find(region);
             use != uses_.end() && use->second.latest == work && !use->second.is_shared) {
    open_[thread] = {work, use->second.argument, !use->second.may_hold_leftovers};
  }
}

ResultCollector::Use* ResultCollector::note_use(const RecordedRegion* region, const WorkPtr& work,
                                                int64_t argument) {
  const auto found = region ? uses_.find(region->base) : uses_.end();
  if (found == uses_.end()) return nullptr;
  Use& use = found->second;
  use.is_shared |= use.latest && use.latest->work.author != work->work.author;
  if (std::exchange(use.latest, work) != work) use.argument = argument;
  return &use;
}

void ResultCollector::add_work(const WorkPtr& kept) {
  const RecordedWork& work = kept->work;
  // What finished work wrote is in the log before any more work is.
  if (recent_.size() >= forget_at_) {
    std::erase_if(recent_, [](const auto& entry) { return entry.second->is_over; });
    forget_at_ = 2 * recent_.size() + 1024;
  }
  recent_.emplace_hint(recent_.end(), work.number, kept);
  for (const auto& [offset, pointer] : work.pointers) note_use(pointer.region(), kept, offset);
  if (!work.transfer) return;
  const Use* from = note_use(work.from.inside, kept, WorkResult::kDestination);
  Use* to = note_use(work.to.inside, kept, WorkResult::kDestination);
  // The main thread usually reads what others wrote only after it has joined them.
  kept->has_steady_source =
      !from || !(from->may_hold_leftovers || (from->is_shared && work.author != "main"));
  if (!to || !to->is_on_device) return;
  const code::Box& extent = work.transfer->extent;
  if (extent.width * extent.height * extent.depth >= to->size) to->may_hold_leftovers = false;
  to->may_hold_leftovers |= from && from->may_hold_leftovers;
}

std::vector<WorkResult> ResultCollector::take_rest() {
  std::vector<WorkResult> rest;
  for (auto& [thread, result] : std::exchange(open_, {})) rest.push_back(std::move(result));
  return rest;
}

std::optional<Difference> compare_sent_data(const KeptWork& a, const KeptWork& b) {
  const std::optional<uint64_t> first = digest_of_source(a.work);
  const std::optional<uint64_t> second = digest_of_source(b.work);
  if (!first || !second || first == second) return std::nullopt;
  return Difference{"data",
                    {a.side(), b.side()},
                    FieldDifference{"the hash of the data sent", fmt::format("{:016x}", *first),
                                    fmt::format("{:016x}", *second)},
                    a.work.source_has_no_addresses && b.work.source_has_no_addresses};
}

std::optional<Difference> compare_results(const WorkResult& a, Input& first, const WorkResult& b,
                                          Input& second) {
  std::optional<ChangedWord> change;
  for (const RecordedWrites::Part& own : a.parts) {
    if (change && !change->may_be_an_address) break;
    const auto is_equal = [&](const RecordedWrites::Part& part) {
      return part.offset == own.offset && part.runs == own.runs && part.bytes == own.bytes;
    };
    if (std::ranges::any_of(b.parts, is_equal)) continue;
    const Stretch stretch(own, first);
    for (const RecordedWrites::Part& other : b.parts) {
      const uint64_t apart =
          std::max(own.offset, other.offset) - std::min(own.offset, other.offset);
      if (apart >= log::kBlobBytes || (change && !change->may_be_an_address)) continue;
      if (auto found = first_change(stretch, Stretch(other, second))) change = found;
    }
  }
  if (!change) return std::nullopt;
  const auto pointer = a.work->work.pointers.find(a.argument);
  const std::string place =
      pointer == a.work->work.pointers.end() ? "the copy" : pointer->second.region()->name;
  return Difference{
      "data",
      {a.work->side(), b.work->side()},
      FieldDifference{fmt::format("the result at byte {} of {}", change->offset, place),
                      value_text(api::bytes_of(change->values[0])),
                      value_text(api::bytes_of(change->values[1]))},
      a.is_steady && b.is_steady && !change->may_be_an_address};
}

}  // namespace hsarr::analysis
