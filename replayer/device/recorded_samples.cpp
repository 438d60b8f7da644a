#include "replayer/device/recorded_samples.h"

#include <algorithm>

namespace hsarr::replayer {
namespace {

// HIP's copies and fills need not be the same kernels in a replay, or kernels at all.
const RecordedWork* find_kernel(const DeviceLog& device, uint64_t number) {
  const auto found = std::ranges::lower_bound(device.works(), number, {}, &RecordedWork::number);
  const bool is_kernel =
      found != device.works().end() && found->number == number && !found->transfer;
  return is_kernel ? &*found : nullptr;
}

}  // namespace

void RecordedSamples::add(const log::Record& record, const DeviceLog& device) {
  if (record.as<log::event::RuntimeOpened>()) openings_.emplace_back();
  if (openings_.empty()) return;
  if (const auto sampler = record.as<log::event::SamplerMade>()) {
    openings_.back()[std::string(sampler->gpu)];
  } else if (const auto samples = record.as<log::event::Samples>()) {
    add_delivery(*samples, device);
  } else if (const auto time = record.as<log::event::WorkTime>()) {
    for (auto& [name, gpu] : openings_.back()) {
      for (const uint64_t work : log::items_of<uint64_t>(time->works)) {
        if (find_kernel(device, work)) gpu.ended_works.push_back(work);
      }
    }
  }
}

void RecordedSamples::add_delivery(const log::event::Samples& event, const DeviceLog& device) {
  Gpu& gpu = openings_.back()[std::string(event.gpu)];
  if (!event.is_continued || gpu.deliveries.empty())
    gpu.deliveries.push_back(
        {{}, event.lost, event.was_flushed, std::exchange(gpu.ended_works, {})});
  model::RecordedDelivery& delivery = gpu.deliveries.back();
  std::vector<uint64_t> works = log::items_of<uint64_t>(event.works);
  const std::vector<model::Sample> samples = log::items_of<model::Sample>(event.samples);
  works.resize(samples.size());
  for (size_t at = 0; at < samples.size(); ++at) {
    model::Sample sample = samples[at];
    const RecordedWork* const work = find_kernel(device, works[at]);
    // Any other address would mean nothing here.
    if (!work || !work->code || !work->code->holds(sample.pc, 1)) {
      ++delivery.lost;
      continue;
    }
    sample.pc -= work->packet.kernel_object;
    const uint64_t first = first_times_.emplace(work->number, sample.timestamp).first->second;
    sample.timestamp -= std::min(first, sample.timestamp);
    delivery.samples.push_back({work->number, sample});
  }
}

const std::vector<model::RecordedDelivery>* RecordedSamples::deliveries(
    size_t opening, const std::string& gpu) const {
  if (opening == 0 || opening > openings_.size()) return nullptr;
  const auto found = openings_[opening - 1].find(gpu);
  return found == openings_[opening - 1].end() ? nullptr : &found->second.deliveries;
}

}  // namespace hsarr::replayer
