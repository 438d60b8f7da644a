// Whatever the log, the buffer and the order of the kernels, a tool can rely on its deliveries.
#include "mock_hsa/device/sample_replay.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

namespace hsarr::mock {
namespace {

constexpr uint64_t kRecordedWorks = 8;

std::vector<model::RecordedDelivery> random_deliveries(std::mt19937& random, uint64_t& samples) {
  std::vector<model::RecordedDelivery> recorded(random() % 12);
  for (model::RecordedDelivery& delivery : recorded) {
    delivery.was_flushed = random() % 4 == 0;
    for (size_t left = random() % 10; left > 0; --left)
      delivery.samples.push_back({1 + random() % kRecordedWorks, {.pc = samples++}});
    if (random() % 2 == 0) delivery.ended_works.push_back(1 + random() % kRecordedWorks);
  }
  return recorded;
}

TEST(SampleReplay, EachSampleComesOnceAfterItsLaunchAndByTheSecondDeliveryAfterItsEnd) {
  for (unsigned seed = 0; seed < 2000; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    uint64_t sample_count = 0;
    const std::vector<model::RecordedDelivery> recorded = random_deliveries(random, sample_count);
    const size_t capacity = 1 + random() % 10;
    SampleReplay replay(recorded, capacity);
    std::map<uint64_t, int> deliveries_since_end;
    std::set<uint64_t> seen;
    const auto take = [&](const SampleReplay::Deliveries& due, uint64_t running, bool is_implicit) {
      for (const SampleReplay::Delivery& delivery : due) {
        ASSERT_LE(delivery.samples.size(), capacity);
        for (const model::Sample& sample : delivery.samples) {
          ASSERT_TRUE(seen.insert(sample.pc).second);
          if (sample.correlation_id == running) continue;
          ASSERT_LT(deliveries_since_end.at(sample.correlation_id), 2);
        }
        for (auto& [work, count] : deliveries_since_end) count += is_implicit ? 1 : 0;
      }
    };
    std::vector<uint64_t> order(kRecordedWorks);
    std::iota(order.begin(), order.end(), 1);
    std::shuffle(order.begin(), order.end(), random);
    for (const uint64_t work : order) {
      take(replay.before_end(work, {.correlation_id = work, .is_sampled = true}), work, true);
      deliveries_since_end[work] = 0;
      take(replay.after_end(work), 0, true);
      if (random() % 4 != 0 && work != order.back()) continue;
      take(replay.flush(), 0, false);
      for (auto& [ended, count] : deliveries_since_end) count = 2;
    }
    ASSERT_EQ(seen.size(), sample_count);
  }
}

}  // namespace
}  // namespace hsarr::mock
