// PC samples of a kernel that executes. The interpreter has no time of a GPU's, so an interval is a
// number of instructions, counted over all waves. The kernel's first instruction is always sampled.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <utility>
#include <vector>

namespace hsarr::gpu {

// A wave that is about to execute an instruction.
struct WaveSample {
  uint64_t pc = 0;
  uint64_t exec_mask = 0;
  std::array<uint32_t, 3> workgroup{};
  uint32_t wave = 0;  // in its workgroup
};

class WaveSamples {
 public:
  struct Taken {
    std::vector<WaveSample> samples;
    uint64_t lost = 0;  // since nobody took the earlier ones
  };

  // 0 for none. A prime, so that a loop is not always met at the same place.
  explicit WaveSamples(uint64_t microseconds)
      : period_(std::min<uint64_t>(microseconds, UINT32_MAX) * 997) {}

  bool are_wanted() const { return period_ != 0; }
  // Counts an instruction.
  bool is_due() { return instructions_.fetch_add(1, std::memory_order_relaxed) % period_ == 0; }

  void add(const WaveSample& sample) {
    const std::lock_guard guard(lock_);
    if (kept_.samples.size() < kMostKept) return kept_.samples.push_back(sample);
    ++kept_.lost;
  }

  Taken take() {
    const std::lock_guard guard(lock_);
    return std::exchange(kept_, {});
  }

 private:
  static constexpr size_t kMostKept = 1 << 20;

  uint64_t period_;
  std::atomic<uint64_t> instructions_ = 0;
  std::mutex lock_;
  Taken kept_;
};

}  // namespace hsarr::gpu
