#include "replayer/device/work_queue.h"

#include <algorithm>

namespace hsarr::replayer {

WorkQueue::WorkQueue(DeviceLog& log) : size_(log.works().size()), is_threaded_(log.is_threaded()) {
  for (const RecordedWork& work : log.works()) {
    const RecordedRegion* subject = work.subject();
    const std::string_view maker =
        subject ? std::string_view(subject->identity.lineage) : work.author;
    has_plain_rings_ |= work.plainly_rung_queue != 0;
    lanes_[work.plainly_rung_queue != 0 ? LaneKey{{}, {}, work.plainly_rung_queue}
                                        : LaneKey{work.author, maker, 0}]
        .push_back(&work);
  }
}

template <class Filter>
std::optional<WorkQueue::Match> WorkQueue::take_if(const Filter& is_candidate,
                                                   const Compare& compare, bool may_pair_again) {
  std::vector<decltype(lanes_)::iterator> candidates;
  for (auto lane = lanes_.begin(); lane != lanes_.end(); ++lane) {
    if (is_candidate(*lane->second.front())) candidates.push_back(lane);
  }
  std::sort(candidates.begin(), candidates.end(),
            [](auto a, auto b) { return a->second.front()->number < b->second.front()->number; });
  for (const auto lane : candidates) {
    Match match{*lane->second.front(), compare(*lane->second.front(), may_pair_again)};
    if (match.comparison.difference()) continue;
    lane->second.pop_front();
    if (lane->second.empty()) lanes_.erase(lane);
    --size_;
    return match;
  }
  return std::nullopt;
}

std::optional<WorkQueue::Match> WorkQueue::take_own(std::string_view thread,
                                                    const Compare& compare) {
  std::optional<Match> match =
      take_if([&](const RecordedWork& work) { return work.author == thread; }, compare, false);
  const RecordedRegion* subject = match ? match->work.subject() : nullptr;
  if (subject && subject->identity.lineage == thread && !is_taken(thread)) taken_.emplace(thread);
  return match;
}

std::optional<WorkQueue::Match> WorkQueue::take_plainly_rung(const Compare& compare) {
  if (!has_plain_rings_) return std::nullopt;
  return take_if([](const RecordedWork& work) { return work.plainly_rung_queue != 0; }, compare,
                 false);
}

std::optional<WorkQueue::Match> WorkQueue::take(std::string_view thread, const Compare& compare) {
  if (std::optional<Match> match = take_own(thread, compare)) return match;
  if (std::optional<Match> match = take_plainly_rung(compare)) return match;
  if (!is_threaded_) return std::nullopt;
  const auto is_a_workers = [&](const RecordedWork& work) {
    return work.subject() && work.subject()->identity.lineage != work.author && !is_taken(thread);
  };
  if (std::optional<Match> match = take_if(is_a_workers, compare, false)) return match;
  const auto is_own = [&](const RecordedWork& work) { return work.author == thread; };
  if (std::optional<Match> match = take_if(is_own, compare, true)) return match;
  return take_if([](const RecordedWork& work) { return !work.has_results(); }, compare, true);
}

void WorkQueue::drop_cpu_copies() {
  for (auto& [key, lane] : lanes_)
    size_ -= std::erase_if(lane, [](const RecordedWork* work) { return work->is_cpu_copy; });
  std::erase_if(lanes_, [](const auto& entry) { return entry.second.empty(); });
}

std::vector<std::string_view> WorkQueue::free_threads() const {
  std::map<uint64_t, std::string_view> by_number;
  for (const auto& [key, lane] : lanes_) {
    if (!is_taken(lane.front()->author)) by_number[lane.front()->number] = lane.front()->author;
  }
  std::vector<std::string_view> threads;
  for (const auto& [number, thread] : by_number) {
    if (std::ranges::count(threads, thread) == 0) threads.push_back(thread);
  }
  return threads;
}

const RecordedWork* WorkQueue::next_of(std::optional<std::string_view> thread) const {
  const RecordedWork* next = nullptr;
  for (const auto& [key, lane] : lanes_) {
    const RecordedWork* work = lane.front();
    if ((!thread || work->author == thread) && (!next || work->number < next->number)) next = work;
  }
  return next;
}

}  // namespace hsarr::replayer
