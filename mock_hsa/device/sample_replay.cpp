#include "mock_hsa/device/sample_replay.h"

#include <algorithm>

namespace hsarr::mock {

SampleReplay::SampleReplay(const std::vector<model::RecordedDelivery>& recorded, size_t capacity)
    : capacity_(capacity) {
  for (const model::RecordedDelivery& delivery : recorded) {
    std::span rest(delivery.samples);
    for (bool is_first = true; is_first || !rest.empty(); is_first = false) {
      Part part{rest.first(std::min(capacity, rest.size())), is_first ? delivery.lost : 0,
                delivery.was_flushed};
      rest = rest.subspan(part.samples.size());
      if (is_first) part.awaited_ends = {delivery.ended_works.begin(), delivery.ended_works.end()};
      for (const model::RecordedSample& sample : part.samples) {
        part.awaited_runs.insert(sample.work);
        last_parts_[sample.work] = parts_.size();
      }
      parts_.push_back(std::move(part));
    }
  }
}

void SampleReplay::add(Delivery& delivery, const model::RecordedSample& recorded) const {
  const Kernel& kernel = kernels_.at(recorded.work);
  if (!kernel.is_sampled) return;
  model::Sample& sample = delivery.samples.emplace_back(recorded.sample);
  sample.pc += kernel.object;
  sample.timestamp = kernel.start + std::min(sample.timestamp, kernel.end - kernel.start);
  sample.correlation_id = kernel.correlation_id;
}

void SampleReplay::take_until(size_t end, Deliveries& due) {
  for (; next_ < end; ++next_) {
    Delivery delivery{.lost = parts_[next_].lost};
    for (const model::RecordedSample& sample : parts_[next_].samples)
      kernels_.contains(sample.work) ? add(delivery, sample)
                                     : left_behind_[sample.work].push_back(sample);
    if (!delivery.samples.empty() || delivery.lost != 0) due.push_back(std::move(delivery));
  }
}

void SampleReplay::take_ready(Deliveries& due) {
  const auto are_all_in = [](std::set<uint64_t>& awaited, const auto& arrived) {
    while (!awaited.empty() && arrived.contains(*awaited.begin())) awaited.erase(awaited.begin());
    return awaited.empty();
  };
  while (next_ < parts_.size() && !parts_[next_].was_flushed &&
         are_all_in(parts_[next_].awaited_runs, kernels_) &&
         are_all_in(parts_[next_].awaited_ends, ended_)) {
    take_until(next_ + 1, due);
  }
}

SampleReplay::Deliveries SampleReplay::before_end(uint64_t work, const Kernel& kernel) {
  Deliveries due;
  const auto last = last_parts_.find(work);
  if (last == last_parts_.end()) return due;
  kernels_[work] = kernel;
  if (const auto behind = left_behind_.extract(work); behind && kernel.is_sampled) {
    take_until(flushable_, due);  // or these would come between an earlier kernel and its samples
    due.emplace_back();
    for (const model::RecordedSample& sample : behind.mapped()) {
      if (due.back().samples.size() == capacity_) due.emplace_back();
      add(due.back(), sample);
    }
  }
  flushable_ = std::max(flushable_, last->second + 1);
  if (last->second > 0) take_until(last->second - 1, due);
  take_ready(due);
  return due;
}

SampleReplay::Deliveries SampleReplay::after_end(uint64_t work) {
  Deliveries due;
  ended_.insert(work);
  take_ready(due);
  return due;
}

SampleReplay::Deliveries SampleReplay::flush() {
  Deliveries due;
  size_t end = std::max(flushable_, next_);
  // What only reports a loss belongs with what came before it.
  while (end < parts_.size() && parts_[end].samples.empty()) ++end;
  take_until(end, due);
  return due;
}

}  // namespace hsarr::mock
