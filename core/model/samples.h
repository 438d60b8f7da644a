// PC samples, and a log's deliveries of them.
#pragma once

#include <hsarr/api/hsa.h>

#include <cstdint>
#include <vector>

namespace hsarr::model {

// A stochastic sample has the same size, and its address, time and correlation id in the same
// places.
using Sample = perf_sample_hosttrap_v1_t;

// A sample's correlation id, as the GPU's trap handler makes it: from the address of the hardware
// queue's doorbell, and the packet's place in the ring.
constexpr uint64_t kPlaceOfDispatchMask = uint64_t{0x3ff} << 32 | 0x1ffffff;
constexpr uint64_t place_of_dispatch(uint64_t doorbell_address, uint64_t slot) {
  return (doorbell_address / sizeof(uint64_t) << 32 | slot) & kPlaceOfDispatchMask;
}

// Its address counts from the kernel's descriptor, and its time from the work's first sample.
struct RecordedSample {
  uint64_t work = 0;
  Sample sample{};
};

struct RecordedDelivery {
  std::vector<RecordedSample> samples;
  uint64_t lost = 0;
  bool was_flushed = false;
  std::vector<uint64_t> ended_works;  // kernels that were seen to end since the delivery before
};

}  // namespace hsarr::model
