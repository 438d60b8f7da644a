#include "recorder/device/completions.h"

#include <algorithm>

namespace hsarr::recorder {
namespace {

const amd_signal_t& signal_at(Word handle) { return *api::from_word<const amd_signal_t*>(handle); }

int64_t value_of(Word signal) {
  return __atomic_load_n(&signal_at(signal).value, __ATOMIC_ACQUIRE);
}

template <class T>
void move_front(std::vector<T>& from, std::ptrdiff_t count, std::vector<T>& to) {
  if (count == std::ssize(from)) return to.swap(from);
  to.assign(std::make_move_iterator(from.begin()), std::make_move_iterator(from.begin() + count));
  from.erase(from.begin(), from.begin() + count);
}

std::ptrdiff_t works_up_to(const Completions::Batch& batch, uint64_t slot) {
  return std::ranges::upper_bound(batch.slots, slot) - batch.slots.begin();
}

}  // namespace

std::list<Completions::Batch>::iterator Completions::batch_after(Place place) {
  auto found = signalled_.end();
  for (auto batch = found; place.queue != 0 && batch != signalled_.begin();) {
    if ((--batch)->queue != place.queue) continue;
    if (batch->signals_slot <= place.slot) break;
    found = batch;
  }
  return found;
}

void Completions::add_work(Place place, MemoryWatch::Pending work, uint64_t now) {
  const auto later = batch_after(place);
  Batch& batch = later != signalled_.end() ? *later : open_[place.queue];
  const std::ptrdiff_t at = works_up_to(batch, place.slot);
  batch.queue = place.queue;
  batch.works.insert(batch.works.begin() + at, std::move(work));
  batch.submitted.insert(batch.submitted.begin() + at, now);
  batch.slots.insert(batch.slots.begin() + at, place.slot);
}

void Completions::add_signal(Place place, Word signal, bool is_last_works, bool may_be_over) {
  const int64_t value = value_of(signal);
  int64_t before = value;
  bool is_shared = false;
  for (const Batch& earlier : signalled_) {
    if (earlier.signal != signal) continue;
    before = std::min(before, earlier.threshold);
    is_shared = true;
  }
  const auto later = batch_after(place);
  const auto open = open_.find(place.queue);
  Batch* const holder = later != signalled_.end() ? &*later
                        : open != open_.end()     ? &open->second
                                                  : nullptr;
  const std::ptrdiff_t count = holder ? works_up_to(*holder, place.slot) : 0;
  // A barrier with no work before it still takes its turn at a signal that several packets share.
  if (count == 0 && !is_shared && value <= 1) return;
  Batch& batch = *signalled_.emplace(later);
  if (holder) {
    move_front(holder->works, count, batch.works);
    move_front(holder->submitted, count, batch.submitted);
    move_front(holder->slots, count, batch.slots);
  }
  if (open != open_.end() && open->second.works.empty()) open_.erase(open);
  batch.queue = place.queue;
  batch.signals_slot = place.slot;
  batch.signal = signal;
  batch.signal_is_last_works = is_last_works;
  batch.threshold = static_cast<int64_t>(static_cast<uint64_t>(before) - 1);
  batch.is_over_at_zero = value > 0 || may_be_over;
  batch.stale_end_time = signal_at(signal).end_ts;
  // The later packets of its queue count a shared signal down after it does.
  for (auto other = signalled_.end(); other != later;) {
    if ((--other)->queue == place.queue && other->signal == signal)
      std::swap(other->threshold, batch.threshold);
  }
  settled();
}

void Completions::shift(Word signal, int64_t by) {
  for (Batch& batch : signalled_) {
    if (batch.signal == signal) batch.threshold += by;
  }
}

std::vector<Completions::Batch> Completions::take_finished(
    const std::function<bool(const Batch&)>& is_over) {
  std::vector<Batch> finished;
  // From the latest back, so that no batch is seen to be over while one that it waited for is not.
  for (auto batch = signalled_.end(); batch != signalled_.begin();) {
    const int64_t value = value_of((--batch)->signal);
    if (value <= batch->threshold || (batch->is_over_at_zero && value <= 0) ||
        (is_over && is_over(*batch))) {
      finished.push_back(std::move(*batch));
      batch = signalled_.erase(batch);
    }
  }
  std::reverse(finished.begin(), finished.end());
  for (auto batch = open_.begin(); is_over && batch != open_.end();) {
    if (is_over(batch->second)) {
      finished.push_back(std::move(open_.extract(batch++).mapped()));
    } else {
      ++batch;
    }
  }
  return finished;
}

// In the log's time.
std::optional<Stopwatch::Times> Stopwatch::profiled_times(const Completions::Batch& batch,
                                                          uint64_t now) {
  if (batch.signal == 0) return std::nullopt;
  const interpose::FunctionTable& runtime = facts_.unpatched();
  Times ticks{};
  uint64_t ticks_now = 0;
  uint64_t frequency = 0;
  if (batch.queue == 0) {
    if (runtime(Function::hsa_amd_profiling_get_async_copy_time, batch.signal, &ticks))
      return std::nullopt;
  } else if (signal_at(batch.signal).end_ts == batch.stale_end_time ||
             runtime(Function::hsa_amd_profiling_get_dispatch_time, queues_[batch.queue].agent,
                     batch.signal, &ticks)) {
    return std::nullopt;
  }
  runtime(Function::hsa_system_get_info, HSA_SYSTEM_INFO_TIMESTAMP, &ticks_now);
  runtime(Function::hsa_system_get_info, HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &frequency);
  if (ticks.start == 0 || ticks.end < ticks.start || frequency == 0) return std::nullopt;
  const auto nanoseconds = [&](uint64_t span) {
    return static_cast<uint64_t>(static_cast<__uint128_t>(span) * 1'000'000'000 / frequency);
  };
  const uint64_t end = now - std::min(now, nanoseconds(ticks_now - std::min(ticks_now, ticks.end)));
  return Times{end - std::min(end, nanoseconds(ticks.end - ticks.start)), end};
}

void Stopwatch::log_durations(const Completions::Batch& batch, log::ThreadWriter& writer) {
  uint64_t end = writer.file().now();
  size_t unmeasured = batch.works.size();
  if (unmeasured == 0) return;
  const uint64_t free_at = batch.queue != 0 ? queues_[batch.queue].free_at : 0;
  const std::optional<Times> times = profiled_times(batch, end);
  queues_[batch.queue].free_at = times ? times->end : end;
  if (times) end = times->start;
  if (times && batch.signal_is_last_works) {
    const uint64_t number = batch.works[--unmeasured].number;
    writer.add_event(log::event::WorkTime{times->end - times->start, true, api::bytes_of(number)});
  }
  if (unmeasured == 0) return;
  uint64_t each = UINT64_MAX;
  std::vector<uint64_t> numbers;
  for (size_t i = 0; i < unmeasured; ++i) {
    const uint64_t start = std::min(end, std::max(batch.submitted[i], free_at));
    each = std::min(each, (end - start) / (unmeasured - i));
    numbers.push_back(batch.works[i].number);
  }
  writer.add_event(log::event::WorkTime{each, false, log::bytes_of_all(numbers)});
}

}  // namespace hsarr::recorder
