#include "recorder/device/completions.h"

#include <algorithm>

#include "core/log/short_forms.h"

namespace hsarr::recorder {
namespace {

using api::Function;

const amd_signal_t& signal_at(Word handle) { return *api::from_word<const amd_signal_t*>(handle); }

int64_t value_of(Word signal) {
  return __atomic_load_n(&signal_at(signal).value, __ATOMIC_ACQUIRE);
}

bool is_over(const Completions::Batch& batch) {
  const int64_t value = value_of(batch.signal);
  return value <= batch.threshold || (batch.is_over_at_zero && value <= 0);
}

auto first_after(RecycledVector<Completions::Piece>& works, uint64_t slot) {
  return std::ranges::upper_bound(works, slot, {}, &Completions::Piece::slot);
}

// Copy engines, and packets without the barrier bit, can pass one another. This many unfinished
// batches are looked past.
constexpr int kMostPassed = 16;

}  // namespace

RecycledVector<Completions::Piece>& Completions::works_around(Place place, Lane& lane) {
  const auto later = place.queue == 0 ? signalled_.end() : signalled_.upper_bound(place);
  return later != signalled_.end() && later->first.queue == place.queue ? later->second.works
                                                                        : lane.works;
}

void Completions::note_passed(Place place) {
  uint64_t& slot = lanes_[place.queue].passed;
  slot = std::max(slot, place.slot);
}

bool Completions::is_passed(Place place) const {
  const auto lane = lanes_.find(place.queue);
  return lane != lanes_.end() && place.slot < lane->second.passed;
}

void Completions::add_work(Place place, uint64_t number, uint64_t now) {
  RecycledVector<Piece>& works = works_around(place, lanes_[place.queue]);
  const bool is_last = works.empty() || works.back().slot <= place.slot;
  works.insert(is_last ? works.end() : first_after(works, place.slot), {number, now, place.slot});
}

void Completions::add_dependency(Word queue, Word signal) {
  if (by_signal_.contains(signal)) lanes_[queue].awaited.push_back(signal);
}

void Completions::add_signal(Place place, const Closer& closer) {
  const Word signal = closer.signal;
  const int64_t value = value_of(signal);
  const bool is_taken = closer.is_taken();
  if (is_taken && closer.follows_the_rest && value <= 0) note_passed(place);
  Lane& lane = lanes_[place.queue];
  RecycledVector<Piece>& works = works_around(place, lane);
  const auto end = first_after(works, place.slot);
  // A barrier with no work before it counts too: another thread may yet ring for an earlier slot.
  if (end == works.begin() && value <= 0 && lane.awaited.empty() && !by_signal_.contains(signal))
    return;

  const Word queue = place.queue;
  if (queue == 0) place.slot = ++copies_;
  // A queue that was destroyed and made again starts from the same slots.
  auto added = signalled_.try_emplace(place);
  while (!added.second) added = signalled_.try_emplace({queue, ++place.slot});
  Batch& batch = added.first->second;
  batch.queue = queue;
  batch.signal = signal;
  batch.signal_is_last_works = closer.is_last_work;
  batch.follows_the_rest = closer.follows_the_rest;
  batch.awaited.swap(lane.awaited);
  if (end == works.end()) {
    batch.works.swap(works);
  } else {
    batch.works.assign(works.begin(), end);
    works.erase(works.begin(), end);
  }
  Sharers& all = by_signal_[signal];
  all.lowest = static_cast<int64_t>(static_cast<uint64_t>(std::min(value, all.lowest)) - 1);
  // A dispatch may be taken as it starts, but a barrier only when it is over.
  batch.threshold = is_taken && !closer.is_last_work ? INT64_MAX : all.lowest;
  batch.is_over_at_zero = value > 0 || is_taken;
  batch.stale_end_time = signal_at(signal).end_ts;
  // The later packets of its queue count a shared signal down after it does.
  for (auto other = all.places.lower_bound({place.queue, UINT64_MAX});
       other != all.places.begin() && *--other > place && batch.threshold != INT64_MAX;) {
    std::swap(signalled_.at(*other).threshold, batch.threshold);
  }
  all.places.insert(place);
  settled();
}

void Completions::shift(Word signal, int64_t by) {
  const auto sharers = by_signal_.find(signal);
  if (sharers == by_signal_.end()) return;
  sharers->second.lowest += by;
  for (const Place place : sharers->second.places) {
    int64_t& threshold = signalled_.at(place).threshold;
    if (threshold != INT64_MAX) threshold += by;
  }
}

template <class Visit>
void Completions::for_each_finished(Word seen, const Visit& visit) const {
  // A few are all looked at below.
  const auto sharers = signalled_.size() > kMostPassed ? by_signal_.find(seen) : by_signal_.end();
  if (sharers != by_signal_.end()) {
    int passed = 0;
    for (const Place place : sharers->second.places) {
      if (is_over(signalled_.at(place)) ? !visit(place) : ++passed > kMostPassed) break;
    }
  }
  int passed = 0;
  Word queue = 0;
  for (auto batch = signalled_.begin(); batch != signalled_.end();) {
    if (std::exchange(queue, batch->first.queue) != batch->first.queue) passed = 0;
    if (is_over(batch->second)) {
      if (!visit(batch->first)) return;
    } else if (seen != kAnySignal && ++passed > kMostPassed) {
      batch = signalled_.upper_bound({queue, UINT64_MAX});
      continue;
    }
    ++batch;
  }
}

bool Completions::has_finished(Word seen) const {
  bool found = false;
  for_each_finished(seen, [&](Place) { return !(found = true); });
  return found;
}

void Completions::take(Batches::iterator batch, RecycledVector<Batch>& taken) {
  const auto sharers = by_signal_.find(batch->second.signal);
  if (sharers->second.places.size() == 1) {
    by_signal_.erase(sharers);
  } else {
    sharers->second.places.erase(batch->first);
  }
  taken.push_back(std::move(batch->second));
  signalled_.erase(batch);
}

RecycledVector<Completions::Batch> Completions::take_finished(Word seen) {
  RecycledVector<Batch> finished;
  RecycledVector<Place> places;
  RecycledVector<Word> other_signals;
  // The queues are looked at again after every find, so that no batch is seen to be over while one
  // before it is not.
  while (!signalled_.empty()) {
    places.clear();
    for_each_finished(other_signals.empty() ? seen : other_signals.back(), [&](Place place) {
      places.push_back(place);
      return true;
    });
    if (places.empty() && other_signals.empty()) break;
    if (places.empty()) other_signals.pop_back();
    if (places.size() > 1) std::ranges::sort(places);
    const size_t first = finished.size();
    for (const Place place : places) {
      const auto batch = signalled_.find(place);
      if (batch == signalled_.end()) continue;
      if (batch->second.follows_the_rest) {
        note_passed(place);
        for (auto oldest = signalled_.lower_bound({place.queue, 0}); oldest != batch;)
          take(oldest++, finished);
      }
      take(batch, finished);
    }
    for (const Batch& batch : std::span(finished).subspan(first))
      other_signals.insert(other_signals.end(), batch.awaited.begin(), batch.awaited.end());
  }
  return finished;
}

RecycledVector<Completions::Batch> Completions::take_all_of(Word signal) {
  RecycledVector<Batch> taken;
  while (by_signal_.contains(signal))
    take(signalled_.find(*by_signal_.at(signal).places.begin()), taken);
  return taken;
}

RecycledVector<Completions::Batch> Completions::take_if(const Picker& is_picked) {
  RecycledVector<Batch> taken;
  for (auto next = signalled_.begin(); next != signalled_.end();) {
    if (const auto batch = next++; is_picked(batch->second)) take(batch, taken);
  }
  for (auto& [queue, lane] : lanes_) {
    Batch batch{std::exchange(lane.works, {}), queue};
    if (!batch.works.empty() && is_picked(batch)) {
      taken.push_back(std::move(batch));
    } else {
      lane.works = std::move(batch.works);
    }
    // The next queue at that address counts from 0 again.
    if (is_picked({.queue = queue})) lane.passed = 0;
  }
  return taken;
}

Completions::Batch Completions::take_copies_at_once() {
  return {std::exchange(lanes_[0].works, {})};
}

// Reading that clock is a request to the driver. The two drift apart by far less than a microsecond
// in this time.
const Stopwatch::Reading& Stopwatch::recent_reading(uint64_t now) {
  constexpr uint64_t kLongestUse = 1'000'000;
  if (reading_.frequency != 0 && now < reading_.time + kLongestUse) return reading_;
  const interpose::FunctionTable& runtime = facts_.unpatched();
  reading_ = {now};
  runtime(Function::hsa_system_get_info, HSA_SYSTEM_INFO_TIMESTAMP, &reading_.ticks);
  runtime(Function::hsa_system_get_info, HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &reading_.frequency);
  return reading_;
}

// In the log's time.
std::optional<Stopwatch::Times> Stopwatch::profiled_times(const Completions::Batch& batch,
                                                          uint64_t now) {
  if (batch.signal == 0) return std::nullopt;
  const interpose::FunctionTable& runtime = facts_.unpatched();
  Times ticks{};
  if (batch.queue == 0) {
    if (runtime(Function::hsa_amd_profiling_get_async_copy_time, batch.signal, &ticks))
      return std::nullopt;
  } else if (signal_at(batch.signal).end_ts == batch.stale_end_time ||
             runtime(Function::hsa_amd_profiling_get_dispatch_time, queues_[batch.queue].agent,
                     batch.signal, &ticks)) {
    return std::nullopt;
  }
  const Reading& reading = recent_reading(now);
  if (ticks.start == 0 || ticks.end < ticks.start || reading.frequency == 0) return std::nullopt;
  const auto nanoseconds = [&](uint64_t span) {
    return static_cast<uint64_t>(__uint128_t{span} * 1'000'000'000 / reading.frequency);
  };
  const uint64_t end =
      ticks.end > reading.ticks
          ? std::min(now, reading.time + nanoseconds(ticks.end - reading.ticks))
          : reading.time - std::min(reading.time, nanoseconds(reading.ticks - ticks.end));
  return Times{end - std::min(end, nanoseconds(ticks.end - ticks.start)), end};
}

void Stopwatch::log_durations(const Completions::Batch& batch, uint64_t end, bool is_signal_in_use,
                              log::ThreadWriter& writer) {
  size_t unmeasured = batch.works.size();
  if (unmeasured == 0) return;
  Queue& queue = queues_[batch.queue];
  const uint64_t free_at = batch.queue != 0 ? queue.free_at : 0;
  const std::optional<Times> times = is_signal_in_use ? std::nullopt : profiled_times(batch, end);
  queue.free_at = times ? times->end : end;
  const uint64_t seen = end;
  if (times) end = times->start;
  if (times && batch.signal_is_last_works) {
    const uint64_t number = batch.works[--unmeasured].number;
    writer.add_event_at(
        seen, log::event::WorkTime{times->end - times->start, true, api::bytes_of(number)});
  }
  if (unmeasured == 0) return;
  uint64_t each = UINT64_MAX;
  RecycledVector<uint64_t> numbers;
  numbers.reserve(unmeasured);
  for (size_t i = 0; i < unmeasured; ++i) {
    const uint64_t start = std::min(end, std::max(batch.works[i].submitted, free_at));
    each = std::min(each, (end - start) / (unmeasured - i));
    numbers.push_back(batch.works[i].number);
  }
  log::add_work_times(writer, seen, each, numbers);
}

}  // namespace hsarr::recorder
